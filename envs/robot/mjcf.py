"""Reduce a user's MJCF to a self-contained robot whose geoms the cameras can ray-cast."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.utils.constants import CAMERA_NAMES
from aerograsp.envs.utils.file_content import FileContent
from aerograsp.envs.utils.geometry import BOX, CAPSULE, CYLINDER, SPHERE

from .design import ARM, FINGERS

MAX_BYTES = 5_000_000
_PROBE_M = 0.002
_REDUCED = "reduced by aerograsp"
NAMED_PARTS = {
    "body": ("base", "gripper", *FINGERS),
    "joint": ("base", *ARM, *FINGERS),
    "actuator": (*ARM, *FINGERS),
    "geom": FINGERS,
    "site": ("tool",),
    "camera": CAMERA_NAMES,
    "numeric": ("nominal_arm", "open_width"),
}
_SCENE_NAMES = ("floor", "goal", "object", "second_table", "skin", "table")
# These fields count or address elements, or the compiler derives them. The reduction changes them.
_DERIVED = re.compile(r".*(adr|id|num|0|length|lengthrange|simple|sameframe|subtreemass)")
# These fields only affect drawing, labels or contact filtering. The scene sets its own.
_WITHOUT_EFFECT = re.compile(r".*_(group|user|ipd|output|contype|conaffinity)|body_margin")
_ATTRIBUTES = {
    "actuator_history": "nsample",
    "cam_intrinsic": "principal or principalpixel",
    "dof_dampingpoly": "polynomial damping",
    "dof_solimp": "solimpfriction",
    "dof_solref": "solreffriction",
    "jnt_solimp": "solimplimit",
    "jnt_solref": "solreflimit",
    "jnt_stiffnesspoly": "polynomial stiffness",
}
_JOINT_KINDS = {"base": "free"} | dict.fromkeys(ARM, "hinge") | dict.fromkeys(FINGERS, "slide")


class UnusableModel(ValueError):
    """The MJCF file cannot be used. The message is a predicate, such as "lacks the site tool"."""


@dataclass(frozen=True)
class Mjcf:
    text: FileContent[str]

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_string(self.text.content)


def load_mjcf(path: Path) -> Mjcf:
    """Load an MJCF file. Only the tree under `base` is kept, and meshes become their bounding boxes."""
    # MuJoCo's own handler writes MUJOCO_LOG.TXT into the working directory.
    mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        _require_parts(spec)
        model = spec.compile()
        _require_plain_actuators(model)
        _require_mechanism(model)
        _require_parts(robot := _extract_robot(model))
        _require_fingers(reduced := robot.compile())
        _require_nothing_lost(model, reduced)
        # A job receives this text. Rounding it again would change the robot, and so the stages' keys.
        text = path.read_text(encoding="utf-8") if spec.modelname == _REDUCED else robot.to_xml()
    except UnusableModel:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise UnusableModel(f"is not a model that MuJoCo takes: {' '.join(str(error).split())}") from error
    return Mjcf(FileContent.of(text.encode(), text))


def _require_parts(spec: mujoco.MjSpec) -> None:
    parts = [(kind, name) for kind, names in NAMED_PARTS.items() for name in names]
    if missing := [f"the {kind} {name}" for kind, name in parts if getattr(spec, kind)(name) is None]:
        raise UnusableModel(f"lacks {', '.join(missing)}")
    if len(spec.numeric("nominal_arm").data) != len(ARM):
        raise UnusableModel(f"needs {len(ARM)} angles in nominal_arm")


def _require_mechanism(model: mujoco.MjModel) -> None:
    joints = [model.joint(i) for i in range(model.njnt)]
    found = {j.name: mujoco.mjtJoint(j.type[0]).name.removeprefix("mjJNT_").lower() for j in joints}
    if found != _JOINT_KINDS:
        expected = ", ".join(f"{name} ({kind})" for name, kind in _JOINT_KINDS.items())
        raise UnusableModel(f"must have just the joints {expected}")
    for servo, joint in ((model.actuator(name), model.joint(name)) for name in ARM + FINGERS):
        drives = (servo.trntype[0], servo.trnid[0], servo.gear[0]) == (mujoco.mjtTrn.mjTRN_JOINT, joint.id, 1)
        if not (drives and servo.gainprm[0] == -servo.biasprm[1] > 0 and servo.ctrlrange.any()):
            raise UnusableModel(
                f"needs {servo.name} to be a position servo of its own joint, with a ctrlrange"
            )
    for joint, angle in zip(map(model.joint, ARM), model.numeric("nominal_arm").data, strict=True):
        if joint.limited[0] and not joint.range[0] <= angle <= joint.range[1]:
            raise UnusableModel(
                f"has nominal_arm outside the range of {joint.name}, {joint.range.round(3)} rad"
            )
    actuators = [model.actuator(i) for i in range(model.nactuator)]
    rotors = [actuator for actuator in actuators if actuator.name.startswith("rotor")]
    plain = (mujoco.mjtTrn.mjTRN_SITE, 1, 0)
    if len(rotors) < 4 or any(
        (rotor.trntype[0], rotor.gainprm[0], rotor.biastype[0]) != plain for rotor in rotors
    ):
        raise UnusableModel("needs four or more motors named rotor1, rotor2 and so on, each on a site")
    if len(set(map(_rating, rotors))) > 1:
        raise UnusableModel("needs the same ctrlrange for all its rotors")
    if any(max(rotor.ctrlrange[0], rotor.forcerange[0]) > 0 for rotor in rotors):
        raise UnusableModel("needs its rotors' ctrlrange and forcerange to reach down to 0")
    if model.neq or model.ntendon or model.na or model.body_gravcomp.any():
        raise UnusableModel("must have no equalities, tendons, gravcomp or actuator dynamics")


def _require_plain_actuators(model: mujoco.MjModel) -> None:
    for number in range(model.nactuator):
        name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_ACTUATOR, number) or f"number {number}"
        if not (name.startswith("rotor") or name in ARM + FINGERS):
            raise UnusableModel(
                f"has the actuator {name}, and may have only rotors and {', '.join(ARM + FINGERS)}"
            )
        if model.actuator_ctrlnum[number] != 1 or model.actuator_outnum[number] != 1:
            raise UnusableModel(f"needs {name} to be a motor or a position servo, with a single control")


def _require_nothing_lost(model: mujoco.MjModel, reduced: mujoco.MjModel) -> None:
    """Refuse any attribute that the reduction has dropped, by comparing all that the two compile to."""
    bodies = np.flatnonzero(model.body_rootid == model.body("base").id)
    kinds: dict[str, tuple[Any, ...]] = {
        "body": ("body", bodies, np.arange(1, reduced.nbody)),
        "jnt": ("joint", np.arange(model.njnt), np.arange(reduced.njnt)),
        "dof": ("joint", np.arange(model.nv), np.arange(reduced.nv)),
        "actuator": ("actuator", np.arange(model.nactuator), np.arange(reduced.nactuator)),
        "cam": ("camera", *([m.camera(name).id for name in CAMERA_NAMES] for m in (model, reduced))),
    }
    for field in dir(model):
        prefix, _, attribute = field.partition("_")
        ignored = _DERIVED.fullmatch(field) or _WITHOUT_EFFECT.fullmatch(field)
        if ignored or prefix not in kinds or not attribute:
            continue
        kind, rows, reduced_rows = kinds[prefix]
        for row, reduced_row in zip(rows, reduced_rows, strict=True):
            name = getattr(model, kind)(model.dof_jntid[row] if prefix == "dof" else row).name
            if name.startswith("rotor") and attribute.endswith(("range", "limited")):
                continue  # these become its rating
            if not np.allclose(getattr(model, field)[row], getattr(reduced, field)[reduced_row]):
                raise UnusableModel(
                    f"sets {_ATTRIBUTES.get(field, attribute)} on the {kind} {name}, which is not supported"
                )


def _rating(rotor: Any) -> float:
    return min(filter(None, (rotor.ctrlrange[1], rotor.forcerange[1])), default=0)


def _require_fingers(model: mujoco.MjModel) -> None:
    data, stated, gaps = mujoco.MjData(model), model.numeric("open_width").data[0], []
    for travel in (0, _PROBE_M):
        for name in FINGERS:
            data.joint(name).qpos = travel
        mujoco.mj_kinematics(model, data)
        gaps.append(mujoco.mj_geomDistance(model, data, *(model.geom(name).id for name in FINGERS), 1, None))
    if abs(gaps[0] - stated) > _PROBE_M:
        raise UnusableModel(f"has open_width {stated:g}, but its open pads are {gaps[0]:.3g} m apart")
    stroke = min(model.actuator(name).ctrlrange[1] for name in FINGERS)
    if gaps[0] - gaps[1] < 1.5 * _PROBE_M or stroke < stated / 4:
        raise UnusableModel("needs fingers that both close as their joints and servos go up from 0")


def _extract_robot(model: mujoco.MjModel) -> mujoco.MjSpec:
    """Rebuild the robot from compiled values. This keeps the file's defaults and options out of the scene."""
    spec = mujoco.MjSpec()
    spec.modelname, spec.compiler.degree = _REDUCED, False
    bodies = {0: spec.worldbody}
    for source in map(model.body, np.flatnonzero(model.body_rootid == model.body("base").id)):
        fields = _fields(source, "pos quat mass ipos iquat inertia")
        bodies[source.id] = bodies[source.parentid[0]].add_body(explicitinertial=True, **fields)
    del bodies[0]

    def attached(kind: str, count: int) -> list[tuple[mujoco.MjsBody, Any]]:
        parts = map(getattr(model, kind), range(count))
        return [(bodies[part.bodyid[0]], part) for part in parts if part.bodyid[0] in bodies]

    for body, joint in attached("joint", model.njnt):
        if joint.name == "base":
            body.add_freejoint(name="base")
            continue
        fields = _fields(joint, "type pos axis range limited armature damping frictionloss stiffness")
        body.add_joint(
            ref=joint.qpos0[0],
            springref=joint.qpos_spring[0],
            actfrcrange=model.jnt_actfrcrange[joint.id],
            **fields,
        )
    for body, geom in attached("geom", model.ngeom):
        if geom.contype[0] or geom.conaffinity[0] or geom.name in FINGERS:  # other geoms are visual
            kind = geom.type[0] if geom.type[0] in (CAPSULE, CYLINDER, SPHERE) else BOX
            colour = model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
            fields = _fields(geom, "size pos quat")
            if kind == BOX:
                centre, fields["size"] = np.split(model.geom_aabb[geom.id], 2)
                mujoco.mju_rotVecQuat(offset := np.empty(3), centre, geom.quat)
                fields["pos"] = geom.pos + offset
            body.add_geom(type=int(kind), rgba=colour, **fields)
    for body, site in attached("site", model.nsite):
        body.add_site(group=4, **_fields(site, "pos quat"))
    for body, camera in attached("camera", model.ncam):
        sensor = model.cam_sensorsize[camera.id]
        lens = {"sensor_size": sensor, "focal_length": model.cam_intrinsic[camera.id, :2] * sensor.all()}
        blind, pixels = [model.cam_user[camera.id, :1].sum()], model.cam_resolution[camera.id]
        body.add_camera(resolution=pixels, userdata=blind, **lens, **_fields(camera, "pos quat fovy"))
    for motor in map(model.actuator, range(model.nu)):
        target = (model.site if motor.name.startswith("rotor") else model.joint)(motor.trnid[0]).name
        fields = _fields(motor, "trntype gear gaintype gainprm biastype biasprm ctrlrange forcerange")
        if motor.name.startswith("rotor"):
            fields |= {"ctrlrange": [0, _rating(motor)], "forcerange": [0, 0]}
        spec.add_actuator(
            target=_avoid_scene_names(target),
            ctrlspec=int(model.actuator_ctrlspec[motor.id]),
            armature=model.actuator_armature[motor.id],
            damping=[model.actuator_damping[motor.id], *model.actuator_dampingpoly[motor.id]],
            **fields,
        )
    for name in NAMED_PARTS["numeric"]:
        spec.add_numeric(name=name, size=len(model.numeric(name).data), data=model.numeric(name).data)
    return spec


def _avoid_scene_names(name: str) -> str:
    return f"robot_{name}" if name.startswith(_SCENE_NAMES) else name


def _fields(part: Any, names: str) -> dict[str, Any]:
    """Return the element's name and these fields as keyword arguments for MjSpec."""
    values = {name: getattr(part, name).tolist() for name in names.split()}
    return {"name": _avoid_scene_names(part.name)} | {
        name: value if value[1:] else value[0] for name, value in values.items()
    }
