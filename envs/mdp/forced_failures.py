"""Forced failures of the first grasp, which train and test a policy's ability to try again."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

from .actions import GRIPPER
from .grasp import PAD_TWIST_M, Grasp

_MISS_DISTANCE_M = (0.18, 0.28)  # any nearer, and the gripper would arrive while still closing
_CLOSE_STEPS = 28  # long enough for the fingers to meet
_SLIP_FRICTION = 0.001


class ForcedFailures:
    """This class also sets each episode's friction, since a forced slip changes it."""

    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._parameters, self._rng = parameters, rng
        self._disabled = parameters.always_zero(["forced_misses", "forced_slips"])
        # The object's geoms are the last in the model.
        self._friction = world.batch.expand("geom_friction")[:, world.object_geoms[0] :, :2]
        count = len(rng.step)
        self._close_within_m, self._close_steps_left = np.zeros(count), np.zeros(count, int)
        self._slip_pending = np.zeros(count, bool)

    def reset(self, worlds: Array, initial: InitialState) -> None:
        self._set_friction(worlds, self._parameters["friction"][worlds])
        if self._disabled:
            return
        miss, where, slip = self._rng.uniform(worlds, Stream.FORCED_FAILURE, 3).T
        empty = ~initial.holding
        misses = empty & (miss < self._parameters["forced_misses"][worlds])
        self._close_within_m[worlds] = misses * np.interp(where, (0, 1), _MISS_DISTANCE_M)
        self._close_steps_left[worlds] = 0
        self._slip_pending[worlds] = empty & (slip < self._parameters["forced_slips"][worlds])

    def apply(self, action: Array, state: State, grasp: Grasp) -> None:
        """Force misses and slips.

        A forced closure overwrites `action`, so the policy observes it as its own.
        """
        if self._disabled:
            return
        due = state.distance < self._close_within_m
        self._close_within_m[due], self._close_steps_left[due] = 0, _CLOSE_STEPS
        action[self._close_steps_left > 0, GRIPPER] = -1
        self._close_steps_left -= self._close_steps_left > 0

        acquired_now = self._slip_pending & grasp.just_acquired
        lost = self._slip_pending & (grasp.acquisitions > 0) & ~grasp.acquired
        self._set_friction(np.flatnonzero(acquired_now), np.full(acquired_now.sum(), _SLIP_FRICTION))
        self._set_friction(np.flatnonzero(lost), self._parameters["friction"][lost])
        self._slip_pending &= ~lost

    def _set_friction(self, worlds: Array, friction: Array) -> None:
        self._friction[worlds] = friction[:, None, None] * [1, PAD_TWIST_M]
