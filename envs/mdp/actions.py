"""The path from an action to actuator controls: delay, lags, the rate loop and arm targets."""

import numpy as np

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.flight.built_in_loop import BuiltInLoop
from aerograsp.envs.flight.px4_loop import Px4Loop
from aerograsp.envs.flight.rotors import Rotors
from aerograsp.envs.flight.servos import Servos
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sensors.state_estimator import StateEstimator
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

THRUST, RATES, JOINTS, GRIPPER = 0, slice(1, 4), slice(4, -1), -1
"""The places in an action. It has one value for each of the arm's joints."""
CLOSE_BELOW = -0.2
FULL_RATE_RAD_S = np.array([2.0, 2.0, 1.0])
FULL_JOINT_SPEED_RAD_S = 1.0


def hover_action(thrust_to_weight: float, joints: int = 3) -> Array:
    return np.array([2 / thrust_to_weight - 1, 0, 0, 0, *[0] * joints, 1])


def hover_action_of(robot: Robot) -> Array:
    return hover_action(robot.thrust_to_weight, len(robot.joint_names))


DEFAULT_HOVER_ACTION = hover_action(NOMINAL_THRUST_TO_WEIGHT)  # this hovers the default robot


class FlightController:
    """The controller sets throttles as if thrust were nominal; the rotors' true strength scales them."""

    def __init__(
        self,
        config: EnvConfig,
        world: World,
        parameters: EpisodeParameters,
        rng: EpisodeRng,
        estimator: StateEstimator,
    ) -> None:
        self._world, self._parameters, self._rng, self._estimator = world, parameters, rng, estimator
        robot, count = world.robot, world.batch.nsim
        self._weight_n = robot.mass_kg * robot.gravity
        self._full_thrust_n = robot.thrust_to_weight * self._weight_n
        self._rotors, self._servos = Rotors(world, parameters, rng), Servos(world, parameters)
        self._built_in, self._px4 = BuiltInLoop(robot, count), None
        if config.uses_px4:
            self._px4 = Px4Loop(config.rate_controller, robot, parameters, world.model.opt.timestep)

        self._rows = np.arange(count)
        max_delay = max(condition.delay_steps[1] for condition, _ in config.conditions)
        self._action_history = np.zeros((max_delay + 1, count, len(robot.action_names)))
        self.throttle, self._thrust_n = np.zeros((2, count))
        self._rate = np.zeros((count, 3))
        self._joint_target = np.zeros((count, len(robot.joint_names)))

    def reset(self, worlds: Array, initial: InitialState, state: State) -> None:
        """Start in trim, as if the robot had been hovering with what it holds."""
        robot = self._world.robot
        strength = self._parameters["thrust_to_weight"][worlds] / NOMINAL_THRUST_TO_WEIGHT
        load_n = initial.payload_kg * robot.gravity
        forward, left, _ = robot.tool - robot.centre_of_mass
        throttle = (self._weight_n + load_n) / (strength * self._full_thrust_n)
        ideal = np.column_stack(
            [throttle * self._full_thrust_n, np.outer(load_n / strength, [left, -forward, 0])]
        )
        demand = self._rotors.reset(worlds, ideal, state)
        self.throttle[worlds] = np.minimum(throttle * (demand[:, 0] / ideal[:, 0]), 1)
        self._built_in.reset(worlds, demand[:, 1:])
        if self._px4:
            self._px4.reset(worlds, demand[:, 1:])
        self._servos.reset(worlds)
        self._rate[worlds] = 0
        self._joint_target[worlds] = robot.nominal_arm
        self._action_history[:, worlds] = 0
        self._action_history[:, worlds, THRUST] = 2 * self.throttle[worlds] - 1
        self._action_history[:, worlds, GRIPPER] = np.where(initial.holding, -1, 1)

    def command(self, action: Array) -> Array:
        """Take this step's action, and return whether a close command has now reached the gripper."""
        parameters, robot = self._parameters, self._world.robot
        self._action_history[1:] = self._action_history[:-1]
        self._action_history[0] = action
        delayed = self._action_history[parameters["delay_steps"].astype(int), self._rows]

        self.throttle += parameters["thrust_alpha"] * ((delayed[:, THRUST] + 1) / 2 - self.throttle)
        self._rate += parameters["rate_alpha"][:, None] * (delayed[:, RATES] * FULL_RATE_RAD_S - self._rate)
        noise = parameters["thrust_noise"] * self._rng.normal(EVERY_WORLD, Stream.THRUST, 1)[:, 0]
        self._thrust_n = self.throttle * self._full_thrust_n * (1 + noise)

        moved = self._joint_target + delayed[:, JOINTS] * (FULL_JOINT_SPEED_RAD_S * CONTROL_PERIOD_S)
        self._joint_target = moved.clip(*robot.arm_limits)
        self._servos.drive(self._joint_target)
        return delayed[:, GRIPPER] < CLOSE_BELOW

    def step(self, state: State) -> None:
        """Advance the physics by one policy step under the rate loop."""
        world, rates = self._world, self._world.base_qvel[:, 3:]
        throttles = self._built_in.throttles(self._thrust_n, self._rate - rates)
        self._rotors.update_strength(state)
        if not (self._px4 or self._rotors.have_lag):
            self._rotors.drive(throttles)
            world.advance()
            return
        for gyro_error in self._estimator.gyro_errors(world.substeps):
            if self._px4:
                self._px4.set_throttles(throttles, self._thrust_n, self._rate, rates + gyro_error)
            self._rotors.drive(throttles)
            world.advance(substeps=1)
