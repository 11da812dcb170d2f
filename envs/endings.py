"""How and when an episode ends."""

import numpy as np

from .arrays import Array, norm
from .config import Rules
from .grasp import Grasp
from .guidance import Guidance
from .randomness import Dice, Stream
from .scene import TABLE_HALF_SIZE_M, TABLE_HEIGHT_M
from .world import State

# In order of precedence, should several come true at one step.
ENDINGS = ("numerical", "crash", "table", "drop", "missed", "success", "timeout")
NUMERICAL, SUCCESS, TIMEOUT = (ENDINGS.index(name) for name in ("numerical", "success", "timeout"))
RUNNING = len(ENDINGS)

_RISE_M, _DRIFT_M, _SPEED_M_S, _HOLD_TILT_RAD, _HOLD_STEPS = 0.15, 0.10, 0.15, np.radians(8), 10
_TIPPED_RAD, _RANGE_M, _FALL_M = np.radians(45), 3.0, 0.02
_TABLE_CENTRE = np.array([0, 0, TABLE_HEIGHT_M / 2])
_TABLE_HALF = np.array([*TABLE_HALF_SIZE_M, TABLE_HEIGHT_M / 2])


def _slow(velocity: Array) -> Array:
    return (norm(velocity[:, :2]) <= _SPEED_M_S) & (np.abs(velocity[:, 2]) <= _SPEED_M_S)


class Endings:
    def __init__(self, dice: Dice, rules: Rules) -> None:
        self._dice, self._rules = dice, rules
        count = len(dice.step)
        self.holding = np.zeros(count, bool)
        """Whether the lift-and-hold endpoint is met at this step."""
        self._held_for, self._since_success, self._run_on = np.zeros((3, count), int)
        self._supported_at = np.zeros(count)

    def reset(self, worlds: Array, state: State) -> None:
        self._held_for[worlds] = self._since_success[worlds] = self.holding[worlds] = 0
        self._supported_at[worlds] = state.object[worlds, 2]
        long_hold = self._dice.uniform(worlds, Stream.HOLD, 1)[:, 0] < self._rules.hold_share
        self._run_on[worlds] = long_hold * self._rules.hold_steps

    def judge(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        """Each world's index into ENDINGS, or RUNNING."""
        self.holding = (
            (np.minimum(guidance.object_rise, guidance.base_rise) >= _RISE_M)
            & (state.tilt <= _HOLD_TILT_RAD)
            & (norm((state.object - grasp.object_anchor)[:, :2]) <= _DRIFT_M)
            & _slow(state.base_velocity)
            & _slow(state.object_velocity)
        )
        self._held_for = (self._held_for + 1) * self.holding
        self._since_success += (self._since_success > 0) | (self._held_for >= _HOLD_STEPS)

        height = state.object[:, 2]
        self._supported_at = np.where(grasp.acquired, height, self._supported_at)
        from_table = norm(np.maximum(np.abs(state.base - _TABLE_CENTRE) - _TABLE_HALF, 0))
        return np.array(
            [
                state.diverged,
                (state.tilt > _TIPPED_RAD) | state.touched_floor | (from_table > _RANGE_M),
                state.touched_table,
                (state.object_frame[:, 2, 2] < np.cos(_TIPPED_RAD)) | (height < self._supported_at - _FALL_M),
                grasp.missed,
                self._since_success > self._run_on,
                (self._dice.step >= self._rules.time_limit_steps) & (self._since_success == 0),
                np.ones(len(height), bool),
            ]
        ).argmax(axis=0)
