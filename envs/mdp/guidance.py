"""The position error and reference velocity: the paper's equations 2 to 4, extended to cover the lift."""

import math
from dataclasses import dataclass, field

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.utils.arrays import Array, into, norm, rotate_z
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import State

from .grasp import Grasp

_NEAR_M, _FAR_M = 0.075, 0.45
_NEAR_SPEED_M_S, _FAR_SPEED_M_S, _BRAKING_M, _GAIN_PER_S = 0.08, 0.5, 0.2, 1.0
_LIFT_SPEED_M_S, _LIFT_GAIN_PER_S = 0.35, 3.0
_STAND_OFF_M_PER_RAD = 0.12
_WAIT_BACK_M, _WAIT_UP_M = 0.15, 0.1
_INTEGRAL_LEAK, _INTEGRAL_LIMIT = 0.99, 0.3


@dataclass(frozen=True)
class LiftTarget:
    """How far the object and the base should rise after acquisition."""

    object_m: float
    base_m: float

    def raised_by(self, height_m: float) -> "LiftTarget":
        return LiftTarget(self.object_m + height_m, self.base_m + height_m)


@dataclass(frozen=True, slots=True)
class Waypoint:
    """Where a task sends the tool point next, in the world frame."""

    point: Array
    distance: Array
    """The distance from the tool point to `point`."""
    lifting: Array
    """Where this is true, the base is to rise by the task's lift target instead."""
    release_due: Array
    """Whether the gripper should let go. It is the student's label for opening."""
    height_to_go: Array | None = field(default=None, kw_only=True)
    """How far the object should still rise. By default, that is up to the lift target."""
    velocity: Array | None = field(default=None, kw_only=True)
    """The velocity of `point`, if it moves. The reference velocity is then relative to it."""


@dataclass(frozen=True, slots=True)
class Guidance:
    """Vectors are in the body frame."""

    base_error: Array
    integrated_error: Array
    """A leaky integral of `base_error` over the episode. It is updated in place."""
    error: Array
    """The paper's e_mix, which blends the base's error far from the object with the tool point's near it."""
    distance: Array
    nearness: Array
    """The paper's w, which is 0 far from the object and 1 close to it."""
    velocity: Array
    reference_velocity: Array
    speed_limit: Array
    lift_target: LiftTarget
    object_rise: Array
    base_rise: Array
    turn: Array
    """The yaw in radians that remains before the object can be grasped."""
    height_to_go: Array
    approaching: Array
    """Whether the object is still to be grasped."""
    waiting: Array
    """Whether fingers that closed on nothing have yet to open."""
    waypoint: Waypoint


def guide(
    state: State,
    grasp: Grasp,
    robot: Robot,
    turn: Array,
    lift_target: LiftTarget,
    waypoint: Waypoint,
    integrated_error: Array,
) -> Guidance:
    object_rise = (state.object[:, 2] - grasp.object_anchor[:, 2]) * grasp.acquired
    base_rise = (state.base[:, 2] - grasp.base_anchor[:, 2]) * grasp.acquired
    target, lifting, approaching = waypoint.point, waypoint.lifting, ~grasp.acquired & ~waypoint.release_due
    heading, turn = state.base_frame[:, :, 0].copy(), turn * approaching
    if turn.any():  # go round the object, and keep the fingers clear of it meanwhile
        heading = rotate_z(heading, turn)
        target = target - _STAND_OFF_M_PER_RAD * np.abs(turn)[:, None] * heading * [1, 1, 0]
    if (waiting := grasp.closed_on_air & approaching).any():  # closed fingers would tip the object
        target = target + waiting[:, None] * ([0, 0, _WAIT_UP_M] - _WAIT_BACK_M * heading * [1, 1, 0])
    base_error = _base_error(
        target, state.base, heading, robot.tool, lifting, grasp.base_anchor, lift_target.base_m
    )
    nearness = _nearness(waypoint.distance)
    fraction = nearness * ~lifting
    error = _blend(state.base_frame, base_error, target - state.tool, fraction)
    distance, speed_limit, reference_velocity = _braking_profile(error, lifting)
    velocities = [state.base_velocity, state.tool_velocity]
    if waypoint.velocity is not None:
        velocities = [velocity - waypoint.velocity * ~lifting[:, None] for velocity in velocities]
    return Guidance(
        base_error=into(state.base_frame, base_error),
        integrated_error=integrated_error,
        error=error,
        distance=distance,
        nearness=nearness,
        velocity=_blend(state.base_frame, *velocities, fraction),
        reference_velocity=reference_velocity,
        speed_limit=speed_limit,
        lift_target=lift_target,
        object_rise=object_rise,
        base_rise=base_rise,
        turn=turn,
        height_to_go=lift_target.object_m - object_rise
        if waypoint.height_to_go is None
        else waypoint.height_to_go,
        approaching=approaching,
        waiting=waiting,
        waypoint=waypoint,
    )


