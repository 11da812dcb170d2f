"""How and when an episode ends."""

import numpy as np

from .arrays import Array
from .config import Rules
from .criteria import Criterion
from .grasp import Grasp
from .guidance import Guidance
from .objects import Objects
from .randomness import Dice, Stream
from .world import State

# In order of precedence, should several come true at one step.
ENDINGS = ("numerical", "crash", "table", "drop", "missed", "success", "timeout")
SUCCESS, TIMEOUT = ENDINGS.index("success"), ENDINGS.index("timeout")
RUNNING = len(ENDINGS)

_TIPPED_RAD, _RANGE_M, _FALL_M = np.radians(45), 3.0, 0.02


class Endings:
    def __init__(self, dice: Dice, objects: Objects, rules: Rules, criterion: Criterion) -> None:
        self._dice, self._objects, self._rules, self._criterion = dice, objects, rules, criterion
        self._time_limit = rules.time_limit_steps or criterion.time_limit_steps
        count = len(dice.step)
        self.holding = np.zeros(count, bool)
        """Whether the criterion is met at this step."""
        self._first_for, self._held_for, self._since_success, self._run_on = np.zeros((4, count), int)
        self._supported_at = np.zeros(count)

    def reset(self, worlds: Array, state: State) -> None:
        self._first_for[worlds] = self._held_for[worlds] = self._since_success[worlds] = self.holding[
            worlds
        ] = 0
        self._supported_at[worlds] = state.object[worlds, 2]
        long_hold = self._dice.uniform(worlds, Stream.HOLD, 1)[:, 0] < self._rules.hold_share
        self._run_on[worlds] = long_hold * self._rules.hold_steps

    def judge(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        """Each world's index into ENDINGS, or RUNNING."""
        self.holding = self._criterion.met(state, grasp, guidance)
        if first := self._criterion.after:
            passed = self._first_for >= first.steps
            self._first_for = (self._first_for + 1) * (passed | first.met(state, grasp, guidance))
            self.holding &= passed
        self._held_for = (self._held_for + 1) * self.holding
        reached = grasp.gate.ready if self._rules.approach_only else self._held_for >= self._criterion.steps
        self._since_success += (self._since_success > 0) | reached

        height = state.object[:, 2]
        self._supported_at = np.where(grasp.acquired, height, self._supported_at)
        tipped = (state.object_frame[:, 2, 2] < np.cos(_TIPPED_RAD)) & ~self._objects.ball
        return np.array(
            [
                state.diverged,
                (state.tilt > _TIPPED_RAD) | state.touched_floor | (state.from_table > _RANGE_M),
                state.touched_table,
                tipped | (height < self._supported_at - _FALL_M),
                grasp.missed,
                self._since_success > self._run_on,
                (self._dice.step >= self._time_limit) & (self._since_success == 0),
                np.ones(len(height), bool),
            ]
        ).argmax(axis=0)
