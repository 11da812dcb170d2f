"""`task=long_hold`: complete a lift, then keep the object aloft for 10 s without letting it slip."""

import numpy as np

from aerograsp.envs.mdp.grasp import Grasp
from aerograsp.envs.mdp.guidance import Guidance
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng
from aerograsp.envs.world import State, World

from .lift import Lift

_ALOFT_M, _SLIP_M = 0.10, 0.005


class LongHold(Lift):
    name = "long_hold"
    time_limit_steps = 900
    success_steps = 500

    def __init__(self, world: World, objects: Objects, rng: EpisodeRng) -> None:
        super().__init__(world, objects, rng)
        self._lift_steps = np.zeros(world.batch.nsim, int)

    def reset(self, worlds: Array, table_height: Array) -> None:
        self._lift_steps[worlds] = 0

    def meets_criterion(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        has_lifted = self._lift_steps >= Lift.success_steps
        self._lift_steps = (self._lift_steps + 1) * (
            has_lifted | super().meets_criterion(state, grasp, guidance)
        )
        return has_lifted & (guidance.object_rise >= _ALOFT_M) & (grasp.slip < _SLIP_M)
