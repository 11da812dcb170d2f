"""One cell of a table: a policy under a condition, over the evaluation seeds."""

import io
import json
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, cpu_count, delayed

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.experiment.stage import EPISODES_FILE, Job, Result
from aerograsp.pipeline.experiment.storage import Storage
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.training.scoring import score_episodes, score_like_the_paper
from aerograsp.policies.policy import Policy

from .summary import summarise

_WORTH_A_PROCESS = 200  # episodes


@dataclass(frozen=True)
class Cell:
    world: EnvConfig
    eval_seeds: list[int]
    episodes: int
    protocol: str

    @classmethod
    def of(cls, settings: Settings, condition: str, with_cameras: bool) -> "Cell":
        world = scored_world(settings, condition, with_cameras)
        return cls(world, settings.eval_seeds, settings.episodes, settings.protocol)

    def score(self, policy: Policy, processes: int = 1) -> pd.DataFrame:
        seeds = Parallel(processes)(delayed(self._score_seed)(policy, seed) for seed in self.eval_seeds)
        return pd.concat(seeds, ignore_index=True)

    def useful_processes(self) -> int:
        """One a seed, even on somewhat fewer cores, so that no core idles through the last seed."""
        short = self.protocol == "episodes" and self.episodes < _WORTH_A_PROCESS
        return 1 if short else min(len(self.eval_seeds), 2 * cpu_count() - 1)

    def _score_seed(self, policy: Policy, seed: int) -> pd.DataFrame:
        torch.set_num_threads(1)  # the same sums, and so the same episodes, wherever this runs
        if self.protocol == "paper":
            return score_like_the_paper(policy, self.world, seed)
        return score_episodes(policy, self.world, seed, self.episodes)


def cell_trial(config: dict[str, Any]) -> dict[str, Any]:
    """A Tune trainable that scores its stage's parent."""
    job: Job[Cell] = config["job"]
    stage, storage, scored = job.stage, job.storage, job.stage.parents["policy"]
    episodes = stage.recipe.score(scored.policy(storage))
    storage.write(stage.file(EPISODES_FILE), episodes.to_csv(index=False).encode())
    history = [(scored.env_steps, {f"test/{name}": value for name, value in summarise(episodes).items()})]
    stage.finish(storage, Result(stage.folder, history, [EPISODES_FILE]))
    return {"progress": 1.0, "history": json.dumps(history)}


def stored_episodes(storage: Storage, result: Result) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(storage.read(f"{result.folder}/{EPISODES_FILE}")))
