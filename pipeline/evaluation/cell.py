"""One cell of a table: a policy under a condition, over the evaluation seeds."""

from dataclasses import asdict, dataclass

import pandas as pd
import torch
from joblib import Parallel, cpu_count, delayed

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.settings.schema import PaperProtocol, Settings
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.training.scoring import blocks_of, score_episodes, score_like_the_paper
from aerograsp.policies.policy import Policy

_BLOCK_EPISODES = 500
_WORTH_A_PROCESS = 200  # episodes


@dataclass(frozen=True)
class Cell:
    world: EnvConfig
    eval_seeds: list[int]
    episodes: int
    protocol: str
    paper_protocol: PaperProtocol

    @classmethod
    def of(cls, settings: Settings, condition: str, with_cameras: bool) -> "Cell":
        world = scored_world(settings, condition, with_cameras)
        return cls(world, settings.eval_seeds, settings.episodes, settings.protocol, settings.paper_protocol)

    def blocks(self) -> list[tuple[int, range]]:
        """A seed and some of its episodes, for one core. They are the same on any number of cores."""
        size = self.episodes if self.protocol == "paper" else _BLOCK_EPISODES
        return [(seed, block) for seed in self.eval_seeds for block in blocks_of(self.episodes, size)]

    def score_block(self, policy: Policy, seed: int, episodes: range) -> pd.DataFrame:
        torch.set_num_threads(1)  # the same sums, and so the same episodes, wherever this runs
        if self.protocol == "paper":
            table = score_like_the_paper(policy, self.world, seed, **asdict(self.paper_protocol))
        else:
            table = score_episodes(policy, self.world, seed, episodes)
        # The main task can end before Table IV's lift has had its half second, and a latch never slips.
        unused = ["lifted"] * (self.world.task != "hold") + ["slip_m", "closures"] * (
            self.world.grasp == "latch"
        )
        return table.drop(columns=unused)

    def score(self, policy: Policy) -> pd.DataFrame:
        blocks, short = self.blocks(), self.protocol == "episodes" and self.episodes < _WORTH_A_PROCESS
        processes = Parallel(1 if short else min(len(blocks), cpu_count()))
        return pd.concat(
            processes(delayed(self.score_block)(policy, *each) for each in blocks), ignore_index=True
        )
