"""The built-in rate loop is a PI controller at the policy's rate, tuned from the robot's inertia."""

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S

_BANDWIDTH_RAD_S = np.array([35.0, 35.0, 15.0])
_INTEGRAL_CORNER_RAD_S = np.array([12.0, 12.0, 4.0])


class BuiltInLoop:
    def __init__(self, robot: Robot, worlds: int) -> None:
        self._mixer = robot.throttle_mixer
        self._proportional = robot.inertia * _BANDWIDTH_RAD_S
        self._integral_step = self._proportional * _INTEGRAL_CORNER_RAD_S * CONTROL_PERIOD_S
        self._torque_limit = 0.5 / np.abs(self._mixer[:, 1:]).max(axis=0)
        self._integral = np.zeros((worlds, 3))

    def reset(self, worlds: Array, torque: Array) -> None:
        self._integral[worlds] = torque

    def throttles(self, thrust_n: Array, rate_error: Array) -> Array:
        integral = self._integral + self._integral_step * rate_error
        self._integral = integral.clip(-self._torque_limit, self._torque_limit)
        return mix_throttles(self._mixer, thrust_n, self._proportional * rate_error + self._integral)


@kernel()
def mix_throttles(mixer: Array, collective: Array, torque: Array) -> Array:
    """Return throttles from 0 to 1.

    Thrust, roll and pitch keep the robot aloft, so yaw gets only the headroom that they leave.
    """
    throttles = np.empty((len(collective), len(mixer)))
    for world in range(len(collective)):
        yaw_share = 1.0
        for rotor in range(len(mixer)):
            row = mixer[rotor]
            level = row[0] * collective[world] + row[1] * torque[world, 0] + row[2] * torque[world, 1]
            level = min(max(level, 0.0), 1.0)
            yaw = row[3] * torque[world, 2]
            headroom = 1.0 - level if yaw > 0 else level
            if abs(yaw) > headroom:
                yaw_share = min(yaw_share, headroom / abs(yaw))
            throttles[world, rotor] = level
        for rotor in range(len(mixer)):
            throttles[world, rotor] += yaw_share * mixer[rotor, 3] * torque[world, 2]
    return throttles
