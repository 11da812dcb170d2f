"""The task as a Gymnasium vector env. A finished world starts its next episode within the same step."""

import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .config import EnvConfig
from .mdp.episode_order import EpisodeOrder
from .mdp.observations import Observation, observation_space
from .mdp.terminations import RUNNING, SUCCESS, TIMEOUT
from .simulation import Simulation
from .utils.arrays import Array


@dataclass(frozen=True, slots=True)
class Step:
    """The result of one action in every world, before any reset."""

    reward: Array
    terminated: Array
    truncated: Array
    ready: Array
    distance: Array
    final_observation: Observation
    """This has one row for each world that is `done`, in order."""

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated


def episode_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else seed % 2**63


def termination_flags(termination: Array, config: EnvConfig) -> tuple[Array, Array]:
    """Return Gymnasium's (terminated, truncated)."""
    truncated = (termination == TIMEOUT) | ((termination == SUCCESS) & config.rules.truncate_at_success)
    return (termination != RUNNING) & ~truncated, truncated


class GraspVectorEnv(VectorEnv):
    """Episodes are numbered in the order in which they start, from `options["episode"]` or 0."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, config: EnvConfig | None = None, threads: int = 1) -> None:
        self.simulation = Simulation(config or EnvConfig(), num_envs, threads)
        self.num_envs = num_envs
        self.single_observation_space = observation_space(self.simulation.config)
        self.single_action_space = spaces.Box(-1, 1, self.simulation.previous_action.shape[1:])
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation: Observation = {}
        self._order = EpisodeOrder(num_envs, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        first = self._order.next_new
        if seed is not None or not self.observation:
            self.simulation.rng.seed[:], first = episode_seed(seed), 0
        repeats = self.simulation.config.rules.failure_repeats
        self._order = EpisodeOrder(self.num_envs, repeats, (options or {}).get("episode", first))
        self.observation = self._start_episodes(np.arange(self.num_envs))
        return self.observation, {}

    def advance(self, actions: Array) -> Step:
        """Step every world and return a typed result. The next observation is left in `observation`."""
        simulation = self.simulation
        reward, termination = simulation.step(actions)
        self.observation = simulation.observe()
        done = np.flatnonzero(termination != RUNNING)
        final = {name: values[done] for name, values in self.observation.items()}
        flags = termination_flags(termination, simulation.config)
        step = Step(reward, *flags, simulation.grasp.gate.ready.copy(), simulation.now.state.distance, final)
        if len(done):
            simulation.log.finish(done, termination)
            failed = done[termination[done] != SUCCESS]
            self._order.report_failures(failed, simulation.rng.episode[failed])
            for name, values in self._start_episodes(done).items():
                self.observation[name][done] = values
        return step

    def step(self, actions: Array) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        step = self.advance(np.asarray(actions))
        info: dict[str, Any] = {}
        episodes = self.simulation.log.drain() if step.done.any() else {}
        for row, world in enumerate(np.flatnonzero(step.done)):
            final = {name: values[row] for name, values in step.final_observation.items()}
            outcome = {name: values[row].item() for name, values in episodes.items()}
            info = self._add_info(info, {"final_obs": final, "final_info": {"outcome": outcome}}, int(world))
        return self.observation, step.reward, step.terminated, step.truncated, info

    def _start_episodes(self, worlds: Array) -> Observation:
        self.simulation.reset(worlds, self._order.draw(worlds))
        return self.simulation.observe(worlds)
