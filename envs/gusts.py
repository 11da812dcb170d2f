"""Wind: in each second, a push on the base for half a second, from a new side."""

import numpy as np

from .arrays import EVERY_WORLD
from .conditions import Parameters
from .randomness import Dice, Stream
from .world import World

_PERIOD_STEPS, _GUST_STEPS = 50, 25


class Gusts:
    def __init__(self, world: World, parameters: Parameters, dice: Dice) -> None:
        self._strength_n, self._dice, self._calm = (
            parameters["gust_n"],
            dice,
            parameters.always_zero(["gust_n"]),
        )
        self._force = world.batch.bind("xfrc_applied")[:, world.robot.base_body, :2]

    def blow(self) -> None:
        if self._calm:
            return
        blowing = self._dice.spell(EVERY_WORLD, Stream.GUST_TIME, _GUST_STEPS, _PERIOD_STEPS)
        side = 2 * np.pi * self._dice.uniform(EVERY_WORLD, Stream.GUST_SIDE, 1, every=_PERIOD_STEPS)
        self._force[:] = (self._strength_n * blowing)[:, None] * np.hstack([np.cos(side), np.sin(side)])
