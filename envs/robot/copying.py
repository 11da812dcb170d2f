"""Copying parts of a compiled model into a spec. That leaves the source's defaults and options behind."""

from collections.abc import Callable, Collection
from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.utils.geometry import BOX, CAPSULE, CYLINDER, SPHERE

from .names import FINGERS

Rename = Callable[[str], str]


def subtree(model: mujoco.MjModel, root: int) -> list[int]:
    """Return a body and all the bodies under it, with each parent before its children."""
    bodies = [root]
    for body in range(root + 1, model.nbody):
        if model.body_parentid[body] in bodies:
            bodies.append(body)
    return bodies


class Copier:
    """A copy of one body's tree, with its geoms and sites. `rename` gives each part's name in the copy."""

    def __init__(
        self,
        model: mujoco.MjModel,
        root: int,
        parent: mujoco.MjsBody,
        joints: Collection[int],
        rename: Rename = str,
    ) -> None:
        """Only these `joints` are copied, so any other is fixed where the model has it."""
        self._model, self._rename = model, rename
        self.bodies: dict[int, mujoco.MjsBody] = {}
        """The copy of each body, by its id in the model. `joints` and `geoms` are alike."""
        for body in map(model.body, subtree(model, root)):
            fields = self._fields(body, "pos quat mass ipos iquat inertia")
            self.bodies[body.id] = self.bodies.get(body.parentid[0], parent).add_body(
                explicitinertial=True, **fields
            )
        self.joints = {
            joint.id: self._joint(joint)
            for joint in self._attached("joint", model.njnt)
            if joint.id in joints
        }
        # A geom that collides with nothing is only for show.
        self.geoms = {
            geom.id: self._geom(geom)
            for geom in self._attached("geom", model.ngeom)
            if geom.contype[0] or geom.conaffinity[0] or geom.name in FINGERS
        }
        for site in self._attached("site", model.nsite):
            self.bodies[site.bodyid[0]].add_site(group=4, **self._fields(site, "pos quat"))

    def add_camera(self, name: str) -> mujoco.MjsCamera:
        model, camera = self._model, self._model.camera(name)
        sensor = model.cam_sensorsize[camera.id]
        lens = {"sensor_size": sensor, "focal_length": model.cam_intrinsic[camera.id, :2] * sensor.all()}
        blind, pixels = [model.cam_user[camera.id, :1].sum()], model.cam_resolution[camera.id]
        fields = self._fields(camera, "pos quat fovy")
        return self.bodies[camera.bodyid[0]].add_camera(resolution=pixels, userdata=blind, **lens, **fields)

    def add_actuator(self, spec: mujoco.MjSpec, number: int) -> mujoco.MjsActuator:
        """Copy a joint's servo, or a rotor on a site. A rotor's ranges become its rating."""
        model, motor = self._model, self._model.actuator(number)
        fields = self._fields(motor, "trntype gear gaintype gainprm biastype biasprm ctrlrange forcerange")
        if is_rotor := motor.trntype[0] == mujoco.mjtTrn.mjTRN_SITE:
            fields |= {"ctrlrange": [0, rating(motor)], "forcerange": [0, 0]}
        return spec.add_actuator(
            target=self._rename((model.site if is_rotor else model.joint)(motor.trnid[0]).name),
            ctrlspec=int(model.actuator_ctrlspec[number]),
            armature=model.actuator_armature[number],
            damping=[model.actuator_damping[number], *model.actuator_dampingpoly[number]],
            **fields,
        )

    def _attached(self, kind: str, count: int) -> list[Any]:
        return [
            part for part in map(getattr(self._model, kind), range(count)) if part.bodyid[0] in self.bodies
        ]

    def _joint(self, joint: Any) -> mujoco.MjsJoint:
        body = self.bodies[joint.bodyid[0]]
        if joint.type[0] == mujoco.mjtJoint.mjJNT_FREE:
            return body.add_freejoint(name=self._rename(joint.name))
        return body.add_joint(
            ref=joint.qpos0[0],
            springref=joint.qpos_spring[0],
            actfrcrange=self._model.jnt_actfrcrange[joint.id],
            **self._fields(joint, "type pos axis range limited armature damping frictionloss stiffness"),
        )

    def _geom(self, geom: Any) -> mujoco.MjsGeom:
        """Copy a geom. A shape that the cameras cannot ray-cast becomes its bounding box."""
        kind = geom.type[0] if geom.type[0] in (CAPSULE, CYLINDER, SPHERE) else BOX
        colour = self._model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
        fields = self._fields(geom, "size pos quat")
        if kind == BOX:
            centre, fields["size"] = np.split(self._model.geom_aabb[geom.id], 2)
            mujoco.mju_rotVecQuat(offset := np.empty(3), centre, geom.quat)
            fields["pos"] = geom.pos + offset
        return self.bodies[geom.bodyid[0]].add_geom(type=int(kind), rgba=colour, **fields)

    def _fields(self, part: Any, names: str) -> dict[str, Any]:
        """Return the part's name and these fields as keyword arguments for MjSpec."""
        values = {name: getattr(part, name).tolist() for name in names.split()}
        return {"name": part.name and self._rename(part.name)} | {
            name: value if value[1:] else value[0] for name, value in values.items()
        }


def rating(rotor: Any) -> float:
    return min(filter(None, (rotor.ctrlrange[1], rotor.forcerange[1])), default=0)


def add_mimic(spec: mujoco.MjSpec) -> None:
    """Make the second finger follow the first."""
    mimic = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=FINGERS[1], name2=FINGERS[0]
    )
    mimic.data[:5], mimic.solimp[:2] = [0, 1, 0, 0, 0], 0.999
