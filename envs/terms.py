"""The reward terms. Each returns an unweighted value, and the config holds its signed weight."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .mdp.actions import GRIPPER
from .mdp.grasp import Grasp
from .mdp.guidance import Guidance
from .robot.model import Robot
from .utils.arrays import Array, dot, into, norm, tilt_of
from .utils.constants import CONTROL_PERIOD_S
from .world import State


@dataclass(frozen=True, slots=True)
class Moment:
    """Everything that a reward term may read at one step, for every world."""

    state: State
    grasp: Grasp
    guidance: Guidance
    robot: Robot
    close_commanded: Array
    """Whether this step's action commands a closure. The command may not have reached the gripper yet."""
    action_change: Array
    criterion_met: Array
    failed: Array


Term = Callable[[Moment], Array]
TERMS: dict[str, Term] = {}
POTENTIALS: dict[str, Term] = {}


def term(function: Term) -> Term:
    """Register a reward term, which is added at every step."""
    TERMS[function.__name__] = function
    return function


def potential(function: Term) -> Term:
    """Register a potential. The reward is its increase, and a failure cancels the episode's gain."""
    POTENTIALS[function.__name__] = function
    return function


def _velocity_mismatch(guidance: Guidance) -> Array:
    error = (guidance.velocity - guidance.reference_velocity) / 0.2
    squared = dot(error, error)
    return squared / (1 + squared)


@term
def alive(now: Moment) -> Array:
    """Return 1 until a failure. Without this term, a crash would be a way to avoid the approach costs."""
    return ~now.failed


@term
def failure(now: Moment) -> Array:
    return now.failed


@term
def approach_position(now: Moment) -> Array:
    """Return the position part of the paper's equation 5."""
    return ~now.grasp.acquired * CONTROL_PERIOD_S * np.tanh(norm(now.guidance.error / [0.2, 0.1, 0.1]))


@term
def approach_velocity(now: Moment) -> Array:
    """Return the velocity part of the paper's equation 5."""
    return ~now.grasp.acquired * CONTROL_PERIOD_S * _velocity_mismatch(now.guidance)


@term
def radial_speed(now: Moment) -> Array:
    """Return the approach speed in excess of twice the braking profile's limit, in m/s."""
    guidance = now.guidance
    closing = dot(guidance.velocity, guidance.error) / np.maximum(guidance.distance, 1e-6)
    return ~now.grasp.acquired * (closing - 2 * guidance.speed_limit).clip(0, 1)


@term
def near_target_motion(now: Moment) -> Array:
    """Return the gripper's speed in m/s, faded out beyond 3 cm from the grasp point."""
    state = now.state
    return ~now.grasp.acquired * np.exp(-((state.distance / 0.03) ** 2)) * state.relative_speed


@term
def overshoot(now: Moment) -> Array:
    """Return 0 to 1 as the tool point goes up to 5 cm past the grasp point."""
    return ~now.grasp.acquired * (-now.state.error_in_gripper[:, 0] / 0.05).clip(0, 1)


@term
def gripper_tilt(now: Moment) -> Array:
    """Near the object, return 0 for a level gripper and about 1 at the gate's limit of 20 degrees."""
    return (
        ~now.grasp.acquired
        * now.guidance.nearness
        * np.minimum((1 - now.state.tool_frame[:, 2, 2]) / 0.06, 2)
    )


@term
def low_flight(now: Moment) -> Array:
    """Return 0 to 1 as the robot sinks through the last 10 cm above the table (4 cm near the object)."""
    margin_m = 0.1 - 0.06 * now.guidance.nearness
    return (1 - now.state.clearance / margin_m).clip(0, 1)


@term
def readiness(now: Moment) -> Array:
    """Return 1 while the gripper is aligned and steady, and has not yet acquired the object."""
    return now.grasp.gate.ready & now.guidance.approaching


@term
def dwell(now: Moment) -> Array:
    """Return 1 at each step that counts towards acquisition."""
    return (now.grasp.dwell > 0) & now.guidance.approaching


@term
def premature_closure(now: Moment) -> Array:
    """Return 1 while the fingers close although the gate's checks of position and attitude fail."""
    return now.grasp.closing & ~now.grasp.gate.aligned & ~now.grasp.committed


@term
def fumbling(now: Moment) -> Array:
    """Return 1 until fingers that closed on nothing are open again.

    Without this cost, the policy could stay safely at the waiting position.
    """
    return now.guidance.waiting


