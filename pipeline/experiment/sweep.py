"""One Tune run for all the stages of a command. Each becomes a trial once its parents have finished."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher
from rich.progress import Progress, TaskID

from aerograsp.pipeline.settings.schema import Settings

from .agenda import Agenda
from .cluster import resources_for
from .stage import Job
from .tracking import Tracker
from .trial import StageTrial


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

    def on_trial_start(self, *, trial: Any, **_: Any) -> None:
        stage = trial.config["job"].stage
        self._tracker.start(stage)
        self._bar[stage.key] = self._bars.add_task(stage.title, total=1)

    def on_trial_result(self, *, trial: Any, result: dict[str, Any], **_: Any) -> None:
        stage = trial.config["job"].stage
        self._tracker.log(stage, json.loads(result["history"]))
        self._bars.update(self._bar[stage.key], completed=result["progress"])

    def on_trial_complete(self, *, trial: Any, **_: Any) -> None:
        stage = trial.config["job"].stage
        if result := self._agenda.close(stage):
            self._tracker.finish(stage, result, self._agenda.storage)

    def on_trial_error(self, *, trial: Any, **_: Any) -> None:
        # get_error() looks in Tune's storage, to which this file has not yet been copied.
        stage, details = trial.config["job"].stage, Path(trial.error_file).read_text()
        self._agenda.fail(stage, details.strip().splitlines()[-1])
        self._tracker.start(stage)
        self._tracker.fail(stage, details)


def run_sweep(agenda: Agenda, settings: Settings, tracker: Tracker, bars: Progress, scratch: Path) -> None:
    """Failed trials are left in the agenda, since Tune itself raises no error for them."""
    for name in ("ray", "ray.tune"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    tune.Tuner(
        StageTrial,
        param_space={"scratch": scratch},
        tune_config=tune.TuneConfig(
            search_alg=_NextStage(agenda, settings),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch),
            callbacks=[_Reporter(agenda, tracker, bars)],
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