def integrate_error(guidance: Guidance) -> None:
    integral = _INTEGRAL_LEAK * guidance.integrated_error + guidance.base_error * CONTROL_PERIOD_S
    guidance.integrated_error[:] = integral.clip(-_INTEGRAL_LIMIT, _INTEGRAL_LIMIT)


@kernel()
def _base_error(
    target: Array, base: Array, heading: Array, tool: Array, lifting: Array, anchor: Array, lift: float
) -> Array:
    """Return the vector from the base to its goal.

    The goal is where the nominal tool point meets the target. While lifting, it is above where the base was
    at acquisition. A student cannot see that place. If the object were steered there instead, the teacher
    would use its arm, and the student's arm would copy the average of those moves and let the object sink.
    """
    error = np.empty((len(base), 3))
    for world in range(len(base)):
        if lifting[world]:
            for axis in range(3):
                error[world, axis] = anchor[world, axis] - base[world, axis]
            error[world, 2] += lift
        else:
            reach = tool[0] / max(math.sqrt(heading[world, 0] ** 2 + heading[world, 1] ** 2), 1e-9)
            for axis in range(2):
                error[world, axis] = target[world, axis] - base[world, axis] - reach * heading[world, axis]
            error[world, 2] = target[world, 2] - base[world, 2] - tool[2]
    return error


@kernel()
def _nearness(distance: Array) -> Array:
    transition = np.minimum(np.maximum((distance - _NEAR_M) / (_FAR_M - _NEAR_M), 0), 1)
    return 1 - transition**2 * (3 - 2 * transition)


@kernel()
def _blend(frames: Array, far: Array, near: Array, fraction: Array) -> Array:
    """Return a blend of two world-frame vectors, in the body frame."""
    mixed = np.empty((len(fraction), 3))
    for world in range(len(fraction)):
        for axis in range(3):
            mixed[world, axis] = far[world, axis] + fraction[world] * (near[world, axis] - far[world, axis])
    return into(frames, mixed)


@kernel()
def _braking_profile(error: Array, lifting: Array) -> tuple[Array, Array, Array]:
    """Return the distance, the speed limit at that distance, and the reference velocity."""
    distances, limits, velocities = norm(error), np.empty(len(error)), np.empty((len(error), 3))
    for world, distance in enumerate(distances):
        if lifting[world]:
            gain, limits[world] = _LIFT_GAIN_PER_S, _LIFT_SPEED_M_S
        else:
            braking = math.exp(-((distance / _BRAKING_M) ** 2))
            gain, limits[world] = _GAIN_PER_S, _FAR_SPEED_M_S - (_FAR_SPEED_M_S - _NEAR_SPEED_M_S) * braking
        for axis in range(3):
            velocities[world, axis] = error[world, axis] * min(gain, limits[world] / max(distance, 1e-6))
    return distances, limits, velocities
