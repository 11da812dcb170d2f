"""A cell or a probe as a stage."""

import io
import tempfile
from pathlib import Path

import pandas as pd
import torch

from aerograsp.pipeline.experiment.stage import EPISODES_FILE, History, Job, Report, Result
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.training import team

from .cell import Cell
from .summary import summarise


def start(job: Job, resources: Resources) -> "CellScoring | Probing":
    return CellScoring(job) if isinstance(job.stage.recipe, Cell) else Probing(job)


class CellScoring:
    """The members of a crew score it between them."""

    def __init__(self, job: Job[Cell]) -> None:
        self._stage, self._storage, self._scored = job.stage, job.storage, job.stage.parents["policy"]
        self._policy, self._blocks = self._scored.policy(job.storage), job.stage.recipe.blocks()
        self._tables: list[pd.DataFrame] = []

    def advance(self) -> Report:
        """By one block for each member."""
        stage, blocks = self._stage, self._blocks[len(self._tables) :][: team.size()]
        self._tables += team.gather(
            [stage.recipe.score_block(self._policy, *each) for each in team.mine(blocks)]
        )
        if len(self._tables) < len(self._blocks):
            return Report(len(self._tables) / len(self._blocks), [])
        episodes = pd.concat(self._tables, ignore_index=True)
        history = _history(self._scored, summarise(episodes))
        if team.leads():
            self._storage.write(stage.file(EPISODES_FILE), episodes.to_csv(index=False).encode())
            stage.finish(self._storage, Result(stage.folder, history, [EPISODES_FILE]))
        return Report(1, history)


class Probing:
    """The crew's leader does it alone."""

    def __init__(self, job: Job) -> None:
        self._stage, self._storage = job.stage, job.storage

    def advance(self) -> Report:
        stage, scored = self._stage, self._stage.parents["policy"]
        if not team.leads():
            return Report(1, [])
        torch.set_num_threads(1)
        with tempfile.TemporaryDirectory() as folder:
            history = _history(scored, stage.recipe.run(scored.policy(self._storage), Path(folder)))
            files = sorted(Path(folder).iterdir())
            for path in files:
                self._storage.write(stage.file(path.name), path.read_bytes())
        stage.finish(self._storage, Result(stage.folder, history, [path.name for path in files]))
        return Report(1, history)


def _history(scored: Result, figures: dict[str, float]) -> History:
    return [(scored.env_steps, {f"test/{name}": value for name, value in figures.items()})]


def stored_episodes(storage: Storage, result: Result) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(storage.read(f"{result.folder}/{EPISODES_FILE}")))
