"""The air pushes the base: in gusts for half of every second, and by the rotors' drag."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, dot
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

_PERIOD_STEPS, _GUST_STEPS = 50, 25


class Air:
    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._parameters, self._rng, self._mass_kg = parameters, rng, world.robot.mass_kg
        self._still = parameters.always_zero(["gust_n", "rotor_drag_per_s"])
        self._force = world.batch.bind("xfrc_applied")[:, world.robot.base_body, :3]

    def apply(self, state: State) -> None:
        if not self._still:
            self._force[:] = self._drag(state)
            self._force[:, :2] += self._gust()

    def _gust(self) -> Array:
        active = self._rng.in_burst(EVERY_WORLD, Stream.GUST_TIME, _GUST_STEPS, _PERIOD_STEPS)
        angle = 2 * np.pi * self._rng.uniform(EVERY_WORLD, Stream.GUST_SIDE, 1, every=_PERIOD_STEPS)
        return (self._parameters["gust_n"] * active)[:, None] * np.hstack([np.cos(angle), np.sin(angle)])

    def _drag(self, state: State) -> Array:
        up, velocity = state.base_frame[:, :, 2].copy(), state.base_velocity
        in_rotor_plane = velocity - dot(velocity, up)[:, None] * up
        return -self._mass_kg * self._parameters["rotor_drag_per_s"][:, None] * in_rotor_plane
