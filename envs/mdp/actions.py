"""The path from an action to actuator controls: delay, lags, the rate loop, the mixer and arm targets."""

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import World

THRUST, RATES, JOINTS, GRIPPER = 0, slice(1, 4), slice(4, -1), -1
"""The places in an action. It has one value for each of the arm's joints."""
CLOSE_BELOW = -0.2
FULL_RATE_RAD_S = np.array([2.0, 2.0, 1.0])
FULL_JOINT_SPEED_RAD_S = 1.0

_BANDWIDTH_RAD_S = np.array([35.0, 35.0, 15.0])
_INTEGRAL_CORNER_RAD_S = np.array([12.0, 12.0, 4.0])


def hover_action(thrust_to_weight: float, joints: int = 3) -> Array:
    return np.array([2 / thrust_to_weight - 1, 0, 0, 0, *[0] * joints, 1])


def hover_action_of(robot: Robot) -> Array:
    return hover_action(robot.thrust_to_weight, len(robot.joint_names))


DEFAULT_HOVER_ACTION = hover_action(NOMINAL_THRUST_TO_WEIGHT)  # this hovers the default robot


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


class FlightController:
    """The controller sets throttles as if thrust were nominal; the rotors' true strength scales them."""

    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng, max_delay: int) -> None:
        self._world, self._parameters, self._rng = world, parameters, rng
        robot, count = world.robot, world.batch.nsim
        self._weight_n = robot.mass_kg * robot.gravity
        self._rotor_share = robot.hover_control * (robot.thrust_to_weight / NOMINAL_THRUST_TO_WEIGHT)
        self._full_thrust_n = robot.thrust_to_weight * self._weight_n
        self._mixer = robot.mixer / robot.rotor_limit
        self._proportional = robot.inertia * _BANDWIDTH_RAD_S
        self._integral_step = self._proportional * _INTEGRAL_CORNER_RAD_S * CONTROL_PERIOD_S
        self._torque_limit = 0.5 / np.abs(self._mixer[:, 1:]).max(axis=0)

        self._rows = np.arange(count)
        self._action_history = np.zeros((max_delay + 1, count, len(robot.action_names)))
        self._throttle, self._thrust_n = np.zeros((2, count))
        self._rate, self._integral = np.zeros((2, count, 3))
        self._joint_target = np.zeros((count, len(robot.joint_names)))

    def reset(self, worlds: Array, initial: InitialState) -> None:
        """Start in trim, as if the robot had been hovering with what it holds."""
        robot = self._world.robot
        strength = self._parameters["thrust_to_weight"][worlds] / NOMINAL_THRUST_TO_WEIGHT
        load_n = initial.payload_kg * robot.gravity
        self._throttle[worlds] = (self._weight_n + load_n) / (strength * self._full_thrust_n)
        forward, left, _ = robot.tool - robot.centre_of_mass
        self._integral[worlds] = (load_n / strength)[:, None] * [left, -forward, 0]
        self._rate[worlds] = 0
        self._joint_target[worlds] = robot.nominal_arm
        self._action_history[:, worlds] = 0
        self._action_history[:, worlds, THRUST] = 2 * self._throttle[worlds] - 1
        self._action_history[:, worlds, GRIPPER] = np.where(initial.holding, -1, 1)

    def command(self, action: Array) -> Array:
        """Take this step's action, and return whether a close command has now reached the gripper."""
        parameters, robot = self._parameters, self._world.robot
        self._action_history[1:] = self._action_history[:-1]
        self._action_history[0] = action
        delayed = self._action_history[parameters["delay_steps"].astype(int), self._rows]

        self._throttle += parameters["thrust_alpha"] * ((delayed[:, THRUST] + 1) / 2 - self._throttle)
        self._rate += parameters["rate_alpha"][:, None] * (delayed[:, RATES] * FULL_RATE_RAD_S - self._rate)
        noise = parameters["thrust_noise"] * self._rng.normal(EVERY_WORLD, Stream.THRUST, 1)[:, 0]
        self._thrust_n = self._throttle * self._full_thrust_n * (1 + noise)

        moved = self._joint_target + delayed[:, JOINTS] * (FULL_JOINT_SPEED_RAD_S * CONTROL_PERIOD_S)
        self._joint_target = moved.clip(*robot.arm_limits)
        self._world.ctrl[:, robot.arm_controls] = self._joint_target
        return delayed[:, GRIPPER] < CLOSE_BELOW

    def step(self) -> None:
        """Advance the physics by one policy step under the rate loop."""
        world = self._world
        rotor_limit = self._parameters["thrust_to_weight"][:, None] * self._rotor_share
        error = self._rate - world.base_qvel[:, 3:]
        integral = self._integral + self._integral_step * error
        self._integral = integral.clip(-self._torque_limit, self._torque_limit)
        throttles = mix_throttles(self._mixer, self._thrust_n, self._proportional * error + self._integral)
        world.ctrl[:, world.robot.rotor_controls] = throttles * rotor_limit
        world.advance()
