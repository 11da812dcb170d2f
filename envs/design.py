"""A robot from a few numbers, in metres, kilograms and newtons. The defaults are assets/quadrotor.xml."""

from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

ROBOT_FILE = Path(__file__).parent / "assets" / "quadrotor.xml"
FINGERS, ARM = ("finger1", "finger2"), ("arm1", "arm2", "arm3")
_TOOL_ALONG_FINGER, _FINGER_THICKNESS_M, _OVERTRAVEL_M = 62 / 90, 0.006, 0.01


@dataclass
class Masses:
    frame: float = 0.532
    battery: float = 0.5
    rotor: float = 0.088
    """Each, with its motor and boom."""
    arm: float = 0.204
    """With the gripper and its camera."""


@dataclass
class Rotors:
    """Evenly round the centre, with none straight ahead."""

    count: int = 4
    distance: float = 0.2263
    radius: float = 0.089
    thrust: float | None = None
    """The most that each gives. None makes the nominal condition's thrust-to-weight ratio."""
    drag: float = 0.02
    """Torque for each newton of thrust."""


@dataclass
class Arm:
    links: tuple[float, float] = (0.13, 0.093)
    """From the shoulder to the elbow, and on to the fingers."""
    torque: float = 3.0


@dataclass
class Gripper:
    opening: float = 0.104
    finger_length: float = 0.09
    force: float = 15.0


@dataclass
class Mount:
    position: list[float]
    pitch_deg: float
    """Downwards."""
    field_deg: tuple[float, float]
    pixels: tuple[int, int]
    blind: float


@dataclass
class Mounts:
    """The body's position is from the centre of the base, and the wrist's from the tool point."""

    body: Mount = field(default_factory=lambda: Mount([0.092, 0, 0], 25, (87, 58), (424, 240), 0.2))
    wrist: Mount = field(default_factory=lambda: Mount([-0.102, 0, 0.038], 15, (84, 58), (424, 240), 0.05))


@dataclass
class Design:
    masses: Masses = field(default_factory=Masses)
    battery_behind: float = 0.11
    rotors: Rotors = field(default_factory=Rotors)
    arm: Arm = field(default_factory=Arm)
    gripper: Gripper = field(default_factory=Gripper)
    cameras: Mounts = field(default_factory=Mounts)

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_file(str(ROBOT_FILE))
        if self != Design():
            _fit_rotors(spec, self.rotors, self.masses.rotor)
            _weigh(spec, self)
            _fit_arm(spec, self.arm, self.gripper)
            _mount(spec, "body", self.cameras.body, np.zeros(3))
            _mount(spec, "wrist", self.cameras.wrist, spec.site("tool").pos)
        return spec


def _of_a_rotor(geom: mujoco.MjsGeom) -> bool:
    return geom.classname.name in ("boom", "motor", "disc")


def _fit_rotors(spec: mujoco.MjSpec, rotors: Rotors, mass: float) -> None:
    base = spec.body("base")
    for each in [*filter(_of_a_rotor, base.geoms), *spec.actuators, *base.sites]:
        if each.name.startswith("rotor") or isinstance(each, mujoco.MjsGeom):
            spec.delete(each)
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


def _weigh(spec: mujoco.MjSpec, design: Design) -> None:
    masses = design.masses
    for geom in spec.geoms:
        if geom.name == "battery":
            geom.mass, geom.pos[0] = masses.battery, -design.battery_behind
        elif not _of_a_rotor(geom):
            geom.mass *= (
                masses.frame / Masses.frame if geom.parent.name == "base" else masses.arm / Masses.arm
            )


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


def _mount(spec: mujoco.MjSpec, name: str, mount: Mount, origin: np.ndarray) -> None:
    camera, housing, pitch = spec.camera(name), spec.geom(f"{name}_camera"), np.radians(mount.pitch_deg)
    housing.pos = housing.pos - camera.pos + origin + mount.position
    camera.pos = origin + mount.position
    camera.alt.xyaxes = [0, -1, 0, np.sin(pitch), 0, np.cos(pitch)]
    camera.sensor_size = 2 * camera.focal_length * np.tan(np.radians(mount.field_deg) / 2)
    camera.resolution, camera.userdata = mount.pixels, [mount.blind]
