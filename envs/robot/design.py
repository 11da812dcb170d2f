"""A parametric robot, in metres, kilograms and newtons. The defaults match assets/quadrotor.xml."""

from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from aerograsp.conf import setting

ROBOT_FILE = Path(__file__).parents[1] / "assets" / "quadrotor.xml"
FINGERS, ARM = ("finger1", "finger2"), ("arm1", "arm2", "arm3")
_TOOL_ALONG_FINGER, _FINGER_THICKNESS_M, _OVERTRAVEL_M = 62 / 90, 0.006, 0.01


@dataclass
class Masses:
    frame: float = setting(0.532, at_least=0.001, at_most=20, unit="kg")
    """The mass of the frame."""
    battery: float = setting(0.5, at_least=0.001, at_most=20, unit="kg")
    """The mass of the battery."""
    rotor: float = setting(0.088, at_least=0.001, at_most=20, unit="kg")
    """The mass of each rotor, with its motor and boom."""
    arm: float = setting(0.204, at_least=0.001, at_most=20, unit="kg")
    """The mass of the arm, with the gripper and its camera."""


@dataclass
class Rotors:
    """The rotors lie evenly round the centre, with none straight ahead."""

    count: int = 4
    """The number of rotors: 4, 6 or 8."""
    distance: float = setting(0.2263, at_least=0.05, at_most=1.5, unit="m")
    """The distance from the centre to a hub."""
    radius: float = setting(0.089, at_least=0.01, at_most=0.6, unit="m")
    """The radius of a disc."""
    thrust: float | None = setting(None, at_least=0.01, at_most=1000, unit="N")
    """The maximum thrust of each rotor. By default the total is 2.6 times the weight."""
    drag: float = setting(0.02, at_least=0.001, at_most=0.2, unit="m")
    """The torque for each newton of thrust."""


@dataclass
class Arm:
    links: tuple[float, float] = setting((0.13, 0.093), at_least=0.03, at_most=1, unit="m")
    """The lengths from the shoulder to the elbow, and on to the fingers."""
    torque: float = setting(3.0, at_least=0.1, at_most=100, unit="N m")
    """The maximum torque of each joint."""


@dataclass
class Gripper:
    opening: float = setting(0.104, at_least=0.02, at_most=0.3, unit="m")
    """The gap between the open fingers."""
    finger_length: float = setting(0.09, at_least=0.03, at_most=0.3, unit="m")
    """The length of a finger. The tool point is 69% along it."""
    force: float = setting(15.0, at_least=1, at_most=200, unit="N")
    """The maximum force of each finger."""


@dataclass
class Mount:
    position: list[float] = setting(at_least=-1, at_most=1, unit="m")
    """The offset forward, left and up from the base's centre, or for the wrist from the tool point."""
    pitch_deg: float = setting(at_least=-90, at_most=90, unit="degrees")
    """How far the camera looks down."""
    field_deg: tuple[float, float] = setting(at_least=10, at_most=170, unit="degrees")
    """The horizontal and the vertical field of view."""
    pixels: tuple[int, int] = setting(at_least=16, at_most=2048, unit="pixels")
    """The image's width and height."""
    blind: float = setting(at_least=0, at_most=1, unit="m")
    """The least depth that the camera measures."""


@dataclass
class Mounts:
    body: Mount = field(default_factory=lambda: Mount([0.092, 0, 0], 25, (87, 58), (424, 240), 0.2))
    wrist: Mount = field(default_factory=lambda: Mount([-0.102, 0, 0.038], 15, (84, 58), (424, 240), 0.05))


@dataclass
class Design:
    masses: Masses = field(default_factory=Masses)
    battery_behind: float = setting(0.11, at_least=-1, at_most=1, unit="m")
    """How far the battery lies behind the centre. It balances the arm."""
    rotors: Rotors = field(default_factory=Rotors)
    arm: Arm = field(default_factory=Arm)
    gripper: Gripper = field(default_factory=Gripper)
    cameras: Mounts = field(default_factory=Mounts)

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_file(str(ROBOT_FILE))
        if self != Design():
            _fit_rotors(spec, self.rotors, self.masses.rotor)
            _set_masses(spec, self)
            _fit_arm(spec, self.arm, self.gripper)
            _mount_camera(spec, "body", self.cameras.body, np.zeros(3))
            _mount_camera(spec, "wrist", self.cameras.wrist, spec.site("tool").pos)
        return spec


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
        spec.joint(name).range[1], spec.actuator(name).ctrlrange[1] = half, half + _OVERTRAVEL_M
    # A stronger servo is stiffer and heavier in proportion, so it responds as the default does.
    for names, strength in ((ARM, arm.torque / Arm.torque), (FINGERS, gripper.force / Gripper.force)):
        for name in names:
            servo = spec.actuator(name)
            servo.gainprm, servo.biasprm = strength * servo.gainprm, strength * servo.biasprm
            servo.forcerange = strength * servo.forcerange
            spec.joint(name).armature *= strength


def _mount_camera(spec: mujoco.MjSpec, name: str, mount: Mount, origin: np.ndarray) -> None:
    camera, housing, pitch = spec.camera(name), spec.geom(f"{name}_camera"), np.radians(mount.pitch_deg)
    housing.pos = housing.pos - camera.pos + origin + mount.position
    camera.pos = origin + mount.position
    camera.alt.xyaxes = [0, -1, 0, np.sin(pitch), 0, np.cos(pitch)]
    camera.sensor_size = 2 * camera.focal_length * np.tan(np.radians(mount.field_deg) / 2)
    camera.resolution, camera.userdata = mount.pixels, [mount.blind]
