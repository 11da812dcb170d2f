"""The autopilot's estimate of velocity, body rate, gravity and altitude, with its noise and bias."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, Worlds, into
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State

_IMU_NOISES = ("velocity_noise_m_s", "rate_noise_rad_s", "gravity_noise")
_BIAS_TO_NOISE = 0.5


class StateEstimator:
    def __init__(self, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._parameters, self._rng = parameters, rng
        self._noise, self._bias = np.zeros((2, len(rng.step), 9))
        self._drifts = not parameters.always_zero(["velocity_drift_m_s"])
        self._true_altitude = parameters.always_zero(["altitude_noise_m"])

    @property
    def velocity_bias(self) -> Array:
        return self._bias[:, :3]

    def reset(self, worlds: Array) -> None:
        noise = np.column_stack([self._parameters[name][worlds] for name in _IMU_NOISES]).repeat(3, axis=1)
        self._noise[worlds] = noise
        self._bias[worlds] = _BIAS_TO_NOISE * noise * self._rng.normal(worlds, Stream.BIAS, 9)

    def drift(self) -> None:
        """Take one step of the random walk of the velocity's bias."""
        if self._drifts:
            std = self._parameters["velocity_drift_m_s"][:, None] * CONTROL_PERIOD_S**0.5
            self._bias[:, :3] += std * self._rng.normal(EVERY_WORLD, Stream.DRIFT, 3)

    def motion(self, worlds: Worlds, state: State) -> Array:
        """Return the velocity, the body rate and gravity in the body frame, side by side."""
        frame = state.base_frame[worlds]
        true = np.hstack([into(frame, state.base_velocity[worlds]), state.body_rate[worlds], -frame[:, 2]])
        return true + (self._bias[worlds] + self._noise[worlds] * self._rng.normal(worlds, Stream.IMU, 9))

    def altitude(self, worlds: Worlds, state: State) -> Array:
        if self._true_altitude:
            return state.base[worlds, 2:]
        std = self._parameters["altitude_noise_m"][worlds, None]
        return state.base[worlds, 2:] + std * self._rng.normal(worlds, Stream.ALTITUDE, 1)
