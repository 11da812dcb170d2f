"""What counts as success: the paper's main endpoint, the longer one of its Table IV, and two of our own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, norm
from .gate import at_rest
from .grasp import Grasp
from .guidance import Aim, Guidance
from .world import State

_RISE_M, _ALOFT_M, _SLIP_M, _BACKED_OFF_M = 0.15, 0.10, 0.005, 0.15


@dataclass(frozen=True)
class Criterion:
    met: Callable[[State, Grasp, Guidance], Array]
    steps: int
    """In a row."""
    time_limit_steps: int
    aim: Aim
    after: "Criterion | None" = None
    """Its steps count only once this one has been met."""
    carry: bool = False
    """Whether the world has a second table and a goal."""


def _slow(velocity: Array) -> Array:
    return (norm(velocity[:, :2]) <= 0.15) & (np.abs(velocity[:, 2]) <= 0.15)


def _lifted(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    return (
        (np.minimum(guidance.object_rise, guidance.base_rise) >= _RISE_M)
        & (state.tilt <= np.radians(8))
        & (grasp.strayed(state) <= 0.10)
        & _slow(state.base_velocity)
        & _slow(state.object_velocity)
    )


def _held_still(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    return (
        (np.abs(guidance.object_rise - _RISE_M) <= 0.015)
        & (norm(state.object_velocity) < 0.05)
        & (state.tilt <= np.radians(15))
    )


def _kept_aloft(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    return (guidance.object_rise >= _ALOFT_M) & (grasp.slip < _SLIP_M)


def _delivered(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    assert guidance.leg
    return guidance.leg.set_down & (state.distance >= _BACKED_OFF_M) & at_rest(state) & ~grasp.acquired


# Both must rise 15 cm. The base aims higher, and the object stays low enough for `hold` too.
_LIFT = Criterion(_lifted, 10, 400, Aim(object_m=0.1575, base_m=0.175))
CRITERIA = {
    "lift": _LIFT,
    "hold": Criterion(_held_still, 100, 600, Aim(object_m=_RISE_M, base_m=_RISE_M)),
    "long_hold": Criterion(_kept_aloft, 500, 900, _LIFT.aim, after=_LIFT),
    "carry": Criterion(_delivered, 10, 1000, _LIFT.aim, carry=True),
}
