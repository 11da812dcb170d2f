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
        self._quiet_altitude = parameters.always_zero(["altitude_noise_m"])
        self._altitude_zero = np.zeros((len(rng.step), 1))

    @property
    def velocity_bias(self) -> Array:
        return self._bias[:, :3]

    def reset(self, worlds: Array) -> None:
        noise = np.column_stack([self._parameters[name][worlds] for name in _IMU_NOISES]).repeat(3, axis=1)
        self._noise[worlds] = noise
        self._bias[worlds] = _BIAS_TO_NOISE * noise * self._rng.normal(worlds, Stream.BIAS, 9)
        signed = 2 * self._rng.uniform(worlds, Stream.ALTITUDE_ZERO, 1) - 1
        self._altitude_zero[worlds] = self._parameters["altitude_offset_m"][worlds, None] * signed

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

    def gyro_errors(self, samples: int) -> Array:
        """Return the bias and the noise of the gyro's samples in this step, as [samples, worlds, 3]."""
        noise = self._rng.normal(EVERY_WORLD, Stream.GYRO, 3 * samples).reshape(-1, samples, 3)
        return self._bias[:, 3:6] + self._noise[:, 3:6] * noise.transpose(1, 0, 2)

    def altitude(self, worlds: Worlds, state: State) -> Array:
        altitude = state.base[worlds, 2:] - self._altitude_zero[worlds]
        if self._quiet_altitude:
            return altitude
        std = self._parameters["altitude_noise_m"][worlds, None]
        return altitude + std * self._rng.normal(worlds, Stream.ALTITUDE, 1)
