"""Building the robot that the settings describe, and checking that it can fly, grasp and see."""

from dataclasses import asdict, fields
from pathlib import Path

import mujoco
import numpy as np

from aerograsp.envs.robot.design import ARM_JOINTS, Design
from aerograsp.envs.robot.mjcf import MAX_BYTES, load_mjcf, mujoco_errors
from aerograsp.envs.robot.model import Optics, Robot, RobotSource
from aerograsp.envs.robot.names import UnusableModel
from aerograsp.envs.robot.parts import Parts
from aerograsp.envs.robot.rate_controller import LAWS
from aerograsp.envs.utils.constants import CAMERA_NAMES
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .schema import RobotSettings, flatten

_COS_MAX_TOOL_ANGLE = np.cos(np.radians(15))
# These keys describe parts that are added to a maker's file.
_KEYS_FOR_FILES = ("rotors.thrust", "rotors.drag", "rotors.radius", "gripper.force", "cameras.")


def chosen_robot(spec: RobotSettings) -> RobotSource:
    design = Design(**{field.name: getattr(spec, field.name) for field in fields(Design)})
    if not (file := spec.mjcf or spec.urdf):
        require(spec.parts == Parts(), "robot.parts has no effect without robot.urdf or robot.mjcf")
        return design
    require(not (spec.mjcf and spec.urdf), "choose robot.mjcf or robot.urdf, not both")
    path, has_our_names = user_path(file), spec.mjcf and spec.parts == Parts()
    if has_our_names:
        require(
            design == Design(), "robot.mjcf defines the whole robot, so other robot keys would have no effect"
        )
    data = read_at_most(MAX_BYTES, path, f"the robot {path}")
    try:
        return load_mjcf(path) if has_our_names else _assembled(spec, design, path, data)
    except UnusableModel as error:
        raise BadInput(f"the robot {path} {error}") from error


def _assembled(spec: RobotSettings, design: Design, path: Path, data: bytes) -> RobotSource:
    # These imports are late, since SciPy and trimesh load slowly.
    from aerograsp.envs.robot.assembly import assemble
    from aerograsp.envs.robot.urdf import read_urdf

    _check_parts(parts := spec.parts)
    defaults = dict(flatten(asdict(Design())))
    for key, value in flatten(asdict(design)):
        require(
            key != "arm.torque" or value == defaults[key],
            "robot.arm.torque has no effect on a robot's file; list the joints' in robot.parts.torques",
        )
        is_used = key.startswith(_KEYS_FOR_FILES) or (key.startswith("gripper.") and parts.gripper)
        require(
            bool(is_used) or value == defaults[key],
            f"robot.{key} has no effect, since the robot's file gives it",
        )
    with mujoco_errors():
        source = read_urdf(data, path.parent) if spec.urdf else mujoco.MjSpec.from_file(str(path))
        return assemble(source, parts, design)


def _check_parts(parts: Parts) -> None:
    require(
        bool(parts.gripper) != bool(parts.fingers)
        and len(set(parts.fingers)) == len(parts.fingers) in (0, 2),
        "set either robot.parts.gripper, the link that gets our gripper, or robot.parts.fingers, the two"
        " joints of the file's own",
    )
    vectors = {"gripper_position": parts.gripper_position, "gripper_rpy_deg": parts.gripper_rpy_deg}
    for number, rotor in enumerate(parts.rotors):
        require_choice("robot.parts.rotors spin", rotor.spin, ("cw", "ccw"))
        vectors |= {f"rotors[{number}].position": rotor.position, f"rotors[{number}].axis": rotor.axis}
    for key, vector in vectors.items():
        require(len(vector) == 3, f"robot.parts.{key} needs three numbers, not {vector}")
    for name in parts.cameras:
        require_choice("robot.parts.cameras name", name, CAMERA_NAMES)


