"""The task as a plain Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from .config import EnvConfig
from .mdp.observations import Observation, observation_space
from .mdp.terminations import RUNNING
from .simulation import Simulation
from .utils.arrays import Array
from .vector import episode_seed, termination_flags

_ONLY_WORLD = np.array([0])


class GraspEnv(gymnasium.Env):
    """`reset(seed=s, options={"episode": i})` starts the same episode as the vector env's number i."""

    def __init__(self, config: EnvConfig | None = None) -> None:
        self.simulation = Simulation(config or EnvConfig(), 1)
        self.observation_space = observation_space(self.simulation.config)
        self.action_space = gymnasium.spaces.Box(-1, 1, self.simulation.previous_action.shape[1:])
        self._episode = -1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._episode < 0:
            self.simulation.rng.seed[:], self._episode = episode_seed(seed), -1
        self._episode = (options or {}).get("episode", self._episode + 1)
        self.simulation.reset(_ONLY_WORLD, np.array([self._episode]))
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, termination = self.simulation.step(np.asarray(action)[None])
        terminated, truncated = termination_flags(termination, self.simulation.config)
        info = (
            {} if termination[0] == RUNNING else {"end": self.simulation.terminations.names[termination[0]]}
        )
        return self._observe(), float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def _observe(self) -> Observation:
        return {name: values[0] for name, values in self.simulation.observe().items()}
