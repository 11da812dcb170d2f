"""Building the robot that the settings describe, and checking that it can fly, grasp and see."""

from dataclasses import fields

import numpy as np

from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.mjcf import MAX_BYTES, UnusableModel, load_mjcf
from aerograsp.envs.robot.model import Optics, Robot, RobotSource
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .schema import RobotSettings

_COS_MAX_TOOL_ANGLE = np.cos(np.radians(15))


def chosen_robot(spec: RobotSettings) -> RobotSource:
    design = Design(**{field.name: getattr(spec, field.name) for field in fields(Design)})
    if not spec.mjcf:
        return design
    require(
        design == Design(), "robot.mjcf defines the whole robot, so other robot keys would have no effect"
    )
    path = user_path(spec.mjcf)
    read_at_most(MAX_BYTES, path, f"the robot {path}")
    try:
        return load_mjcf(path)
    except UnusableModel as error:
        raise BadInput(f"the robot {path} {error}") from error


def checked_robot(spec: RobotSettings) -> Robot:
    for name, mount in vars(spec.cameras).items():
        require(len(mount.position) == 3, f"robot.cameras.{name}.position must be [forward, left, up]")
    rotors = spec.rotors
    require_choice("robot.rotors.count", str(rotors.count), ("4", "6", "8"))
    max_radius = rotors.distance * np.sin(np.pi / rotors.count)
    require(
        rotors.radius < max_radius,
        f"robot.rotors.radius must be under {max_radius:.3g} m, or the rotors would meet",
    )
    robot = Robot.of(chosen_robot(spec))
    _check_flight(robot)
    _check_gripper(robot)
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
        "neither of the robot's cameras has the tool point in its field of view and past its blind range",
    )


def _sees(optics: Optics, point: np.ndarray) -> bool:
    *across, back = (point - optics.position) @ optics.frame
    return bool(max(*(2 * np.abs(across) * optics.focal / optics.resolution), optics.blind_m) <= -back)
