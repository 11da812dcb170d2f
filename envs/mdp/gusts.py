"""Gusts push the base for half of every second, each from a new direction."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import EVERY_WORLD
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import World

_PERIOD_STEPS, _GUST_STEPS = 50, 25


class Gusts:
    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._strength_n, self._rng = parameters["gust_n"], rng
        self._disabled = parameters.always_zero(["gust_n"])
        self._force = world.batch.bind("xfrc_applied")[:, world.robot.base_body, :2]

    def apply(self) -> None:
        if self._disabled:
            return
        active = self._rng.in_burst(EVERY_WORLD, Stream.GUST_TIME, _GUST_STEPS, _PERIOD_STEPS)
        angle = 2 * np.pi * self._rng.uniform(EVERY_WORLD, Stream.GUST_SIDE, 1, every=_PERIOD_STEPS)
        self._force[:] = (self._strength_n * active)[:, None] * np.hstack([np.cos(angle), np.sin(angle)])
