"""Inverse kinematics for the arm's nominal pose, in which the gripper is level and ahead of the frame."""

import mujoco
import numpy as np
from scipy.optimize import least_squares

from aerograsp.envs.utils.arrays import Array

from .model import posed_at_origin
from .names import arm_of

# The tool point should lie this far ahead of the frame and below it, as it does on the default robot.
_AHEAD_M, _BELOW_M, _MIN_SLOPE = 0.055, 0.045, 0.44
# Any other part that hangs this far below the tool point is in danger of touching the table.
_HANGING_M, _HANGING_WEIGHT = 0.015, 30.0
# A level gripper comes first, then the tool point's place, and then room for the joints to move.
_LEVEL_WEIGHT, _POSITION_WEIGHTS, _MIDDLE_WEIGHT = 30.0, (3.0, 30.0, 6.0), 0.05
_STARTS = 12


def joint_limits(model: mujoco.MjModel) -> Array:
    """Return the lowest and the highest angles of the arm. A joint gets one whole turn at most."""
    joints = map(model.joint, arm_of(model))
    ranges = [joint.range if joint.limited[0] else (-np.pi, np.pi) for joint in joints]
    return np.reshape([_within_one_turn(*limits) for limits in ranges], (-1, 2)).T


def _within_one_turn(low: float, high: float) -> tuple[float, float]:
    if high - low <= 2 * np.pi:
        return low, high
    middle = np.clip(0, low + np.pi, high - np.pi)
    return middle - np.pi, middle + np.pi


def find_level_pose(model: mujoco.MjModel) -> tuple[Array, float]:
    """Return the best angles, and how far the gripper then is from level and forward, in degrees."""
    low, high = joint_limits(model)
    data, target = posed_at_origin(model, (low + high) / 2), _tool_target(model)
    addresses, tool = [model.joint(name).qposadr[0] for name in arm_of(model)], data.site("tool")

    def residuals(angles: Array) -> Array:
        data.qpos[addresses] = angles
        mujoco.mj_kinematics(model, data)
        off_middle = (2 * angles - low - high) / (high - low)
        hanging = max(tool.xpos[2] + _furthest(model, data, 2, -1).max() - _HANGING_M, 0)
        level = tool.xmat - np.eye(3).ravel()
        return np.hstack(
            [
                _LEVEL_WEIGHT * level,
                (tool.xpos - target) * _POSITION_WEIGHTS,
                _MIDDLE_WEIGHT * off_middle,
                _HANGING_WEIGHT * hanging,
            ]
        )

    angles = np.zeros(0)
    if len(low):
        starts = np.random.default_rng(0).uniform(low, high, (_STARTS, len(low)))
        fits = [least_squares(residuals, start, bounds=(low, high)) for start in starts]
        angles = min(fits, key=lambda fit: round(fit.cost, 6)).x.round(3).clip(low, high)
    residuals(angles)
    return angles, float(np.degrees(np.arccos(np.clip((tool.xmat[::4].sum() - 1) / 2, -1, 1))))


def _tool_target(model: mujoco.MjModel) -> Array:
    data = posed_at_origin(model, np.zeros(len(arm_of(model))))
    frame = model.body_weldid[model.geom_bodyid] == model.body("base").id
    ahead = _furthest(model, data, 0, 1)[frame].max(initial=0) + _AHEAD_M
    below = _furthest(model, data, 2, -1)[frame].max(initial=0) + _BELOW_M
    return np.array([ahead, 0, -max(below, _MIN_SLOPE * ahead)])


def _furthest(model: mujoco.MjModel, data: mujoco.MjData, axis: int, sign: int) -> Array:
    """Return how far each geom's bounding box reaches along an axis of the base, or against it."""
    extents = np.abs(data.geom_xmat.reshape(-1, 3, 3)[:, axis]) * model.geom_aabb[:, 3:]
    return sign * data.geom_xpos[:, axis] + extents.sum(axis=1)