def checked_robot(spec: RobotSettings) -> Robot:
    for joint in spec.arm.joints:
        require_choice("robot.arm.joints entry", joint, ARM_JOINTS)
    require_choice("robot.rate_controller.law", spec.rate_controller.law, LAWS)
    if spec.inertia:
        require(
            len(spec.inertia) == 3 and 2 * max(spec.inertia) <= sum(spec.inertia),
            "robot.inertia must be three moments, none larger than the other two together, not"
            f" {spec.inertia}",
        )
    mounted = [name for name, mount in vars(spec.cameras).items() if mount.enabled]
    require(
        bool(mounted or spec.parts.cameras),
        "the robot needs a camera, and none under robot.cameras is enabled",
    )
    for name, mount in vars(spec.cameras).items():
        require(len(mount.position) == 3, f"robot.cameras.{name}.position must be [forward, left, up]")
        if not (spec.mjcf or spec.urdf):
            require_choice(f"robot.cameras.{name}.link", mount.link, ("base", "tool"))
    rotors = spec.rotors
    require_choice("robot.rotors.count", str(rotors.count), ("4", "6", "8"))
    max_radius = rotors.distance * np.sin(np.pi / rotors.count)
    require(
        rotors.radius < max_radius or bool(spec.mjcf or spec.urdf),
        f"robot.rotors.radius must be under {max_radius:.3g} m, or the rotors would meet",
    )
    robot = Robot.of(chosen_robot(spec))
    _check_flight(robot)
    _check_gripper(robot)
    _check_arm(robot)
    return robot


def _check_flight(robot: Robot) -> None:
    steers = np.linalg.matrix_rank(robot.mixer) == 4 and robot.mean_lift > 0
    require(steers, "the robot cannot hover: its rotors must push up and give torque about all three axes")
    throttles, weight_n = robot.hover_throttles(0), robot.mass_kg * robot.gravity
    require(
        robot.thrust_to_weight > 1,
        f"the robot cannot hover: it weighs {weight_n:.1f} N"
        f" and its rotors give {robot.thrust_to_weight * weight_n:.1f} N",
    )
    require(
        robot.hover_margin(0) > 0,
        f"the robot cannot hover: with its centre of mass {robot.centre_of_mass[0]:.3f} m forward and"
        f" {robot.centre_of_mass[1]:.3f} m left,"
        f" its rotors would need {throttles.min():.0%} to {throttles.max():.0%}",
    )


def _check_gripper(robot: Robot) -> None:
    low, high = robot.arm_limits
    require(
        ((low <= robot.nominal_arm) & (robot.nominal_arm <= high)).all(),
        "the robot's nominal_arm is outside its servos' ctrlrange",
    )
    require(
        min(robot.tool_frame[0, 0], robot.tool_frame[2, 2]) >= _COS_MAX_TOOL_ANGLE and robot.tool[0] > 0,
        "at nominal_arm, the robot's site tool must lie ahead of the base, with x forward and z up",
    )
    require(
        any(_sees(optics, robot.tool) for optics in robot.optics.values()),
        "none of the robot's cameras has the tool point in its field of view and past its blind range",
    )


def _check_arm(robot: Robot) -> None:
    needs = zip(robot.joint_names, robot.holding_torques(0), robot.arm_torques, robot.arm_gains, strict=True)
    for joint, needed, available, gain in needs:
        require(
            needed < available,
            f"the robot cannot hold its arm up: the joint {joint} needs {needed:.2g} N m and has"
            f" {available:.2g}",
        )
        require(
            np.cos(min(needed / gain, np.pi)) > _COS_MAX_TOOL_ANGLE,
            f"the robot cannot hold its arm up: the servo of {joint} is so soft that it sags"
            f" {needed / gain:.2g} rad",
        )


def _sees(optics: Optics, point: np.ndarray) -> bool:
    *across, back = (point - optics.position) @ optics.frame
    return bool(max(*(2 * np.abs(across) * optics.focal / optics.resolution), optics.blind_m) <= -back)
