"""A cell as a stage, which the members of a crew score between them."""

import io

import pandas as pd

from aerograsp.pipeline.experiment.stage import EPISODES_FILE, Job, Report, Result
from aerograsp.pipeline.experiment.storage import Storage
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.training import team

from .cell import Cell
from .summary import summarise


class CellScoring:
    def __init__(self, job: Job[Cell]) -> None:
        self._stage, self._storage, self._scored = job.stage, job.storage, job.stage.parents["policy"]
        self._policy, self._blocks = self._scored.policy(job.storage), job.stage.recipe.blocks()
        self._tables: list[pd.DataFrame] = []

    @classmethod
    def start(cls, job: Job[Cell], resources: Resources) -> "CellScoring":
        return cls(job)

    def advance(self) -> Report:
        """By one block for each member."""
        stage, blocks = self._stage, self._blocks[len(self._tables) :][: team.size()]
        self._tables += team.gather(
            [stage.recipe.score_block(self._policy, *each) for each in team.mine(blocks)]
        )
        if len(self._tables) < len(self._blocks):
            return Report(len(self._tables) / len(self._blocks), [])
        episodes = pd.concat(self._tables, ignore_index=True)
        figures = {f"test/{name}": value for name, value in summarise(episodes).items()}
        history = [(self._scored.env_steps, figures)]
        if team.leads():
            self._storage.write(stage.file(EPISODES_FILE), episodes.to_csv(index=False).encode())
            stage.finish(self._storage, Result(stage.folder, history, [EPISODES_FILE]))
        return Report(1, history)


def stored_figures(storage: Storage, result: Result) -> dict[str, float]:
    return summarise(pd.read_csv(io.BytesIO(storage.read(f"{result.folder}/{EPISODES_FILE}"))))
