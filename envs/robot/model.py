"""The robot's properties that the controller and the task need, all derived from the MuJoCo model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import mujoco
import numpy as np
from cachetools import LRUCache, cached

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import NOMINAL_THRUST_TO_WEIGHT
from aerograsp.envs.utils.geometry import CYLINDER, reach

from .names import FINGERS, arm_of, cameras_of, names_in, nominal_arm

_DEFAULT_RESOLUTION = (424, 240)
_DISC_WITHIN_M, _RADIUS_TO_HUB_DISTANCE = 0.005, 0.4


class RobotSource(Protocol):
    """A dataclass whose fields decide its model."""

    def spec(self) -> mujoco.MjSpec: ...


@dataclass(frozen=True)
class Optics:
    """A pinhole camera that looks along its own -z, with x to the right and y up."""

    position: Array
    frame: Array
    resolution: Array
    focal: Array
    """The two focal lengths in pixels."""
    blind_m: float


def _optics(model: mujoco.MjModel, data: mujoco.MjData, camera: int) -> Optics:
    stated, sensor = model.cam_resolution[camera], model.cam_sensorsize[camera]
    resolution = stated.copy() if stated.min() > 1 else np.array(_DEFAULT_RESOLUTION)
    if sensor.all():
        focal = model.cam_intrinsic[camera, :2] / sensor * resolution
    else:
        focal = np.full(2, resolution[1] / 2 / np.tan(np.radians(model.cam_fovy[camera]) / 2))
    pose = data.cam_xpos[camera].copy(), data.cam_xmat[camera].reshape(3, 3).copy()
    return Optics(*pose, resolution, focal, float(model.cam_user[camera, :1].sum()))


def _lowest(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> float:
    # This calls the uncompiled function, since reading the settings should not wait for numba.
    below = reach.py_func(model.geom_type[geom], model.geom_size[geom], data.geom_xmat[geom, 6:])
    return data.geom_xpos[geom, 2] - below


def _torque_limit(model: mujoco.MjModel, joint: str) -> float:
    limits = model.actuator(joint).forcerange[1], model.jnt_actfrcrange[model.joint(joint).id, 1]
    return min(filter(None, limits), default=np.inf)


def _rotor_radius(model: mujoco.MjModel, data: mujoco.MjData, hubs: Array) -> float:
    """Return the radius of the discs at the hubs. With no disc, it follows from the hubs' spread."""
    at_hub = np.linalg.norm(data.geom_xpos - hubs[0], axis=1) <= _DISC_WITHIN_M
    radii = model.geom_size[at_hub & (model.geom_type == CYLINDER), 0]
    spread = np.linalg.norm(hubs - hubs.mean(axis=0), axis=1).mean()
    return float(max(radii, default=_RADIUS_TO_HUB_DISTANCE * spread))


def posed_at_origin(model: mujoco.MjModel, arm_angles: Array) -> mujoco.MjData:
    """Return the kinematics with the base level at the origin, so that world and body frames coincide."""
    data = mujoco.MjData(model)
    data.joint("base").qpos = [0, 0, 0, 1, 0, 0, 0]
    data.qpos[[model.joint(name).qposadr[0] for name in arm_of(model)]] = arm_angles
    mujoco.mj_fwdKinematics(model, data)
    return data


