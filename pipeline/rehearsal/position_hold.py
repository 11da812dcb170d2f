"""The stand-in's hold mode. It flies the aircraft only before and after the policy's attempt."""

import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import State

_GRAVITY_M_S2, _MAX_ACCELERATION_M_S2 = 9.81, 3.0
_POSITION_GAIN, _VELOCITY_GAIN, _INTEGRAL_GAIN, _TILT_GAIN, _HEADING_GAIN = 3.0, 3.0, 2.0, 6.0, 2.0


class PositionHold:
    def __init__(self, state: State, hover_throttle: float) -> None:
        self._position, self._heading = state.base[0].copy(), state.base_frame[0, :, 0] * [1, 1, 0]
        self._hover_throttle, self._integral = hover_throttle, np.zeros(3)

    def command(self, state: State) -> tuple[float, Array]:
        """Return the throttle and the body rates."""
        error, frame = self._position - state.base[0], state.base_frame[0]
        self._integral += _INTEGRAL_GAIN * CONTROL_PERIOD_S * error
        wanted = _POSITION_GAIN * error - _VELOCITY_GAIN * state.base_velocity[0] + self._integral
        force = (
            wanted.clip(-_MAX_ACCELERATION_M_S2, _MAX_ACCELERATION_M_S2) / _GRAVITY_M_S2 + [0, 0, 1]
        ) @ frame
        rates = [-_TILT_GAIN * force[1], _TILT_GAIN * force[0], _HEADING_GAIN * self._heading @ frame[:, 1]]
        return self._hover_throttle * force[2], np.array(rates)
