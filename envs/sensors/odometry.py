"""Dead reckoning of how far the base has moved since the gripper was told to close.

It uses only what the autopilot measures, and no zero of the altitude. The exported runtime does the same.
"""

import numpy as np

from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, dot
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import State

from .state_estimator import StateEstimator

_ALTITUDE_SMOOTHING = 0.3


class Odometry:
    def __init__(self, estimator: StateEstimator, worlds: int) -> None:
        self._estimator = estimator
        self._travel, self._closing_altitude = np.zeros((worlds, 3)), np.zeros(worlds)
        self.displacement = np.zeros((worlds, 3))
        """The level distance forwards and leftwards, and the rise. It is 0 under a command to open."""

    def reset(self, worlds: Array, state: State, lifted_m: Array) -> None:
        self._travel[worlds] = 0
        self._closing_altitude[worlds] = self._estimator.altitude(worlds, state)[:, 0] - lifted_m
        self.displacement[worlds] = np.outer(lifted_m, [0, 0, 1])

    def update(self, state: State, close: Array) -> None:
        velocity, rate, gravity = np.split(self._estimator.motion(EVERY_WORLD, state), 3, axis=1)
        travel = self._travel + CONTROL_PERIOD_S * (velocity - np.cross(rate, self._travel))
        self._travel = close[:, None] * (travel - gravity * dot(gravity.copy(), travel)[:, None])
        rise = self._estimator.altitude(EVERY_WORLD, state)[:, 0] - self._closing_altitude
        self._closing_altitude += ~close * _ALTITUDE_SMOOTHING * rise
        self.displacement = np.column_stack([self._travel[:, :2], close * rise])
