"""One Tune run for all the stages of a command. Each becomes a trial once its parents have finished."""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from aerograsp.pipeline.cluster.capacity import resources_for
from aerograsp.pipeline.errors import Failure, Setback, WorkerDied
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.tracking.runs import Tracker

from .agenda import Agenda
from .stage import Job, Stage
from .trial import StageTrial, as_failure


def _lost_nodes() -> set[str]:
    return {node["NodeID"] for node in ray.nodes() if not node["Alive"]}


class _NotSaved:
    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher and its callbacks, for a restore that is never used here."""
        return {}


class _NextStage(_NotSaved, Searcher):
    def __init__(self, agenda: Agenda, settings: Settings) -> None:
        super().__init__()
        self._agenda, self._settings = agenda, settings

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if stage := self._agenda.take():
            resources = resources_for(self._settings, stage.package)
            job = Job(stage, self._agenda.storage, stage.provenance() | {"resources": asdict(resources)})
            return {"job": job, "resources": resources}
        return None if self._agenda.under_way else Searcher.FINISHED

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """The reporter tells the agenda, since it alone is given a trial's error."""


class _Reporter(_NotSaved, tune.Callback):
    """Passes what trials report to the agenda, MLflow and the progress bars."""

    def __init__(self, agenda: Agenda, tracker: Tracker, bars: Progress) -> None:
        self._agenda, self._tracker, self._bars = agenda, tracker, bars
        self._bar: dict[str, TaskID] = {}
        self.failure: Failure | None = None
        """The driver's own, which Tune would wrap in a traceback."""

    def on_trial_start(self, *, trial: Any, **_: Any) -> None:
        with self._about(trial) as stage:
            self._tracker.start(stage)
            if stage.key not in self._bar:
                self._bar[stage.key] = self._bars.add_task(stage.title, total=1)
            self._log(f"{stage.title}: started")

    def on_trial_result(self, *, trial: Any, result: dict[str, Any], **_: Any) -> None:
        with self._about(trial) as stage:
            self._agenda.advanced(stage, result["progress"])
            self._tracker.log(stage, json.loads(result["history"]))
            self._bars.update(self._bar[stage.key], completed=result["progress"])

    def on_trial_complete(self, *, trial: Any, **_: Any) -> None:
        with self._about(trial) as stage:
            if result := self._agenda.close(stage):
                self._tracker.finish(stage, result, self._agenda.storage)
                self._log(f"{stage.title}: done")

    def on_trial_error(self, *, trial: Any, **_: Any) -> None:
        with self._about(trial) as stage:
            # get_error() looks in Tune's storage, to which these files have not yet been copied.
            error = trial.pickled_error_file and pickle.loads(Path(trial.pickled_error_file).read_bytes())
            failure = as_failure(error or None)
            if isinstance(failure, WorkerDied):
                retried = self._agenda.worker_died(stage, str(failure), _lost_nodes())
            elif isinstance(failure, Setback):
                retried = self._agenda.try_again(stage, str(failure))
            else:
                self._agenda.fail(stage, str(failure))
                retried = False
            if retried:
                return
            self._tracker.start(stage)
            self._tracker.fail(stage, Path(trial.error_file).read_text())

    @contextmanager
    def _about(self, trial: Any) -> Iterator[Stage]:
        if self.failure:
            raise self.failure
        try:
            yield trial.config["job"].stage
        except Failure as failure:
            self.failure = failure
            raise

    def _log(self, line: str) -> None:
        if self._bars.disable:
            self._bars.console.print(line)


def run_sweep(agenda: Agenda, settings: Settings, tracker: Tracker, console: Console, scratch: Path) -> None:
    """Failed trials are left in the agenda, since Tune itself raises no error for them."""
    for name in ("ray", "ray.tune"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    columns = TextColumn("{task.description:42}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, disable=not console.is_terminal)
    agenda.lost_nodes = _lost_nodes()
    reporter = _Reporter(agenda, tracker, bars)
    tuner = tune.Tuner(
        StageTrial,
        tune_config=tune.TuneConfig(
            search_alg=_NextStage(agenda, settings),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch / "tune"),
            callbacks=[reporter],
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )
    try:
        with bars:
            tuner.fit()
    finally:
        if reporter.failure:
            raise reporter.failure
