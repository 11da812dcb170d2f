"""A parametric robot, in metres, kilograms and newtons. The defaults match assets/quadrotor.xml."""

from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from aerograsp.conf import setting

from .camera_mounts import add_camera
from .copying import Copier
from .dimensions import Arm, Gripper, LandingGear, Masses, Mounts, Rotors
from .names import FINGERS, arm_names

ROBOT_FILE = Path(__file__).parents[1] / "assets" / "quadrotor.xml"
# The file has the first three joints, as arm1 to arm3. The wrist's are given by their axes.
_WRIST_AXES = {"wrist_pitch": [0, 1, 0], "wrist_yaw": [0, 0, 1], "wrist_roll": [1, 0, 0]}
ARM_JOINTS = (*Arm().joints, *_WRIST_AXES)
_TOOL_ALONG_FINGER, _FINGER_THICKNESS_M, _PALM_DEPTH_M = 62 / 90, 0.006, 0.016
OVERTRAVEL_M = 0.01
"""How far a finger's target runs past closed, so that it presses on thin objects too."""
JOINT_TRAVEL_RAD = 0.6
"""How far a joint's target may move to either side of its nominal angle."""


@dataclass
class Design:
    masses: Masses = field(default_factory=Masses)
    battery_behind: float = setting(0.11, at_least=-1, at_most=1, unit="m")
    """How far the battery lies behind the centre. It balances the arm."""
    inertia: list[float] = setting([], above=0, at_most=100, unit="kg m^2")
    """The moments of inertia in roll, pitch and yaw without the arm. By default they follow the masses."""
    rotors: Rotors = field(default_factory=Rotors)
    landing_gear: LandingGear = field(default_factory=LandingGear)
    arm: Arm = field(default_factory=Arm)
    gripper: Gripper = field(default_factory=Gripper)
    cameras: Mounts = field(default_factory=Mounts)

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_file(str(ROBOT_FILE))
        if self == Design():
            return spec
        _fit_rotors(spec, self.rotors, self.masses.rotor)
        _fit_landing_gear(spec, self.landing_gear)
        _fit_arm(spec, self.arm, self.gripper)
        _mount_cameras(spec, self.cameras)
        _set_masses(spec, self)
        if self.inertia:
            _set_inertia(spec, self.inertia)
        if set(self.arm.joints) & set(_WRIST_AXES):
            _add_wrist(spec, self.arm)
        _keep_joints(spec, self.arm.joints)
        return spec


def add_gripper(spec: mujoco.MjSpec, parent: mujoco.MjsBody, gripper: Gripper) -> None:
    """Add our gripper, with the back of its palm at the parent's origin and its fingers along x."""
    source = mujoco.MjSpec.from_file(str(ROBOT_FILE))
    _fit_arm(source, Arm(), gripper)
    _delete_cameras(source)
    _copy_hand(source, spec, parent).pos = [_PALM_DEPTH_M - Arm.links[1], 0, 0]
    spec.add_numeric(name="open_width", size=1, data=[gripper.opening])


def add_servo(spec: mujoco.MjSpec, name: str, like: str, strength: float) -> mujoco.MjsActuator:
    """Drive the joint of this name with a servo that is `strength` times as strong as the file's `like`."""
    model = mujoco.MjModel.from_xml_path(str(ROBOT_FILE))
    source, joint = model.actuator(like), spec.joint(name)
    fields = {key: strength * getattr(source, key) for key in ("gainprm", "biasprm", "forcerange")}
    joint.armature = max(joint.armature, strength * model.joint(like).armature[0])
    return spec.add_actuator(
        name=name,
        target=name,
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        biastype=mujoco.mjtBias.mjBIAS_AFFINE,
        **fields,
    )


def _is_rotor_geom(geom: mujoco.MjsGeom) -> bool:
    return geom.classname.name in ("boom", "motor", "disc")


def _fit_rotors(spec: mujoco.MjSpec, rotors: Rotors, mass: float) -> None:
    base = spec.body("base")
    for element in [*filter(_is_rotor_geom, base.geoms), *spec.actuators, *base.sites]:
        if element.name.startswith("rotor") or isinstance(element, mujoco.MjsGeom):
            spec.delete(element)
    for number in range(rotors.count):
        angle, name = 2 * np.pi * (number + 0.5) / rotors.count, f"rotor{number + 1}"
        x, y = rotors.distance * np.cos(angle), rotors.distance * np.sin(angle)
        colour = "front_disc" if x > 1e-9 else "rear_disc"
        for geom in (
            base.add_geom(spec.find_default("boom"), fromto=[0, 0, 0.01, x, y, 0.01]),
            base.add_geom(spec.find_default("motor"), pos=[x, y, 0.026]),
            base.add_geom(
                spec.find_default("disc"), pos=[x, y, 0.042], size=[rotors.radius, 0.002, 0], material=colour
            ),
        ):
            geom.mass *= mass / Masses.rotor
        base.add_site(name=name, pos=[x, y, 0.042])
        spec.add_actuator(
            name=name,
            trntype=mujoco.mjtTrn.mjTRN_SITE,
            target=name,
            gear=[0, 0, 1, 0, 0, rotors.drag * (-1) ** number],
            ctrlrange=[0, rotors.thrust or 0],
        )


def _set_masses(spec: mujoco.MjSpec, design: Design) -> None:
    masses = design.masses
    for geom in spec.geoms:
        if geom.name == "battery":
            geom.mass, geom.pos[0] = masses.battery, -design.battery_behind
        elif geom.parent.name != "base":
            geom.mass *= masses.arm / Masses.arm
        elif not _is_rotor_geom(geom):
            geom.mass *= masses.frame / Masses.frame


