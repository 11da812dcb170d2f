"""A classical controller on privileged state: position, velocity and attitude loops, and a fixed arm."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerograsp.envs.mdp.actions import FULL_RATE_RAD_S
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import State


class ScriptedController:
    privileged = True

    # Each gain is for forward, left and up.
    position_gain = np.array([1.4, 1.4, 2.1])
    velocity_gain = np.array([3.6, 3.6, 7.4])
    thrust_integral_gain = 14.0
    attitude_gain = np.array([7.0, 7.0, 4.5])
    max_speed_m_s, max_acceleration_m_s2 = 0.5, 5.5
    close_within_m, close_below_m_s = 0.01, 0.1
    lift_m = 0.185

    def __init__(self, worlds: int, robot: Robot) -> None:
        self.robot = robot
        self.closing = np.zeros(worlds, bool)
        self.steps_closed = np.zeros(worlds, int)
        self.grasped_at = np.zeros((worlds, 3))
        self.missing_lift = np.zeros(worlds)
        """The upward acceleration that weak rotors and the payload cost, found by an integrator."""

    def act(self, observation: dict[str, Any]) -> NDArray:
        state: State = observation["state"]
        error = self._goal(state) - state.base
        speed = self.position_gain * error
        speed *= np.minimum(1, self.max_speed_m_s / np.linalg.norm(speed, axis=1, keepdims=True).clip(1e-9))
        speed_error = speed - state.base_velocity
        self.missing_lift += self.thrust_integral_gain * speed_error[:, 2] * CONTROL_PERIOD_S
        force = (self.velocity_gain * speed_error).clip(
            -self.max_acceleration_m_s2, self.max_acceleration_m_s2
        )
        force[:, 2] += self.robot.gravity + self.missing_lift

        in_body = np.einsum("nij,ni->nj", state.base_frame, force)
        heading = np.arctan2(state.base_frame[:, 1, 0], state.base_frame[:, 0, 0])
        turn = np.column_stack([-in_body[:, 1] / in_body[:, 2], in_body[:, 0] / in_body[:, 2], -heading])
        thrust = 2 * in_body[:, 2] / (self.robot.gravity * self.robot.thrust_to_weight) - 1
        joints = np.zeros((len(thrust), len(self.robot.joint_names)))
        rates = self.attitude_gain * turn / FULL_RATE_RAD_S
        return np.column_stack([thrust, rates, joints, np.where(self.closing, -1, 1)])

    def _goal(self, state: State) -> NDArray:
        """Return where the base should be, and close the gripper once it is slow and over the grasp point."""
        ready = (state.distance < self.close_within_m) & (state.relative_speed < self.close_below_m_s)
        self.closing |= ready & (np.linalg.norm(state.body_rate, axis=1) < 0.6)
        self.steps_closed += self.closing
        at_object = state.object - self.robot.tool
        # Weak rotors sag until the integrator has caught up, so the aircraft stays high until it is near.
        away = np.linalg.norm((at_object - state.base)[:, :2], axis=1)
        at_object[:, 2] += np.clip(0.5 * (away - 0.08), 0, 0.15)
        # The fingers come in from behind, so the aircraft stands off until it is in line with the object.
        off_line = np.linalg.norm((at_object - state.base)[:, 1:], axis=1)
        at_object[:, 0] -= np.clip(2 * (off_line - 0.015), 0, 0.07)
        lifting = self.steps_closed > 20  # The fingers have had time to press on the object.
        self.grasped_at[~lifting] = at_object[~lifting]
        return self.grasped_at + np.outer(lifting, [0, 0, self.lift_m])