class Robot:
    """Vectors are in the body frame, with the arm in its nominal pose."""

    @staticmethod
    @cached(LRUCache(maxsize=8), key=repr)
    def of(source: RobotSource) -> "Robot":
        """Return a source's robot. It is shared, so do not change it."""
        return Robot(source.spec().compile())

    def __init__(self, model: mujoco.MjModel) -> None:
        self.base_body = base = model.body("base").id
        self.geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == base)
        self.rotor_controls = np.array(
            [i for i in range(model.nu) if model.actuator(i).name.startswith("rotor")]
        )
        self.joint_names = arm = arm_of(model)
        self.arm_controls = np.array([model.actuator(name).id for name in arm], int)
        self.finger_controls = np.array(
            [model.actuator(name).id for name in names_in(model, "actuator", FINGERS)]
        )
        self.arm_qpos = np.array([model.joint(name).qposadr[0] for name in arm], int)
        self.finger_qpos = np.array([model.joint(name).qposadr[0] for name in FINGERS])

        self.nominal_arm = nominal_arm(model)
        self.arm_limits = model.actuator_ctrlrange[self.arm_controls].T.copy()
        self.open_width_m = float(model.numeric("open_width").data[0])
        self.finger_stroke_m = float(model.actuator(FINGERS[0]).ctrlrange[1])
        self.mass_kg = float(model.body_subtreemass[base])
        self.gravity = float(-model.opt.gravity[2])

        data = posed_at_origin(model, self.nominal_arm)
        self.optics = {name: _optics(model, data, model.camera(name).id) for name in cameras_of(model)}
        self.arm_axes = np.array([data.joint(name).xaxis for name in arm])
        self.arm_anchors = np.array([data.joint(name).xanchor for name in arm])
        self.arm_gains = model.actuator_gainprm[self.arm_controls, 0]
        self.arm_torques = np.array([_torque_limit(model, name) for name in arm])
        bodies = [model.joint(name).bodyid[0] for name in arm]
        self._carried_masses, self._carried_centres = model.body_subtreemass[bodies], data.subtree_com[bodies]
        self.tool_frame = data.site("tool").xmat.reshape(3, 3).copy()
        self.tool = data.site("tool").xpos.copy()
        self.depth_below_tool_m = float(self.tool[2] - min(_lowest(model, data, int(g)) for g in self.geoms))
        self.centre_of_mass = data.subtree_com[base].copy()
        # cinert is taken about the centre of mass of the whole tree; its first entries are the diagonal.
        self.inertia = data.cinert[model.body_rootid == base, :3].sum(axis=0)

        sites = model.actuator_trnid[self.rotor_controls, 0]
        frames = data.site_xmat[sites].reshape(-1, 3, 3)
        gear = model.actuator_gear[self.rotor_controls]
        force, drag = (np.einsum("nij,nj->ni", frames, part) for part in (gear[:, :3], gear[:, 3:]))
        torque = np.cross(data.site_xpos[sites] - self.centre_of_mass, force) + drag
        self.rotor_hubs, self.rotor_frames, self.rotor_forces = data.site_xpos[sites], frames, force
        self.rotor_radius_m = _rotor_radius(model, data, self.rotor_hubs)
        self.rotor_effects = np.column_stack([force[:, 2], torque]).T
        """The collective thrust and the three torques from one unit of each rotor's control."""
        self.mixer = np.linalg.pinv(self.rotor_effects)
        """The matrix that maps collective thrust and torque about the centre of mass to rotor controls."""
        self.mean_lift = float(force[:, 2].mean())
        """The mean lift in newtons for each unit of a rotor's control."""
        rated_n = model.actuator_ctrlrange[self.rotor_controls, 1] @ force[:, 2]
        self.thrust_to_weight = float(rated_n / (self.mass_kg * self.gravity)) or NOMINAL_THRUST_TO_WEIGHT

    @property
    def action_names(self) -> tuple[str, ...]:
        return "thrust", "roll_rate", "pitch_rate", "yaw_rate", *self.joint_names, "gripper"

    @property
    def rotor_limit(self) -> float:
        """Each rotor's greatest control, at its rating."""
        return self.thrust_to_weight * self.hover_control

    @cached_property
    def throttle_mixer(self) -> Array:
        """The mixer, giving throttles from 0 to 1 for rotors that have their rated strength."""
        return self.mixer / self.rotor_limit

    @property
    def hover_control(self) -> float:
        """The control at which the rotors together would carry the weight, if all gave the same thrust."""
        return self.mass_kg * self.gravity / len(self.mixer) / self.mean_lift

    def holding_torques(self, payload_kg: float) -> Array:
        """Return the torque that each arm joint needs to hold still with this payload at the tool point."""
        axes, anchors = self.arm_axes.reshape(-1, 3), self.arm_anchors.reshape(-1, 3)
        moments = self._carried_masses[:, None] * (self._carried_centres - anchors)
        moments += payload_kg * (self.tool - anchors)
        return np.abs((np.cross(moments, [0, 0, -self.gravity]) * axes).sum(axis=1))

    def hover_margin(self, payload_kg: float, strength: float = 1) -> float:
        """Return the unused fraction of the most loaded rotor's thrust, or 0 if the robot cannot hover."""
        throttles = self.hover_throttles(payload_kg) / strength
        return max(1 - throttles.max(), 0.0) if throttles.min() > 0 else 0.0

    def hover_throttles(self, payload_kg: float) -> Array:
        """Return the throttles that hover with this payload at the tool point. Feasible ones are 0 to 1."""
        forward, left, _ = self.tool - self.centre_of_mass
        wrench = self.gravity * np.array(
            [self.mass_kg + payload_kg, payload_kg * left, -payload_kg * forward, 0]
        )
        return self.mixer @ wrench / self.rotor_limit