def _fit_arm(spec: mujoco.MjSpec, arm: Arm, gripper: Gripper) -> None:
    (upper, fore), length, half = arm.links, gripper.finger_length, gripper.opening / 2
    spec.body("upper_arm").geoms[0].fromto[3] = spec.body("gripper").pos[0] = upper
    spec.body("gripper").geoms[0].fromto[3] = fore - 0.018
    spec.geom("palm").pos[0], spec.geom("palm").size[1] = fore - 0.008, half + 0.008
    spec.site("tool").pos[0] = fore + _TOOL_ALONG_FINGER * length
    spec.numeric("open_width").data = [gripper.opening]
    for name, side in zip(FINGERS, (1, -1), strict=True):
        spec.body(name).pos = [fore, side * (half + _FINGER_THICKNESS_M / 2), 0]
        spec.geom(name).pos[0] = spec.geom(name).size[0] = length / 2
        spec.joint(name).range[1], spec.actuator(name).ctrlrange[1] = half, half + OVERTRAVEL_M
    # A stronger servo is stiffer and heavier in proportion, so it responds as the default does.
    for names, strength in (
        (arm_names(3), arm.torque / Arm.torque),
        (FINGERS, gripper.force / Gripper.force),
    ):
        for name in names:
            servo = spec.actuator(name)
            servo.gainprm, servo.biasprm = strength * servo.gainprm, strength * servo.biasprm
            servo.forcerange = strength * servo.forcerange
            spec.joint(name).armature *= strength


def _fit_landing_gear(spec: mujoco.MjSpec, gear: LandingGear) -> None:
    default = LandingGear()
    scale = np.array([gear.length / default.length, gear.track / default.track, gear.height / default.height])
    for geom in spec.body("base").geoms:
        if geom.classname.name == "skid":
            ends = np.reshape(geom.fromto, (2, 3))
            geom.fromto = np.where(np.isclose(ends[:, 2:], -default.height), scale * ends, ends).ravel()


def _delete_cameras(spec: mujoco.MjSpec) -> None:
    for camera in spec.cameras:
        spec.delete(spec.geom(f"{camera.name}_camera"))
        spec.delete(camera)


def _mount_cameras(spec: mujoco.MjSpec, mounts: Mounts) -> None:
    _delete_cameras(spec)
    carriers = {"base": ("base", np.zeros(3)), "tool": ("gripper", spec.site("tool").pos)}
    for name, mount in vars(mounts).items():
        if mount.enabled:
            body, origin = carriers[mount.link]
            add_camera(spec.body(body), name, mount, origin)


def _set_inertia(spec: mujoco.MjSpec, inertia: list[float]) -> None:
    base, from_geoms = spec.body("base"), spec.copy().compile().body("base")
    base.explicitinertial, base.mass, base.ipos, base.inertia = (
        True,
        from_geoms.mass[0],
        from_geoms.ipos,
        inertia,
    )


def _copy_hand(source: mujoco.MjSpec, spec: mujoco.MjSpec, parent: mujoco.MjsBody) -> mujoco.MjsBody:
    """Copy the body `gripper` without its forearm and its elbow. The copy keeps the elbow as its origin."""
    source.delete(source.body("gripper").geoms[0])
    model = source.compile()
    hand = model.body("gripper").id
    copier = Copier(model, hand, parent, [model.joint(name).id for name in FINGERS])
    for name in FINGERS:
        copier.add_actuator(spec, model.actuator(name).id)
    for camera in source.body("gripper").cameras:
        copier.add_camera(camera.name)
    return copier.bodies[hand]


def _add_wrist(spec: mujoco.MjSpec, arm: Arm) -> None:
    """Split the body `gripper` into a forearm and a hand, with three joints behind the palm."""
    source, forearm = spec.copy(), spec.body("gripper")
    servos = map(spec.actuator, FINGERS)
    for part in (*servos, *forearm.bodies, *forearm.geoms[1:], *forearm.sites, *forearm.cameras):
        spec.delete(part)
    forearm.name = "forearm"
    hand = _copy_hand(source, spec, forearm)
    hand.pos = [0, 0, 0]
    for name, axis in zip(arm_names(len(ARM_JOINTS))[3:], _WRIST_AXES.values(), strict=True):
        hand.add_joint(name=name, axis=axis, pos=[arm.links[1] - _PALM_DEPTH_M, 0, 0])
        add_servo(spec, name, "arm1", arm.torque / Arm.torque).ctrlrange = -JOINT_TRAVEL_RAD, JOINT_TRAVEL_RAD


def _keep_joints(spec: mujoco.MjSpec, kept: list[str]) -> None:
    """Fix each other joint at its nominal angle, and number the rest from arm1 on."""
    numeric, nominal = spec.numeric("nominal_arm"), []
    angles = [*numeric.data, *[0.0] * len(_WRIST_AXES)]
    for kind, name, angle in zip(ARM_JOINTS, arm_names(len(ARM_JOINTS)), angles, strict=True):
        joint, servo = spec.joint(name), spec.actuator(name)
        if kind in kept:
            nominal.append(angle)
            joint.name = servo.name = servo.target = arm_names(len(nominal))[-1]
        elif joint:
            if angle:
                joint.parent.quat = [np.cos(angle / 2), *(np.sin(angle / 2) * joint.axis)]
            spec.delete(servo)
            spec.delete(joint)
    spec.delete(numeric)
    if nominal:
        spec.add_numeric(name="nominal_arm", size=len(nominal), data=nominal)
