"""How and when an episode ends."""

import numpy as np

from aerograsp.envs.config import Rules
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.plugins import PluginError
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State

from .grasp import Grasp
from .guidance import Guidance
from .resets import WIDE
from .task import Task
from .wide_starts import EXTRA_STEPS

# If several terminations come true at one step, the first in this list is recorded.
TERMINATIONS = ("numerical", "crash", "table", "drop", "missed", "success", "timeout")
SUCCESS, TIMEOUT = TERMINATIONS.index("success"), TERMINATIONS.index("timeout")
RUNNING = len(TERMINATIONS)

_TIPPED_RAD, _RANGE_M, _FALL_M = np.radians(45), 3.0, 0.02


class Terminations:
    def __init__(self, rng: EpisodeRng, objects: Objects, rules: Rules, task: Task) -> None:
        self._rng, self._objects, self._rules, self._task = rng, objects, rules, task
        # A task's own failures have the indices -1, -2 and so on, so every failure's is below SUCCESS.
        self.names = (*TERMINATIONS, *reversed(task.own_failures))
        count = len(rng.step)
        self.criterion_met = np.zeros(count, bool)
        self._steps_met, self._since_success, self._steps_past_success, self._time_limit = np.zeros(
            (4, count), int
        )
        self._supported_at = np.zeros(count)

    def reset(self, worlds: Array, initial: InitialState, state: State) -> None:
        usual_limit = self._rules.time_limit_steps or self._task.time_limit_steps
        self._time_limit[worlds] = usual_limit + EXTRA_STEPS * (initial.kind == WIDE)
        self._steps_met[worlds] = self._since_success[worlds] = self.criterion_met[worlds] = 0
        self._supported_at[worlds] = state.object[worlds, 2]
        continues = self._rng.uniform(worlds, Stream.HOLD, 1)[:, 0] < self._rules.hold_share
        self._steps_past_success[worlds] = continues * self._rules.hold_steps

    def compute(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        """Return each world's index into `names`, or RUNNING."""
        self.criterion_met = self._task.meets_criterion(state, grasp, guidance)
        self._steps_met = (self._steps_met + 1) * self.criterion_met
        reached = (
            grasp.gate.ready if self._rules.approach_only else self._steps_met >= self._task.success_steps
        )
        self._since_success += (self._since_success > 0) | reached
        height = state.object[:, 2]
        self._supported_at = np.where(grasp.acquired, height, self._supported_at)
        tipped = (state.object_frame[:, 2, 2] < np.cos(_TIPPED_RAD)) & ~self._objects.ball
        ended = np.array(
            [
                state.diverged,
                (state.tilt > _TIPPED_RAD) | state.touched_floor | (state.from_table > _RANGE_M),
                state.touched_table,
                tipped | (height < self._supported_at - _FALL_M),
                grasp.missed,
                self._since_success > self._steps_past_success,
                (self._rng.step >= self._time_limit) & (self._since_success == 0),
                np.ones(len(height), bool),
            ]
        )
        termination = ended.argmax(axis=0)
        for name, failed in self._task.failures(state, grasp).items():
            if name in TERMINATIONS:
                termination[failed & (termination > TERMINATIONS.index(name))] = TERMINATIONS.index(name)
            elif name in self.names:
                termination[failed & (termination >= SUCCESS)] = self.names.index(name) - len(self.names)
            else:
                raise PluginError(
                    f"the task {self._task.name} gave the failure {name!r}, which its own_failures lacks"
                )
        return termination
