"""Running stages as the trials of one Tune job."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from rich.progress import Progress

from .stage import Job, Stage
from .storage import Storage
from .tracking import Tracker


class _Reporter(tune.Callback):
    """Passes what trials report to MLflow and to the progress bars."""

    def __init__(self, tracker: Tracker, storage: Storage, bars: Progress, stages: list[Stage]) -> None:
        self._tracker, self._storage, self._bars = tracker, storage, bars
        self._bar = {stage.key: bars.add_task(stage.title, total=1, start=False) for stage in stages}
        self.errors: dict[str, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that is never used here."""
        return {}

    def on_trial_start(self, *, trial: Any, **_: Any) -> None:
        stage = trial.config["job"].stage
        self._tracker.start(stage)
        self._bars.start_task(self._bar[stage.key])

    def on_trial_result(self, *, trial: Any, result: dict[str, Any], **_: Any) -> None:
        stage = trial.config["job"].stage
        self._tracker.log(stage, json.loads(result["history"]))
        self._bars.update(self._bar[stage.key], completed=result["progress"])

    def on_trial_complete(self, *, trial: Any, **_: Any) -> None:
        stage = trial.config["job"].stage
        if result := stage.result(self._storage):
            self._tracker.finish(stage, result, self._storage)

    def on_trial_error(self, *, trial: Any, **_: Any) -> None:
        # get_error() looks in Tune's storage, to which this file has not yet been copied.
        stage, details = trial.config["job"].stage, Path(trial.error_file).read_text()
        self.errors[stage.key] = details.strip().splitlines()[-1]
        self._tracker.start(stage)
        self._tracker.fail(stage, details)


def run_job(
    trainable: type | Callable[..., Any],
    shared: dict[str, Any],
    stages: list[Stage],
    storage: Storage,
    tracker: Tracker,
    bars: Progress,
    scratch: Path,
) -> dict[str, str]:
    """Returns the last line of each failed trial's error by stage key, since Tune itself raises none."""
    for name in ("ray", "ray.rllib", "ray.tune"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    reporter = _Reporter(tracker, storage, bars, stages)
    jobs = [Job(stage, storage, stage.provenance()) for stage in stages]
    tune.Tuner(
        trainable,
        param_space={**shared, "job": tune.grid_search(jobs)},
        tune_config=tune.TuneConfig(
            reuse_actors=not isinstance(trainable, type), trial_dirname_creator=lambda trial: trial.trial_id
        ),
        run_config=tune.RunConfig(
            name=stages[0].key,
            storage_path=str(scratch),
            callbacks=[reporter],
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
    return reporter.errors
