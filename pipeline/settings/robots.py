"""The robot that the settings describe, and why one cannot work."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from aerograsp.envs.config import RobotSource
from aerograsp.envs.design import Design
from aerograsp.envs.mjcf import MOST_BYTES, UnusableModel, load_mjcf
from aerograsp.envs.robot import Optics, Robot
from aerograsp.pipeline.errors import BadInput, require, require_choice
from aerograsp.pipeline.folders import read_at_most, user_path

from .schema import RobotSettings, flatten

# By key, or else by its first or last word. They catch grams and millimetres.
_RANGES = {
    "masses": (0.001, 20, "kg"),
    "battery_behind": (-1, 1, "m"),
    "distance": (0.05, 1.5, "m"),
    "radius": (0.01, 0.6, "m"),
    "thrust": (0.01, 1000, "N"),
    "drag": (0.001, 0.2, "m"),
    "links": (0.03, 1, "m"),
    "torque": (0.1, 100, "N m"),
    "opening": (0.02, 0.3, "m"),
    "finger_length": (0.03, 0.3, "m"),
    "force": (1, 200, "N"),
    "position": (-1, 1, "m"),
    "pitch_deg": (-90, 90, "degrees"),
    "field_deg": (10, 170, "degrees"),
    "pixels": (16, 2048, "pixels"),
    "blind": (0, 1, "m"),
}
_COS_ASKEW = np.cos(np.radians(15))


def chosen_robot(wanted: RobotSettings) -> RobotSource:
    design = Design(**{each.name: getattr(wanted, each.name) for each in fields(Design)})
    if not wanted.mjcf:
        return design
    require(design == Design(), "robot.mjcf is the whole robot, so the other robot keys would have no effect")
    path = user_path(wanted.mjcf)
    read_at_most(MOST_BYTES, path, f"the robot {path}")
    try:
        return load_mjcf(path)
    except UnusableModel as error:
        raise BadInput(f"the robot {path} {error}") from error


def checked_robot(wanted: RobotSettings) -> Robot:
    for key, value in flatten(asdict(wanted)):
        _check_range(key, value)
    rotors = wanted.rotors
    require_choice("robot.rotors.count", str(rotors.count), ("4", "6", "8"))
    room = rotors.distance * np.sin(np.pi / rotors.count)
    require(rotors.radius < room, f"robot.rotors.radius must be under {room:.3g} m, or the rotors would meet")
    robot = Robot.of(chosen_robot(wanted))
    _check_flight(robot)
    _check_gripper(robot)
    return robot


def _check_range(key: str, value: Any) -> None:
    words = key.split(".")
    require(words[-1] != "position" or len(value) == 3, f"robot.{key} must be [forward, left, up]")
    if value is not None and (limits := _RANGES.get(words[0]) or _RANGES.get(words[-1])):
        low, high, unit = limits
        require(
            low <= np.min(value) <= np.max(value) <= high,
            f"robot.{key} must be from {low} to {high} {unit}, not {value}",
        )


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
        min(robot.tool_frame[0, 0], robot.tool_frame[2, 2]) >= _COS_ASKEW and robot.tool[0] > 0,
        "at nominal_arm, the robot's site tool must lie ahead of the base, with x forward and z up",
    )
    require(
        any(_sees(optics, robot.tool) for optics in robot.optics.values()),
        "neither of the robot's cameras has the tool point in its field of view and past its blind range",
    )


def _sees(optics: Optics, point: np.ndarray) -> bool:
    *across, back = (point - optics.position) @ optics.frame
    return bool(max(*(2 * np.abs(across) * optics.focal / optics.resolution), optics.blind_m) <= -back)
