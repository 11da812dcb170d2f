"""PX4's multicopter rate law, with its normalised control allocation. It runs at every physics step.

The law and the order in which the allocation gives way follow PX4's documentation, with airmode off.
"""

import math
from typing import NamedTuple

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.robot.rate_controller import RateController
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import Array

MAX_TIMESTEP_S = 0.005
_INTEGRAL_FADES_BY_RAD_S = math.radians(400)
_YAW_HEADROOM = 0.15
_LEAST_AUTHORITY = 0.2  # A rotor with less effect on an axis is not desaturated through that axis.


class _Loops(NamedTuple):
    """The gains and the state of each world's loop."""

    active: Array
    gains: Array
    integral: Array
    last_rate: Array
    acceleration: Array
    unallocated: Array
    """The torque that the rotors could not give at the last step."""


def normalised_allocation(mixer: Array) -> tuple[Array, Array]:
    """Return PX4's allocation matrix, and the factors by which its four inputs exceed the mixer's."""
    tilting = mixer[:, 1:3]
    rotors_in_use = (np.abs(tilting) > 1e-3 * np.abs(tilting).max()).sum(axis=0)
    tilt = np.sqrt((tilting**2).sum(axis=0) / (rotors_in_use / 2)).max()
    factors = np.array([np.abs(mixer[:, 0]).mean(), tilt, tilt, mixer[:, 3].max()])
    return mixer / factors, factors


class Px4Loop:
    """It flies the episodes whose condition asks for it, or all of them if it is the robot's own law."""

    def __init__(
        self, controller: RateController, robot: Robot, parameters: EpisodeParameters, timestep_s: float
    ) -> None:
        self._controller, self._parameters, self._timestep_s = controller, parameters, timestep_s
        self._gains, self._limits = controller.gains(), controller.integrator_limits()
        self._smoothing = 1 - math.exp(-2 * math.pi * controller.IMU_DGYRO_CUTOFF * timestep_s)
        self._allocation, self._factors = normalised_allocation(robot.throttle_mixer)
        self._effectiveness = np.linalg.pinv(self._allocation)
        count = len(parameters["px4_rate_loop"])
        self._loops = _Loops(np.zeros(count, bool), np.zeros((count, 3, 3)), *np.zeros((4, count, 3)))

    def reset(self, worlds: Array, torque: Array) -> None:
        loops, parameters = self._loops, self._parameters
        loops.active[worlds] = (parameters["px4_rate_loop"][worlds] > 0) | (self._controller.law == "px4")
        loops.gains[worlds] = self._gains * parameters["rate_gain_factor"][worlds, None, None]
        loops.gains[worlds, 1] *= parameters["integral_gain_factor"][worlds, None]
        loops.integral[worlds] = (torque * self._factors[1:]).clip(-self._limits, self._limits)
        loops.last_rate[worlds] = loops.acceleration[worlds] = loops.unallocated[worlds] = 0

    def set_throttles(self, throttles: Array, thrust_n: Array, rate_setpoint: Array, gyro: Array) -> None:
        """Take one step, and write the throttles of the worlds that this loop flies."""
        torque = _rate_law(self._loops, rate_setpoint, gyro, self._limits, self._smoothing, self._timestep_s)
        thrust = thrust_n * self._factors[0]
        _allocate_all(self._loops, self._allocation, self._effectiveness, thrust, torque, throttles)


@kernel()
def _rate_law(
    loops: _Loops, setpoint: Array, gyro: Array, limits: Array, smoothing: float, timestep_s: float
) -> Array:
    torque = np.zeros(gyro.shape)
    for world in np.flatnonzero(loops.active):
        for axis in range(3):
            rate, (p, i, d) = gyro[world, axis], loops.gains[world, :, axis]
            change = (rate - loops.last_rate[world, axis]) / timestep_s
            loops.acceleration[world, axis] += smoothing * (change - loops.acceleration[world, axis])
            loops.last_rate[world, axis], error = rate, setpoint[world, axis] - rate
            integral = loops.integral[world, axis]
            torque[world, axis] = p * error + integral - d * loops.acceleration[world, axis]
            if error * loops.unallocated[world, axis] <= 0:  # The integrator does not wind into saturation.
                integral += max(1 - (error / _INTEGRAL_FADES_BY_RAD_S) ** 2, 0.0) * i * error * timestep_s
                loops.integral[world, axis] = min(max(integral, -limits[axis]), limits[axis])
    return torque


@kernel()
def _allocate_all(
    loops: _Loops, allocation: Array, effectiveness: Array, thrust: Array, torque: Array, throttles: Array
) -> None:
    for world in np.flatnonzero(loops.active):
        allocate(allocation, min(max(thrust[world], 0.0), 1.0), torque[world], throttles[world])
        for axis in range(3):
            missing = torque[world, axis]
            for rotor in range(len(allocation)):
                missing -= effectiveness[1 + axis, rotor] * throttles[world, rotor]
            loops.unallocated[world, axis] = missing if abs(missing) > 1e-6 else 0.0


@kernel()
def allocate(allocation: Array, thrust: float, torque: Array, throttles: Array) -> None:
    """Write throttles from 0 to 1. Thrust gives way first, then roll and pitch. Yaw gets what is left."""
    for rotor, row in enumerate(allocation):
        throttles[rotor] = row[0] * thrust + row[1] * torque[0] + row[2] * torque[1]
    for column in range(3):
        _desaturate(throttles, allocation, column, 1.0)
    for rotor, row in enumerate(allocation):
        throttles[rotor] += row[3] * torque[2]
    _desaturate(throttles, allocation, 3, 1 + _YAW_HEADROOM)
    _desaturate(throttles, allocation, 0, 1.0)
    for rotor in range(len(allocation)):
        throttles[rotor] = min(max(throttles[rotor], 0.0), 1.0)


@kernel()
def _desaturate(throttles: Array, allocation: Array, column: int, highest: float) -> None:
    """Move the throttles along one column, into their range or evenly beyond both of its ends."""
    for share in (1.0, 0.5):
        least = most = 0.0
        for rotor, throttle in enumerate(throttles):
            if abs(allocation[rotor, column]) >= _LEAST_AUTHORITY:
                needed = (min(max(throttle, 0.0), highest) - throttle) / allocation[rotor, column]
                least, most = min(least, needed), max(most, needed)
        step = least + most
        if step == 0 or (column == 0 and share == 1 and step > 0):  # Thrust is never raised.
            return
        for rotor in range(len(throttles)):
            throttles[rotor] += share * step * allocation[rotor, column]
