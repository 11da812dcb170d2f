"""Scoring a policy on numbered episodes, with deterministic actions."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.simulation import Simulation
from aerograsp.policies.networks.policy import Policy

from .agents import Agent, as_agent
from .rollout import Actor, Rollout

MAX_WORLDS = 500
Episode = tuple[int, int]
"""An episode is given by its seed and its index."""
Item = TypeVar("Item")


def split_evenly(items: Sequence[Item], parts: int) -> list[Sequence[Item]]:
    """Split the items into at most this many runs of nearly equal length."""
    edges = [len(items) * part // parts for part in range(parts + 1)]
    return [items[first:end] for first, end in pairwise(edges) if first < end]


def score_episodes(policy: Policy, env_config: EnvConfig, seed: int, episodes: Sequence[int]) -> pd.DataFrame:
    """Run each of these episodes of a seed to its end, and return their episode table."""
    blocks = split_evenly([(seed, index) for index in episodes], math.ceil(len(episodes) / MAX_WORLDS))
    return pd.concat([score_at_once(policy, env_config, block) for block in blocks], ignore_index=True)


def score_at_once(
    subject: Policy | Agent, env_config: EnvConfig, episodes: Sequence[Episode], threads: int = 1
) -> pd.DataFrame:
    """Give each episode a world of its own, which stops when it ends. The table has the episodes' order."""
    agent = as_agent(subject)
    simulation = Simulation(env_config, len(episodes), threads, agent.observation_keys)
    running, actions = np.arange(len(episodes)), np.zeros_like(simulation.previous_action, np.float32)
    simulation.rng.seed[:], indices = np.transpose(episodes)
    simulation.reset(running, indices)
    finished: list[int] = []
    act = agent.begin(simulation)
    while len(running):
        actions[running] = act(simulation.observe(running), running)
        termination = simulation.step(actions)[1]
        if (ended := termination[running] != RUNNING).any():
            simulation.log.finish(running[ended], termination)
            finished += running[ended].tolist()
            simulation.world.running = running = running[~ended]
    return pd.DataFrame(simulation.log.drain(), index=finished).sort_index(ignore_index=True)


def score_like_the_paper(
    policy: Policy, env_config: EnvConfig, seed: int, worlds: int, steps: int
) -> pd.DataFrame:
    """Return the episodes that finish within a fixed number of steps, as the paper counts them."""
    rollout = Rollout(env_config, worlds, seed)
    for _ in rollout.run(Actor(policy, worlds).act, steps):
        pass
    return rollout.episodes().sort_values("episode", ignore_index=True)
