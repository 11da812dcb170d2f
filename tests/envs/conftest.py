import numpy as np
import pytest

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION, FULL_RATE_RAD_S
from aerograsp.envs.simulation import Simulation
from aerograsp.pipeline.settings.load import load_settings

ONLY = np.array([0])


class Rig:
    """One world that a test can place by hand and steer with a PID controller that exists only for tests."""

    def __init__(self, seed=0, **config):
        self.simulation = Simulation(EnvConfig(**config), 1)
        self.simulation.rng.seed[:] = seed
        self.simulation.reset(ONLY, ONLY)
        self.world, self.grasp = self.simulation.world, self.simulation.grasp
        self._integral = np.zeros(3)

    @property
    def state(self):
        return self.simulation.now.state

    def place_tool(self, offset=(0, 0, 0), velocity=(0, 0, 0)):
        """Place the robot level and facing forward, with the tool point this far from the grasp point."""
        self.world.base_qpos[0] = [*(self.state.object[0] + offset - self.world.robot.tool), 1, 0, 0, 0]
        self.world.base_qvel[0] = [*velocity, 0, 0, 0]
        self.step()

    def step(self, close=False, action=DEFAULT_HOVER_ACTION):
        reward, termination = self.simulation.step(np.array([[*action[:7], -1 if close else 1]], float))
        self.reward, self.termination = reward[0], termination[0]
        return self.termination

    def steer(self, base_goal, close, payload_kg=0.0):
        state, mass = self.state, self.world.robot.mass_kg
        error = (base_goal - state.base[0]).clip(-0.15, 0.15)
        self._integral += 0.02 * error * (np.abs(error) < 0.03)
        force = 6 * error + 3 * self._integral - 4.5 * state.base_velocity[0] + [0, 0, 9.81]
        frame = state.base_frame[0]
        up = frame.T @ force / np.linalg.norm(force)
        rates = np.array([-6 * up[1], 6 * up[0], -3 * np.arctan2(frame[1, 0], frame[0, 0])])
        thrust = 2 * (force @ frame[:, 2]) * (mass + payload_kg) / (2.6 * mass * 9.81) - 1
        return self.step(close, [thrust, *(rates / FULL_RATE_RAD_S), 0, 0, 0])


@pytest.fixture
def make_rig():
    return Rig


@pytest.fixture(scope="session")
def conditions():
    return load_settings().conditions


@pytest.fixture(scope="session")
def shapes():
    return load_settings().shapes
