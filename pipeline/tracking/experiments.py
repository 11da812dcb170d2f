"""Reading a home's experiments back from MLflow, and finding a policy by its run's name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mlflow.entities import Run

from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.settings.checks import LATEST
from aerograsp.pipeline.settings.schema import Locations
from aerograsp.pipeline.storage.places import storage_to_read

from .keyed_runs import KEY_TAG, STORAGE_ID_FILE, stage_key, storage_filter
from .runs import PARENT_TAG, STAGE_RUN_PREFIX, STAGES_EXPERIMENT
from .seed_runs import LAST_STUDENT_STAGE
from .store import EXPERIMENT, MlflowStore, retried

_RUNS_PER_PAGE = 100


@dataclass(frozen=True)
class TrackedExperiment:
    run: Run
    stages: list[Run]
    """The runs of the experiment's stages, the reused ones included."""

    def finished(self, stage_name: str) -> list[Run]:
        """Return the finished runs of a stage, such as `student/bc`, in the order of their seeds."""
        found = [
            run
            for run in self.stages
            if run.data.tags["stage"] == stage_name and run.info.status == "FINISHED"
        ]
        return sorted(found, key=seed_of)

    def teachers(self) -> list[Run]:
        """Return the finished teacher stages that no other finished one continues."""
        finished = [
            run
            for run in self.stages
            if run.data.tags["stage"].startswith("teacher/") and run.info.status == "FINISHED"
        ]
        continued = {
            run.data.tags.get(f"input.{role}", "").rpartition("-")[2]
            for run in finished
            for role in ("previous", "shorter")
        }
        return sorted((run for run in finished if stage_key(run) not in continued), key=seed_of)


def seed_of(stage_run: Run) -> int:
    return int(stage_run.data.tags["seed"])


class Experiments:
    """The experiments of one home. On a server, they are those that trained in its storage."""

    def __init__(self, locations: Locations) -> None:
        self.store = store = MlflowStore(locations)
        self._has_runs, self.place, self._storage_id = store.exists, str(store.home), ""
        if self.store.server:
            storage = storage_to_read(locations)
            self._has_runs, self.place = storage.exists(STORAGE_ID_FILE), storage.location()
            self._storage_id = storage.read(STORAGE_ID_FILE).decode() if self._has_runs else ""

    @retried
    def all(self) -> list[TrackedExperiment]:
        """Return the experiments, oldest first."""
        runs = {run.info.run_id: run for run in self._search(f"tags.`{KEY_TAG}` != ''")}
        parents = sorted(filter(_is_experiment, runs.values()), key=lambda run: run.info.start_time)
        return [
            TrackedExperiment(parent, [runs[run_id] for run_id in _stage_run_ids(parent) if run_id in runs])
            for parent in parents
        ]

    @retried
    def find_policy(self, name: str, finished_only: bool) -> tuple[Run, str] | None:
        """Return the run of the stage whose policy has this name, and the name of its experiment.

        With `finished_only`, `latest` skips the policies of a command that has yet to finish.
        """
        if name == LATEST:
            return self._latest(finished_only)
        title, seed = match.groups() if (match := re.fullmatch(r"(.+)/seed(\d+)", name)) else (name, None)
        for experiment in reversed(self.all()):
            if experiment.run.info.run_name != title:
                continue
            for finished in (experiment.finished(LAST_STUDENT_STAGE), experiment.teachers()):
                if runs := [run for run in finished if seed in (None, run.data.tags["seed"])]:
                    require(
                        len(runs) == 1 or seed_of(runs[0]) != seed_of(runs[1]),
                        f"{title} trained several policies a seed; name one as runs:/ID/policy.safetensors",
                    )
                    return runs[0], title
        return None

    def _latest(self, finished_only: bool) -> tuple[Run, str] | None:
        for stages in (LAST_STUDENT_STAGE, "teacher/%"):
            for run in self._search(f"attributes.status = 'FINISHED' and tags.stage LIKE '{stages}'"):
                if "night" in run.data.params:  # A schedule must not change what the name means.
                    continue
                parent = self.store.client.get_run(run.data.tags[PARENT_TAG]).info
                if parent.status == "FINISHED" or not finished_only:
                    return run, parent.run_name
        return None

    def _search(self, query: str) -> Iterator[Run]:
        """Yield the newest runs first. A home of release 0.7.0 has its stages in the main experiment."""
        if not self._has_runs:
            return
        client, query = self.store.client, query + storage_filter(self._storage_id)
        experiments = filter(None, map(client.get_experiment_by_name, (EXPERIMENT, STAGES_EXPERIMENT)))
        search = partial(
            client.search_runs,
            [each.experiment_id for each in experiments],
            query,
            max_results=_RUNS_PER_PAGE,
        )
        page = search()
        yield from page
        while page.token:
            yield from (page := search(page_token=page.token))


def _is_experiment(run: Run) -> bool:
    return "seeds" in run.data.params


def _stage_run_ids(experiment_run: Run) -> list[str]:
    return [run_id for tag, run_id in experiment_run.data.tags.items() if tag.startswith(STAGE_RUN_PREFIX)]
