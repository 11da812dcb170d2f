"""Wind: in each second, a push on the base for half a second, from a new side."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import EVERY_WORLD
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import World

_PERIOD_STEPS, _GUST_STEPS = 50, 25


class Gusts:
    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._strength_n, self._rng, self._calm = (
            parameters["gust_n"],
            rng,
            parameters.always_zero(["gust_n"]),
        )
        self._force = world.batch.bind("xfrc_applied")[:, world.robot.base_body, :2]

    def blow(self) -> None:
        if self._calm:
            return
        blowing = self._rng.spell(EVERY_WORLD, Stream.GUST_TIME, _GUST_STEPS, _PERIOD_STEPS)
        side = 2 * np.pi * self._rng.uniform(EVERY_WORLD, Stream.GUST_SIDE, 1, every=_PERIOD_STEPS)
        self._force[:] = (self._strength_n * blowing)[:, None] * np.hstack([np.cos(side), np.sin(side)])
