"""Scoring a policy on numbered episodes, with deterministic actions."""

from itertools import pairwise

import numpy as np
import pandas as pd

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import ACTIONS
from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.vector import episode_seed
from aerograsp.policies.networks.policy import Policy

from .rollout import Actor, Rollout

MAX_WORLDS = 500


def split_episodes(episodes: range, parts: int) -> list[range]:
    """Split the episodes into at most this many ranges of nearly equal length."""
    edges = [len(episodes) * part // parts for part in range(parts + 1)]
    return [episodes[first:end] for first, end in pairwise(edges) if first < end]


def score_episodes(
    policy: Policy, env_config: EnvConfig, seed: int, episodes: range, threads: int = 1
) -> pd.DataFrame:
    """Run each of these episodes of a seed to its end, and return their episode table."""
    batches = split_episodes(episodes, -(-len(episodes) // MAX_WORLDS))
    tables = [_score_batch(policy, env_config, seed, batch, threads) for batch in batches]
    return pd.concat(tables).sort_values("episode", ignore_index=True)


def _score_batch(
    policy: Policy, env_config: EnvConfig, seed: int, episodes: range, threads: int
) -> pd.DataFrame:
    """Give each episode a world of its own. A world stops when its episode ends, and is never reset."""
    simulation = Simulation(env_config, len(episodes), threads, policy.observation_keys)
    running, actions = np.arange(len(episodes)), np.zeros((len(episodes), ACTIONS), np.float32)
    simulation.rng.seed = episode_seed(seed)
    simulation.reset(running, np.array(episodes))
    actor = Actor(policy, len(episodes))
    while len(running):
        actions[running] = actor.act(simulation.observe(running), np.zeros(len(running), bool)).numpy()
        termination = simulation.step(actions)[1]
        if (ended := termination[running] != RUNNING).any():
            simulation.log.finish(running[ended], termination)
            simulation.world.running = running = running[~ended]
            actor.hidden_state = actor.hidden_state[~ended]
    return pd.DataFrame(simulation.log.drain())


def score_like_the_paper(
    policy: Policy, env_config: EnvConfig, seed: int, worlds: int, steps: int
) -> pd.DataFrame:
    """Return the episodes that finish within a fixed number of steps, as the paper counts them."""
    rollout = Rollout(env_config, worlds, seed)
    for _ in rollout.run(Actor(policy, worlds).act, steps):
        pass
    return rollout.episodes().sort_values("episode", ignore_index=True)