@term
def acquisition(now: Moment) -> Array:
    """Return 1 for an off-centre acquisition, and up to 2 for a centred one.

    Only the first acquisition counts, or the policy would gain by letting go.
    """
    first = now.grasp.just_acquired & (now.grasp.acquisitions == 1)
    return first * (1 + np.exp(-((now.state.distance / 0.006) ** 2)))


@term
def lift_position(now: Moment) -> Array:
    return now.grasp.acquired * np.tanh(now.guidance.distance / 0.1)


@term
def lift_velocity(now: Moment) -> Array:
    return now.grasp.acquired * _velocity_mismatch(now.guidance)


@term
def lift_height(now: Moment) -> Array:
    """Return 1 with the object at the target height, and 0.5 at 1 cm from it."""
    return now.grasp.acquired / (
        1 + ((now.guidance.object_rise - now.guidance.lift_target.object_m) / 0.01) ** 2
    )


@term
def loaded_tilt(now: Moment) -> Array:
    """Return the base's tilt in radians while the object is held."""
    return now.grasp.acquired * now.state.tilt


@term
def object_tilt(now: Moment) -> Array:
    """Return the held object's tilt in radians."""
    return now.grasp.acquired * tilt_of(now.state.object_frame)


@term
def loaded_drift(now: Moment) -> Array:
    """Return 0 to 1 as the held object's horizontal speed grows."""
    return now.grasp.acquired * np.tanh(norm(now.state.object_velocity[:, :2]) / 0.15)


@term
def loaded_offset(now: Moment) -> Array:
    """Return 0 to 1 as the held object moves sideways from where it was acquired: 0.76 at 10 cm."""
    return now.grasp.acquired * np.tanh(now.grasp.strayed(now.state) / 0.1)


@term
def loaded_turning(now: Moment) -> Array:
    """Return the squared yaw rate, up to 0.25, while the object is held. A turn swings it sideways."""
    return now.grasp.acquired * np.minimum(now.state.body_rate[:, 2] ** 2, 0.25)


@term
def release(now: Moment) -> Array:
    """Return 1 for a command to open while the object is held. The latch alone would ignore it."""
    return now.grasp.acquired & ~now.close_commanded & ~now.guidance.waypoint.release_due


@term
def under_way(now: Moment) -> Array:
    """Return 1 once the object is held or delivered.

    Without this term, a distant goal would make grasping a net loss.
    """
    return ~now.guidance.approaching


@term
def hold(now: Moment) -> Array:
    """Return 1 while the task's success criterion is met."""
    return now.criterion_met


@term
def visibility(now: Moment) -> Array:
    """Return the squared bearing of the object from the nose, in radians, up to 1."""
    ahead, left, _ = into(now.state.base_frame, now.state.object - now.state.base).T
    return ~now.grasp.acquired * np.minimum(np.arctan2(left, ahead) ** 2, 1)


@term
def wrong_side(now: Moment) -> Array:
    """Near a box, return the radians still to turn towards its narrow side."""
    return now.guidance.nearness * np.abs(now.guidance.turn)


@term
def action_change(now: Moment) -> Array:
    change = now.action_change[:, :GRIPPER]
    return dot(change, change)


@term
def body_rate(now: Moment) -> Array:
    return dot(now.state.body_rate, now.state.body_rate)


@term
def arm_posture(now: Moment) -> Array:
    offset = now.state.arm - now.robot.nominal_arm
    return dot(offset, offset)


@potential
def approach_progress(now: Moment) -> Array:
    """Return roughly minus the distance in metres, but bounded."""
    return now.guidance.approaching * -2 * np.tanh(now.guidance.distance / 2)


@potential
def alignment_progress(now: Moment) -> Array:
    """Return -1 to 0 over the last few centimetres of the approach."""
    return now.guidance.approaching * -np.tanh(now.guidance.distance / 0.05)


@potential
def closure_progress(now: Moment) -> Array:
    """Return 0.5 for a closure that passes the gate, and up to 1 as the fingers close on the object."""
    closed = ((now.robot.open_width_m - now.state.finger_gap) / 0.07).clip(0, 1)
    return np.maximum(~now.guidance.approaching, now.grasp.committed * (1 + closed) / 2)


@potential
def turn_progress(now: Moment) -> Array:
    return -np.abs(now.guidance.turn)


@potential
def lift_progress(now: Moment) -> Array:
    """Return 0 on the table, and 1 once both the object and the base have risen to the target height."""
    guidance = now.guidance
    return (np.minimum(guidance.object_rise, guidance.base_rise) / guidance.lift_target.object_m).clip(0, 1)
