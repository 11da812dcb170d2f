"""A cell of a results table: one policy under one condition, over the evaluation seeds."""

from dataclasses import asdict, dataclass

import pandas as pd
import torch
from joblib import Parallel, cpu_count, delayed

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.grasp import GRASP_MODELS
from aerograsp.pipeline.settings.schema import EpisodeCounts, PaperProtocol
from aerograsp.pipeline.training.scoring import blocks_of, score_episodes, score_like_the_paper
from aerograsp.policies.networks.policy import Policy

_BLOCK_EPISODES = 500
_MIN_PARALLEL_EPISODES = 200  # fewer episodes are not worth starting processes for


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
        """Split the work into blocks of (seed, episodes). The split does not depend on the core count."""
        size = self.episodes if self.protocol == "paper" else _BLOCK_EPISODES
        return [(seed, block) for seed in self.eval_seeds for block in blocks_of(self.episodes, size)]

    def score_block(self, policy: Policy, seed: int, episodes: range) -> pd.DataFrame:
        torch.set_num_threads(1)  # one thread gives the same sums, and so the same episodes, everywhere
        if self.protocol == "paper":
            table = score_like_the_paper(policy, self.env_config, seed, **asdict(self.paper_protocol))
        else:
            table = score_episodes(policy, self.env_config, seed, episodes)
        can_slip = GRASP_MODELS[self.env_config.grasp].can_reopen
        return table if can_slip else table.drop(columns=["slip_m", "closures"])

    def score(self, policy: Policy) -> pd.DataFrame:
        blocks, short = self.blocks(), self.protocol == "episodes" and self.episodes < _MIN_PARALLEL_EPISODES
        parallel = Parallel(1 if short else min(len(blocks), cpu_count()))
        tables = parallel(delayed(self.score_block)(policy, *block) for block in blocks)
        return pd.concat(tables, ignore_index=True)
