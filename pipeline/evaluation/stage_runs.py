"""Running a cell or a probe as a stage, on the same RLlib env runners as training."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch

from aerograsp.pipeline.core.progress import History, Progress
from aerograsp.pipeline.stages.stage import EPISODES_FILE, Result, StageJob, StageRun
from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.runner import Runner, rllib_config
from aerograsp.pipeline.training.scoring import split_evenly

from .cell import Cell
from .controllers import ControllerAgent
from .summary import summarise

T = TypeVar("T")
_BLOCKS_PER_WORKER = 3  # the workers wait for each other only after that many


class Evaluator(StageRun):
    """An evaluation stage. A trial's workers share a cell's blocks of episodes, and rank 0 runs a probe."""

    def __init__(self, job: StageJob) -> None:
        super().__init__(job)
        torch.set_num_threads(1)
        self._parent = self.stage.parents.get("policy")
        if self._parent:
            config = rllib_config(self._parent.policy(self.storage), self.recipe.env_config, runners=0)
            self._runner = Runner(config=config)
        self._tables: list[pd.DataFrame] = []

    def run_iteration(self) -> Progress:
        return self._score_blocks(self.recipe) if isinstance(self.recipe, Cell) else self._probe()

    def _evaluate(self, score: Callable[[Any], T]) -> T:
        return (
            self._runner.evaluate(score) if self._parent else score(ControllerAgent(self.recipe.controller))
        )

    def _score_blocks(self, cell: Cell) -> Progress:
        """Score a few blocks for each worker."""
        blocks = cell.blocks()
        upcoming = blocks[len(self._tables) :][: _BLOCKS_PER_WORKER * process_group.size()]
        own = process_group.items_for_rank(split_evenly(upcoming, process_group.size()))
        scorers = [partial(cell.score_block, block=block) for run in own for block in run]
        tables = process_group.gather([self._evaluate(score) for score in scorers])
        self._tables += tables
        episodes, history = pd.concat(self._tables, ignore_index=True), []
        if len(self._tables) == len(blocks):
            history = self._finish(
                summarise(episodes), {EPISODES_FILE: episodes.to_csv(index=False).encode()}
            )
        steps = sum(int(table["steps"].sum()) for table in tables)
        return Progress(
            len(self._tables) / len(blocks),
            history,
            len(tables) / len(blocks),
            steps,
            float(episodes["success"].mean()),
        )

    def _probe(self) -> Progress:
        if not process_group.is_rank_zero():
            return Progress(1, [])
        with tempfile.TemporaryDirectory() as folder:
            metrics = self._evaluate(partial(self.recipe.run, folder=Path(folder)))
            files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
            return Progress(1, self._finish(metrics, files))

    def _finish(self, metrics: dict[str, float], files: dict[str, bytes]) -> History:
        history = [
            (
                self._parent.env_steps if self._parent else 0,
                {f"test/{name}": value for name, value in metrics.items()},
            )
        ]
        if process_group.is_rank_zero():
            for name, data in files.items():
                self.storage.write(self.stage.file(name), data)
            self.stage.finish(self.storage, Result(self.stage.folder, history, list(files)))
        return history
