"""One Tune run for all of a command's stages. A stage becomes a trial once its parents have finished."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle, tune
from ray.tune.search import Searcher

from aerograsp.pipeline.cluster.capacity import resources_for
from aerograsp.pipeline.core.errors import Failure, RetryableError, WorkerDied
from aerograsp.pipeline.core.progress import Progress
from aerograsp.pipeline.settings.schema import ResourceRequest
from aerograsp.pipeline.stages.stage import Stage, StageJob

from .reporter import Reporter
from .stage_scheduler import StageScheduler
from .trial import StageTrial


def _lost_nodes() -> set[str]:
    return {node["NodeID"] for node in ray.nodes() if not node["Alive"]}


class _NotPickled:
    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher and its callbacks, for a restore that is never used here."""
        return {}


class _StageSearcher(_NotPickled, Searcher):
    def __init__(self, scheduler: StageScheduler, resources: dict[str, ResourceRequest]) -> None:
        super().__init__()
        self._scheduler, self._resources = scheduler, resources
        # This is counted once. If it followed the stages' timing, so would the learners and their weights.
        self._trials = max(sum(stage.kind != "evaluation" for stage in scheduler.ready), 1)

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if stage := self._scheduler.start_next():
            resources = resources_for(self._resources, stage.kind, self._trials)
            job = StageJob(stage, self._scheduler.storage, resources)
            # The job travels as bytes, so that the trial's own process need not import PyTorch to read it.
            return {"key": stage.key, "resources": resources, "job": cloudpickle.dumps(job)}
        return None if self._scheduler.running else Searcher.FINISHED

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """Do nothing. The callback updates the stage scheduler, since only it is given a trial's error."""


class _Callback(_NotPickled, tune.Callback):
    """A callback that passes trials' results to the reporter."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter, self._scheduler = reporter, reporter.scheduler
        self.failure: Failure | None = None
        """A failure in the driver itself. It is kept here because Tune would wrap it in a traceback."""

    def on_trial_start(self, *, trial: Any, **_: Any) -> None:
        with self._stage_of(trial) as stage:
            self._reporter.started(stage)

    def on_trial_result(self, *, trial: Any, result: dict[str, Any], **_: Any) -> None:
        with self._stage_of(trial) as stage:
            if "error" not in result:
                self._reporter.progressed(stage, Progress(**json.loads(result["progress"])))

    def on_trial_complete(self, *, trial: Any, **_: Any) -> None:
        with self._stage_of(trial) as stage:
            if "error" in (last := trial.last_result):
                self._retry_or_fail(stage, last["error"], last["cause"], last["traceback"])
            else:
                self._reporter.finished(stage)

    def on_trial_error(self, *, trial: Any, **_: Any) -> None:
        """Handle the death of the trial's own process. A trial reports its workers' errors as results."""
        with self._stage_of(trial) as stage:
            details = Path(trial.error_file).read_text()
            self._retry_or_fail(stage, WorkerDied.__name__, "the trial's process was lost", details)

    def _retry_or_fail(self, stage: Stage, error: str, cause: str, details: str) -> None:
        if error == WorkerDied.__name__:
            self._scheduler.worker_died(stage, cause, _lost_nodes())
        elif error == RetryableError.__name__:
            self._scheduler.retry(stage, cause)
        else:
            self._scheduler.fail(stage, cause)
        self._reporter.stopped(stage, details)

    @contextmanager
    def _stage_of(self, trial: Any) -> Iterator[Stage]:
        if self.failure:
            raise self.failure
        try:
            yield self._scheduler.started[trial.config["key"]]
        except Failure as failure:
            self.failure = failure
            raise


def run_stages(reporter: Reporter, resources: dict[str, ResourceRequest], scratch: Path) -> None:
    """Run every stage. Tune raises no error for a failed trial, so look in `scheduler.failures`."""
    for name in ("ray", "ray.tune"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    scheduler, callback = reporter.scheduler, _Callback(reporter)
    scheduler.lost_nodes = _lost_nodes()
    tuner = tune.Tuner(
        StageTrial,
        tune_config=tune.TuneConfig(
            search_alg=_StageSearcher(scheduler, resources),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch / "tune"),
            callbacks=[callback],
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )
    try:
        tuner.fit()
    finally:
        if callback.failure:
            raise callback.failure
