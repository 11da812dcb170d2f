"""Where the robot should go and how fast: the paper's equations 2 to 4, and our own for the lift."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, into, norm, turned
from .compiled import kernel
from .delivery import Leg
from .grasp import Grasp
from .robot import Robot
from .world import State

_NEAR_M, _FAR_M = 0.075, 0.45
_NEAR_SPEED_M_S, _FAR_SPEED_M_S, _BRAKING_M, _GAIN_PER_S = 0.08, 0.5, 0.2, 1.0
_LIFT_SPEED_M_S, _LIFT_GAIN_PER_S = 0.35, 3.0
_STAND_OFF_M_PER_RAD = 0.12
_WAIT_BACK_M, _WAIT_UP_M = 0.15, 0.1


@dataclass(frozen=True)
class Aim:
    """How far each should rise after acquisition."""

    object_m: float
    base_m: float


@dataclass(frozen=True, slots=True)
class Guidance:
    """Vectors are in the body frame."""

    base_error: Array
    error: Array
    """The paper's e_mix."""
    distance: Array
    nearness: Array
    """The paper's w: 0 far from the object, 1 close to it."""
    velocity: Array
    reference_velocity: Array
    speed_limit: Array
    aim: Aim
    object_rise: Array
    base_rise: Array
    turn: Array
    """The yaw still to go before the object can be taken, in radians."""
    height_to_go: Array
    approaching: Array
    """Whether the object is still to be taken."""
    waiting: Array
    """Whether fingers that shut on air have yet to open."""
    leg: Leg | None
    """Where there is a goal."""


def guide(
    state: State, grasp: Grasp, robot: Robot, turn: Array, aim: Aim, leg: Leg | None = None
) -> Guidance:
    object_rise = (state.object[:, 2] - grasp.object_anchor[:, 2]) * grasp.acquired
    base_rise = (state.base[:, 2] - grasp.base_anchor[:, 2]) * grasp.acquired
    target, gap, lifting, approaching = state.object, state.distance, grasp.acquired, ~grasp.acquired
    if leg:  # every waypoint is flown to as the object was
        target, gap = leg.waypoint, norm(leg.waypoint - state.tool)
        lifting, approaching = np.zeros_like(lifting), approaching & ~leg.due
    heading, turn = state.base_frame[:, :, 0].copy(), turn * approaching
    if turn.any():  # go round the object, and keep the fingers clear of it meanwhile
        heading = turned(heading, turn)
        target = target - _STAND_OFF_M_PER_RAD * np.abs(turn)[:, None] * heading * [1, 1, 0]
    if (waiting := grasp.spoilt & approaching).any():  # shut fingers would knock the object over
        target = target + waiting[:, None] * ([0, 0, _WAIT_UP_M] - _WAIT_BACK_M * heading * [1, 1, 0])
    base_error = _base_error(target, state.base, heading, robot.tool, lifting, grasp.base_anchor, aim.base_m)
    nearness = _nearness(gap)
    share = nearness * ~lifting
    error = _blend(state.base_frame, base_error, target - state.tool, share)
    distance, speed_limit, reference_velocity = _braking_profile(error, lifting)
    return Guidance(
        base_error=into(state.base_frame, base_error),
        error=error,
        distance=distance,
        nearness=nearness,
        velocity=_blend(state.base_frame, state.base_velocity, state.tool_velocity, share),
        reference_velocity=reference_velocity,
        speed_limit=speed_limit,
        aim=aim,
        object_rise=object_rise,
        base_rise=base_rise,
        turn=turn,
        height_to_go=leg.height_to_go if leg else aim.object_m - object_rise,
        approaching=approaching,
        waiting=waiting,
        leg=leg,
    )


@kernel()
def _base_error(
    target: Array, base: Array, heading: Array, tool: Array, acquired: Array, anchor: Array, lift: float
) -> Array:
    """To where the nominal tool point meets the target; after acquisition, to above where the base was.

    A student cannot see that place. Were the object steered there, the teacher would use its arm for that,
    and the student's arm would copy the average of those moves and let the object sink.
    """
    error = np.empty((len(base), 3))
    for world in range(len(base)):
        if acquired[world]:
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
def _blend(frames: Array, far: Array, near: Array, share: Array) -> Array:
    """A mix of two world vectors, in the body frame."""
    mixed = np.empty((len(share), 3))
    for world in range(len(share)):
        for axis in range(3):
            mixed[world, axis] = far[world, axis] + share[world] * (near[world, axis] - far[world, axis])
    return into(frames, mixed)


@kernel()
def _braking_profile(error: Array, acquired: Array) -> tuple[Array, Array, Array]:
    """The distance, the speed limit there, and the reference velocity."""
    distances, limits, velocities = norm(error), np.empty(len(error)), np.empty((len(error), 3))
    for world, distance in enumerate(distances):
        if acquired[world]:
            gain, limits[world] = _LIFT_GAIN_PER_S, _LIFT_SPEED_M_S
        else:
            braking = math.exp(-((distance / _BRAKING_M) ** 2))
            gain, limits[world] = _GAIN_PER_S, _FAR_SPEED_M_S - (_FAR_SPEED_M_S - _NEAR_SPEED_M_S) * braking
        for axis in range(3):
            velocities[world, axis] = error[world, axis] * min(gain, limits[world] / max(distance, 1e-6))
    return distances, limits, velocities
