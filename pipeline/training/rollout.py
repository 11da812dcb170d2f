"""The rollout loop, which steps a batch of worlds with a policy for both training and evaluation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.vector import GraspVectorEnv, Step
from aerograsp.policies.networks.policy import Policy


def policy_inputs(policy: Policy, observation: Observation) -> dict[str, Tensor]:
    """Return the part of an observation that this policy may read, as tensors."""
    return {name: torch.from_numpy(observation[name]) for name in policy.observation_keys}


class Actor:
    """A policy with its hidden state in each world."""

    def __init__(self, policy: Policy, worlds: int) -> None:
        self.policy = policy
        self.hidden_state = policy.initial_state(worlds)
        self.inputs = torch.empty(0)

    @torch.no_grad()
    def observe(self, observation: Observation, episode_starts: Array) -> Tensor:
        """Advance the hidden state by one observation, and return it."""
        self.inputs = self.policy.encode_observation(policy_inputs(self.policy, observation))
        self.hidden_state = self.policy.unroll(
            self.inputs[:, None], self.hidden_state, torch.from_numpy(episode_starts)[:, None]
        )[:, 0]
        return self.hidden_state

    @torch.no_grad()
    def act(self, observation: Observation, episode_starts: Array) -> Tensor:
        return self.policy.act(self.observe(observation, episode_starts))


@dataclass(frozen=True, slots=True)
class Transition:
    observation: Observation
    episode_starts: Array
    action: Tensor
    step: Step


class Rollout:
    def __init__(self, env_config: EnvConfig, worlds: int, seed: int, first_episode: int = 0) -> None:
        self.env = GraspVectorEnv(worlds, env_config, torch.get_num_threads())
        self.env.reset(seed=seed, options={"episode": first_episode})
        self.episode_starts = np.ones(worlds, bool)

    def run(self, act: Callable[[Observation, Array], Tensor], steps: int) -> Iterator[Transition]:
        for _ in range(steps):
            observation, episode_starts = self.env.observation, self.episode_starts
            action = act(observation, episode_starts)
            step = self.env.advance(action.numpy())
            self.episode_starts = step.done
            yield Transition(observation, episode_starts, action, step)

    def episodes(self) -> pd.DataFrame:
        """Return the episodes that have finished since the last call."""
        return pd.DataFrame(self.env.simulation.log.drain())


def sequences(steps: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Stack the records of single steps to [worlds, steps, ...]."""
    return {name: torch.stack([step[name] for step in steps], dim=1) for name in steps[0]}
