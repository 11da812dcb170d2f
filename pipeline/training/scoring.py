"""Scoring a policy on numbered episodes, with deterministic actions."""

import pandas as pd

from aerograsp.envs.config import EnvConfig
from aerograsp.policies.networks.policy import Policy

from .rollout import Actor, Rollout

_MAX_WORLDS = 100


def blocks_of(episodes: int, size: int) -> list[range]:
    return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def score_episodes(policy: Policy, env_config: EnvConfig, seed: int, episodes: range) -> pd.DataFrame:
    """Run each of these episodes of a seed to its end, and return their episode table."""
    rollout = Rollout(env_config, min(len(episodes), _MAX_WORLDS), seed, episodes.start)
    actor = Actor(policy, rollout.env.num_envs)
    while (rollout.env.simulation.rng.episode < episodes.stop).any():
        next(rollout.run(actor.act, 1))
    table = rollout.episodes()
    return table[table["episode"] < episodes.stop].sort_values("episode", ignore_index=True)


def score_like_the_paper(
    policy: Policy, env_config: EnvConfig, seed: int, worlds: int, steps: int
) -> pd.DataFrame:
    """Return the episodes that finish within a fixed number of steps, as the paper counts them."""
    rollout = Rollout(env_config, worlds, seed)
    for _ in rollout.run(Actor(policy, worlds).act, steps):
        pass
    return rollout.episodes().sort_values("episode", ignore_index=True)
