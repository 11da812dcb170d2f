"""First grasps that are made to fail, so that a policy can learn to try again and be tested for it."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

from .actions import GRIPPER
from .grasp import PAD_TWIST_M, Grasp

_SHORT_OF_IT_M = (0.18, 0.28)  # any nearer, and it would arrive while the fingers were on their way
_SHUT_STEPS = 28  # long enough for the fingers to meet
_SLIPPERY = 0.001


class ForcedFailures:
    """It also sets each episode's friction, since a slip changes that."""

    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._parameters, self._rng = parameters, rng
        self._none = parameters.always_zero(["forced_misses", "forced_slips"])
        # The object's geoms are the last.
        self._friction = world.batch.expand("geom_friction")[:, world.object_geoms[0] :, :2]
        count = len(rng.step)
        self._shut_within_m, self._shut_for = np.zeros(count), np.zeros(count, int)
        self._to_slip = np.zeros(count, bool)

    def reset(self, worlds: Array, initial: InitialState) -> None:
        self._set_friction(worlds, self._parameters["friction"][worlds])
        if self._none:
            return
        miss, where, slip = self._rng.uniform(worlds, Stream.FORCED_FAILURE, 3).T
        empty = ~initial.holding
        misses = empty & (miss < self._parameters["forced_misses"][worlds])
        self._shut_within_m[worlds] = misses * np.interp(where, (0, 1), _SHORT_OF_IT_M)
        self._shut_for[worlds] = 0
        self._to_slip[worlds] = empty & (slip < self._parameters["forced_slips"][worlds])

    def apply(self, action: Array, state: State, grasp: Grasp) -> None:
        """A forced closure takes the place of the policy's command, which then observes it as its own."""
        if self._none:
            return
        due = state.distance < self._shut_within_m
        self._shut_within_m[due], self._shut_for[due] = 0, _SHUT_STEPS
        action[self._shut_for > 0, GRIPPER] = -1
        self._shut_for -= self._shut_for > 0

        taken = self._to_slip & grasp.just_acquired
        lost = self._to_slip & (grasp.acquisitions > 0) & ~grasp.acquired
        self._set_friction(np.flatnonzero(taken), np.full(taken.sum(), _SLIPPERY))
        self._set_friction(np.flatnonzero(lost), self._parameters["friction"][lost])
        self._to_slip &= ~lost

    def _set_friction(self, worlds: Array, friction: Array) -> None:
        self._friction[worlds] = friction[:, None, None] * [1, PAD_TWIST_M]
