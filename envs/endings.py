"""How and when an episode ends."""

import numpy as np

from .arrays import Array, norm
from .config import Rules
from .criteria import Criterion
from .grasp import Grasp
from .guidance import Guidance
from .randomness import Dice, Stream
from .scene import TABLE_HALF_SIZE_M, TABLE_HEIGHT_M
from .world import State

# In order of precedence, should several come true at one step.
ENDINGS = ("numerical", "crash", "table", "drop", "missed", "success", "timeout")
NUMERICAL, SUCCESS, TIMEOUT = (ENDINGS.index(name) for name in ("numerical", "success", "timeout"))
RUNNING = len(ENDINGS)

_TIPPED_RAD, _RANGE_M, _FALL_M = np.radians(45), 3.0, 0.02
_TABLE_CENTRE = np.array([0, 0, TABLE_HEIGHT_M / 2])
_TABLE_HALF = np.array([*TABLE_HALF_SIZE_M, TABLE_HEIGHT_M / 2])


class Endings:
    def __init__(self, dice: Dice, rules: Rules, criterion: Criterion) -> None:
        self._dice, self._rules, self._criterion = dice, rules, criterion
        count = len(dice.step)
        self.holding = np.zeros(count, bool)
        """Whether the criterion is met at this step."""
        self._held_for, self._since_success, self._run_on = np.zeros((3, count), int)
        self._supported_at = np.zeros(count)

    def reset(self, worlds: Array, state: State) -> None:
        self._held_for[worlds] = self._since_success[worlds] = self.holding[worlds] = 0
        self._supported_at[worlds] = state.object[worlds, 2]
        long_hold = self._dice.uniform(worlds, Stream.HOLD, 1)[:, 0] < self._rules.hold_share
        self._run_on[worlds] = long_hold * self._rules.hold_steps

    def judge(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        """Each world's index into ENDINGS, or RUNNING."""
        self.holding = self._criterion.met(state, grasp, guidance)
        self._held_for = (self._held_for + 1) * self.holding
        reached = grasp.gate.ready if self._rules.approach_only else self._held_for >= self._criterion.steps
        self._since_success += (self._since_success > 0) | reached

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
