"""`task=hold`, the criterion of the paper's Table IV: keep the object still, 15 cm up, for 2 s."""

import numpy as np

from aerograsp.envs.mdp.grasp import Grasp
from aerograsp.envs.mdp.guidance import Guidance, LiftTarget
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.utils.arrays import Array, norm
from aerograsp.envs.utils.rng import EpisodeRng
from aerograsp.envs.world import State, World

from .lift import RISE_M, Lift

_HEIGHT_TOLERANCE_M, _SPEED_M_S, _TILT_RAD = 0.015, 0.05, np.radians(15)
# Table IV also counts the trials in which the object was merely lifted.
_LIFTED_M, _LIFTED_STEPS = 0.10, 25


class Hold(Lift):
    name = "hold"
    time_limit_steps = 600
    success_steps = 100
    lift_target = LiftTarget(object_m=RISE_M, base_m=RISE_M)

    def __init__(self, world: World, objects: Objects, rng: EpisodeRng) -> None:
        super().__init__(world, objects, rng)
        self._steps_aloft, self._lifted = np.zeros((2, world.batch.nsim), int)
        self.episode_columns["lifted"] = self._lifted

    def reset(self, worlds: Array, table_height: Array) -> None:
        self._steps_aloft[worlds] = self._lifted[worlds] = 0

    def meets_criterion(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        self._steps_aloft = (self._steps_aloft + 1) * (guidance.object_rise >= _LIFTED_M)
        self._lifted |= self._steps_aloft >= _LIFTED_STEPS
        return (
            (np.abs(guidance.object_rise - RISE_M) <= _HEIGHT_TOLERANCE_M)
            & (norm(state.object_velocity) < _SPEED_M_S)
            & (state.tilt <= _TILT_RAD)
        )
