"""A cell of a results table: one policy under one condition, over the evaluation seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product

import pandas as pd
import torch
from joblib import cpu_count

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.grasp import GRASP_MODELS
from aerograsp.pipeline.core.allocator import keep_freed_memory
from aerograsp.pipeline.core.processes import map_in_processes
from aerograsp.pipeline.settings.schema import EpisodeCounts, PaperProtocol
from aerograsp.pipeline.training.agents import Agent
from aerograsp.pipeline.training.scoring import (
    MAX_WORLDS,
    Episode,
    score_at_once,
    score_like_the_paper,
    split_evenly,
)
from aerograsp.policies.networks.policy import Policy

_MIN_SPLIT_EPISODES = 20
_MAX_WORLDS_AMONG_CLUTTER = 25  # Each of those worlds has its own runtime and its whole images.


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

    def blocks(self) -> list[Sequence[Episode]]:
        """Split the episodes into blocks. By the paper's protocol, a block is a seed's episodes from 0 on.

        The split does not depend on the core count, since a block's size can change how its sums are rounded.
        """
        if self.protocol == "paper":
            return [[(seed, 0)] for seed in self.eval_seeds]
        episodes = list(product(self.eval_seeds, range(self.episodes)))
        if len(episodes) < _MIN_SPLIT_EPISODES:
            return [episodes]
        worlds = _MAX_WORLDS_AMONG_CLUTTER if self.env_config.clutter else MAX_WORLDS
        pairs = math.ceil(len(episodes) / (2 * worlds))  # an even number of blocks keeps two cores busy
        return split_evenly(episodes, 2 * pairs)

    def score_block(self, policy: Policy | Agent, block: Sequence[Episode], threads: int = 1) -> pd.DataFrame:
        """Return a block's episode table. Only the physics, whose result they cannot change, gets threads."""
        keep_freed_memory()
        torch.set_num_threads(1)  # one thread gives the same sums, and so the same episodes, everywhere
        if self.protocol == "paper":
            assert isinstance(policy, Policy)
            ((seed, _),) = block
            table = score_like_the_paper(policy, self.env_config, seed, **asdict(self.paper_protocol))
        else:
            table = score_at_once(policy, self.env_config, block, threads)
        can_slip = GRASP_MODELS[self.env_config.grasp].can_reopen
        return table if can_slip else table.drop(columns=["slip_m", "closures"])

    def score(
        self, policy: Policy | Agent, on_block: Callable[[pd.DataFrame], None] = lambda table: None
    ) -> pd.DataFrame:
        """Score all the blocks in processes of their own, on every core that this process may use."""
        blocks, cores, tables = self.blocks(), cpu_count(), []
        processes = min(len(blocks), cores)
        threads = cores // processes if len(blocks) > 1 else 1  # a few worlds are not worth more threads
        for table in map_in_processes(partial(self.score_block, policy, threads=threads), blocks, processes):
            on_block(table)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)
