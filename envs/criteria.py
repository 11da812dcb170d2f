"""What counts as success: the paper's main endpoint, and the longer one of its Table IV."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, norm
from .grasp import Grasp
from .guidance import Aim, Guidance
from .world import State

_RISE_M = 0.15


@dataclass(frozen=True)
class Criterion:
    met: Callable[[State, Grasp, Guidance], Array]
    steps: int
    """In a row."""
    time_limit_steps: int
    aim: Aim


def _slow(velocity: Array) -> Array:
    return (norm(velocity[:, :2]) <= 0.15) & (np.abs(velocity[:, 2]) <= 0.15)


def _lifted(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    return (
        (np.minimum(guidance.object_rise, guidance.base_rise) >= _RISE_M)
        & (state.tilt <= np.radians(8))
        & (norm((state.object - grasp.object_anchor)[:, :2]) <= 0.10)
        & _slow(state.base_velocity)
        & _slow(state.object_velocity)
    )


def _held_still(state: State, grasp: Grasp, guidance: Guidance) -> Array:
    return (
        (np.abs(guidance.object_rise - _RISE_M) <= 0.015)
        & (norm(state.object_velocity) < 0.05)
        & (state.tilt <= np.radians(15))
    )


CRITERIA = {
    # Both must rise 15 cm. The base aims higher, and the object stays low enough for `hold` too.
    "lift": Criterion(_lifted, 10, 400, Aim(object_m=0.1575, base_m=0.175)),
    "hold": Criterion(_held_still, 100, 600, Aim(object_m=_RISE_M, base_m=_RISE_M)),
}
