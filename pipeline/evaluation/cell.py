"""A cell of a results table: one policy under one condition, over the evaluation seeds."""

import math
from dataclasses import asdict, dataclass
from functools import partial

import pandas as pd
import torch
from joblib import cpu_count

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.grasp import GRASP_MODELS
from aerograsp.pipeline.core.allocator import keep_freed_memory
from aerograsp.pipeline.core.processes import starmap
from aerograsp.pipeline.settings.schema import EpisodeCounts, PaperProtocol
from aerograsp.pipeline.training.scoring import (
    MAX_WORLDS,
    score_episodes,
    score_like_the_paper,
    split_episodes,
)
from aerograsp.policies.networks.policy import Policy

_MIN_SPLIT_EPISODES = 20


@dataclass(frozen=True)
class Cell:
    env_config: EnvConfig
    eval_seeds: list[int]
    episodes: int
    protocol: str
    paper_protocol: PaperProtocol

    @classmethod
    def of(cls, env_config: EnvConfig, counts: EpisodeCounts) -> "Cell":
        return cls(env_config, counts.eval_seeds, counts.episodes, counts.protocol, counts.paper_protocol)

    def blocks(self) -> list[tuple[int, range]]:
        """Split the work into blocks of (seed, episodes).

        The split does not depend on the core count, since a block's size can change how its sums are rounded.
        """
        parts = 1
        if self.protocol == "episodes" and self.episodes >= _MIN_SPLIT_EPISODES:
            parts = 2 * math.ceil(self.episodes / (2 * MAX_WORLDS))  # an even number keeps two cores busy
        blocks = split_episodes(range(self.episodes), parts)
        return [(seed, block) for seed in self.eval_seeds for block in blocks]

    def score_block(self, policy: Policy, seed: int, episodes: range, threads: int = 1) -> pd.DataFrame:
        """Return a block's episode table. Only the physics, whose result they cannot change, gets threads."""
        keep_freed_memory()
        torch.set_num_threads(1)  # one thread gives the same sums, and so the same episodes, everywhere
        if self.protocol == "paper":
            table = score_like_the_paper(policy, self.env_config, seed, **asdict(self.paper_protocol))
        else:
            table = score_episodes(policy, self.env_config, seed, episodes, threads)
        can_slip = GRASP_MODELS[self.env_config.grasp].can_reopen
        return table if can_slip else table.drop(columns=["slip_m", "closures"])

    def score(self, policy: Policy) -> pd.DataFrame:
        """Score all the blocks in processes of their own, on every core that this process may use."""
        blocks, cores = self.blocks(), cpu_count()
        processes = min(len(blocks), cores)
        score = partial(self.score_block, policy, threads=cores // processes)
        return pd.concat(starmap(score, blocks, processes), ignore_index=True)
