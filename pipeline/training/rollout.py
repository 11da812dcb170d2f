"""The loop in which policies meet a batch of worlds, for training and scoring alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from aerograsp.envs.arrays import Array
from aerograsp.envs.config import EnvConfig
from aerograsp.envs.observations import Observation
from aerograsp.envs.vector import GraspVectorEnv, Step
from aerograsp.policies.policy import MEMORY, Policy


def readings(policy: Policy, observation: Observation) -> dict[str, Tensor]:
    """The part of an observation that this policy may see."""
    return {name: torch.from_numpy(observation[name]) for name in policy.reads}


class Pilot:
    """A policy and its memory of each world."""

    def __init__(self, policy: Policy, worlds: int) -> None:
        self.policy = policy
        self.memory = torch.zeros(worlds, MEMORY)
        self.inputs = torch.empty(0)

    @torch.no_grad()
    def observe(self, observation: Observation, starts: Array) -> Tensor:
        """Take in one step, and return the new memory."""
        self.inputs = self.policy.perceive(readings(self.policy, observation))
        self.memory = self.policy.recall(
            self.inputs[:, None], self.memory, torch.from_numpy(starts)[:, None]
        )[:, 0]
        return self.memory

    @torch.no_grad()
    def act(self, observation: Observation, starts: Array) -> Tensor:
        return self.policy.act(self.observe(observation, starts))


@dataclass(frozen=True, slots=True)
class Transition:
    observation: Observation
    starts: Array
    action: Tensor
    step: Step


class Rollout:
    def __init__(self, config: EnvConfig, worlds: int, seed: int, first_episode: int = 0) -> None:
        self.env = GraspVectorEnv(worlds, config, torch.get_num_threads())
        self.env.reset(seed=seed, options={"episode": first_episode})
        self.starts = np.ones(worlds, bool)

    def run(self, act: Callable[[Observation, Array], Tensor], steps: int) -> Iterator[Transition]:
        for _ in range(steps):
            observation, starts = self.env.observation, self.starts
            action = act(observation, starts)
            step = self.env.advance(action.numpy())
            self.starts = step.done
            yield Transition(observation, starts, action, step)

    def episodes(self) -> pd.DataFrame:
        """The episodes that have finished since the last call."""
        return pd.DataFrame(self.env.task.log.drain())


def sequences(steps: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Records of single steps, stacked to [worlds, steps, ...]."""
    return {name: torch.stack([step[name] for step in steps], dim=1) for name in steps[0]}
