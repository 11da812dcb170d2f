"""The arm's servos follow their targets with a lag, and their gears have play."""

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import Array, retention
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import World


class Servos:
    def __init__(self, world: World, parameters: EpisodeParameters) -> None:
        self._world, self._parameters = world, parameters
        self._ideal = parameters.always_zero(["joint_lag_s", "joint_play_deg"])
        self._lagged, self._output = np.zeros((2, world.batch.nsim, len(world.robot.joint_names)))

    def reset(self, worlds: Array) -> None:
        self._lagged[worlds] = self._output[worlds] = self._world.robot.nominal_arm

    def drive(self, targets: Array) -> None:
        """Set the servos' controls for one policy step."""
        if not self._ideal:
            kept = retention(self._parameters["joint_lag_s"], CONTROL_PERIOD_S)[:, None]
            half_play = np.radians(self._parameters["joint_play_deg"])[:, None] / 2
            self._lagged = kept * self._lagged + (1 - kept) * targets
            targets = self._output = self._output.clip(self._lagged - half_play, self._lagged + half_play)
        self._world.ctrl[:, self._world.robot.arm_controls] = targets
