"""A command's MLflow runs: one for the experiment, a child for each stage, and one for each training seed."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain, count

from mlflow.entities import Metric

from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.core.progress import History
from aerograsp.pipeline.settings.naming import changed_settings, short_changes
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.stages.stage import CHECKPOINT, ERROR_FILE, OUTPUT, POLICY_FILE, Result, Stage
from aerograsp.pipeline.storage.base import Storage

from .curves import CurveLog
from .keyed_runs import KEY_TAG, KeyedRuns
from .registry import Registry, version_uri
from .seed_runs import LAST_STUDENT_STAGE, ExperimentName, SeedRun
from .store import EXPERIMENT, MlflowStore, retried

STAGES_EXPERIMENT = "stages"
PARENT_TAG, CHANGES_TAG, STAGE_RUN_PREFIX = "mlflow.parentRunId", "changes", "run."
_LATEST_ROWS_TAG = "aerograsp.latest_rows"
_TITLE_TAG, _SETTINGS_TAG = "aerograsp.title", "aerograsp.settings"
_MAX_TAG_LENGTH = 5000


class RunTracker:
    """The writer of a storage's MLflow runs. Only the driver has one, while it holds the storage's lock."""

    def __init__(
        self, store: MlflowStore, settings: Settings, name: ExperimentName, storage: str = ""
    ) -> None:
        """Open the experiment's run. `storage` is the storage's id, for a store that others use too."""
        store.ping()
        self.store, self._client = store, store.client
        self._settings, self._name = settings, name
        self._registered = f"teacher/{settings.teacher.curriculum[-1]}", LAST_STUDENT_STAGE
        self._runs_of_seeds, self._runs_of_stages = store.retry(
            lambda: [
                KeyedRuns(store, store.experiment_id(each), storage)
                for each in (EXPERIMENT, STAGES_EXPERIMENT)
            ]
        )
        self._logs: dict[str, CurveLog] = {}
        self.seed_runs: dict[int, SeedRun] = {}
        self.end_running("KILLED")  # we hold the lock, so whatever started these runs is dead
        self._naming_tags = {_TITLE_TAG: digest_of(name.title), _SETTINGS_TAG: name.settings_digest}
        if not settings.name:
            self._name = replace(name, title=store.retry(self._free_title))
        self.run_id = store.retry(self._open_experiment_run)

    @retried
    def follow_seeds(self) -> None:
        """Give each training seed a run of its own. This suits a plan with one chain of stages a seed."""
        for seed in self._settings.seeds:
            self.seed_runs[seed] = SeedRun(self.store, self._runs_of_seeds, self._settings, self._name, seed)

    @retried
    def start(self, stage: Stage) -> None:
        tags = {PARENT_TAG: self.run_id, "stage": stage.identity["stage"], "seed": str(stage.seed)}
        tags |= {f"input.{role}": parent.folder for role, parent in stage.parents.items()}
        parameters = dict(flatten(stage.identity))
        run_id = self._runs_of_stages.open(
            stage.key, stage.title, parameters, stage.identity, tags
        ).info.run_id
        self._logs[stage.key] = CurveLog(self._client, run_id, _LATEST_ROWS_TAG)
        self._link(stage, run_id)
        if seed_run := self._seed_run(stage):
            seed_run.restart(stage)

    @retried
    def log(self, stage: Stage, history: History) -> None:
        while not self._logs[stage.key].send(history):  # The stage is being trained afresh.
            self._runs_of_stages.supersede(self._logs[stage.key].run_id, stage.key, stage.title)
            self.start(stage)
        if seed_run := self._seed_run(stage):
            seed_run.log(stage, history)

    def finish(self, stage: Stage, result: Result, storage: Storage) -> None:
        """Complete the stage's run. A reused stage needs this too, as a kill may have cut its run short."""
        if run_id := stage.key not in self._logs and self.finished_run(stage):
            self._link(stage, run_id)
        else:
            names = [name for name in result.files if name not in result.own_shards]
            files = {
                name: storage.read(stage.file(name)) for name in names if not name.startswith(CHECKPOINT)
            }
            self._complete(stage, result, files | _output_files(stage, storage))
            storage.discard(stage.file(ERROR_FILE))  # It would be an earlier attempt's.
        if seed_run := self._seed_run(stage):
            seed_run.log(stage, result.history)
            seed_run.add_policy(stage.identity["stage"], storage.read(stage.file(POLICY_FILE)))

    @retried
    def finished_run(self, stage: Stage) -> str | None:
        run = self._runs_of_stages.find(stage.key)
        return run.info.run_id if run and run.info.status == "FINISHED" else None

    def fail(self, stage: Stage, details: str, storage: Storage) -> None:
        files = {ERROR_FILE: details.encode(errors="replace")}
        with suppress(RunFailed):  # The storage may be what failed.
            files |= _output_files(stage, storage.without_retries())
        self._put(stage, files)
        self.store.retry(lambda: self._client.set_terminated(self._logs[stage.key].run_id, "FAILED"))

    @retried
    def publish(self, texts: dict[str, str], metrics: dict[str, float]) -> None:
        """Attach tables and their headline metrics to the experiment's run."""
        for name, text in texts.items():
            self._client.log_text(self.run_id, text, name)
        start_time = self._client.get_run(self.run_id).info.start_time
        points = [Metric(key, value, start_time, 0) for key, value in metrics.items()]
        self._client.log_batch(self.run_id, points)

    def add_to_trend(self, experiment: str, name: str, metrics: dict[str, float], step: int) -> None:
        """Log the metrics to one run that outlives the commands, so that its curves span them."""
        points = [Metric(key, value, int(1000 * time.time()), step) for key, value in metrics.items()]

        def add() -> None:
            run = self.store.find_or_create_run(experiment, name, {KEY_TAG: digest_of(name)})
            self._client.set_terminated(run.run_id)
            self._client.log_batch(run.run_id, points)

        self.store.retry(add)

    @retried
    def end_running(self, status: str) -> None:
        for runs in (self._runs_of_seeds, self._runs_of_stages):
            runs.end_running(status)

    def end_seeds(self, complete: Collection[int]) -> None:
        """End the seeds' runs, so that one seed's failure does not mark the others as failed."""
        for seed, seed_run in self.seed_runs.items():
            seed_run.end("FINISHED" if seed in complete else "FAILED")

    def _free_title(self) -> str:
        """Return the default name, with a number if other settings or other code have had it before."""
        namesakes = self._runs_of_stages.search(f"tags.`{_TITLE_TAG}` = '{self._naming_tags[_TITLE_TAG]}'")
        titles = {run.data.tags[_SETTINGS_TAG]: run.info.run_name for run in namesakes}
        candidates = chain([self._name.title], (f"{self._name.title}-{number}" for number in count(2)))
        return titles.get(self._name.settings_digest) or next(
            title for title in candidates if title not in titles.values()
        )

    def _open_experiment_run(self) -> str:
        settings, name = self._settings, self._name
        parameters = {"profile": settings.profile, "seeds": settings.seeds} | changed_settings(settings)
        tags = {CHANGES_TAG: " ".join(short_changes(settings).values())[:_MAX_TAG_LENGTH] or "none"}
        return self._runs_of_stages.open(
            name.key, name.title, parameters, asdict(settings), tags | self._naming_tags
        ).info.run_id

    def _seed_run(self, stage: Stage) -> SeedRun | None:
        return None if stage.kind == "evaluation" else self.seed_runs.get(stage.seed)

    @retried
    def _link(self, stage: Stage, run_id: str) -> None:
        """Name the stage's run in the experiment's, since a reused stage is the child of an earlier one."""
        self._client.set_tag(self.run_id, f"{STAGE_RUN_PREFIX}{stage.title}", run_id)

    @retried
    def _complete(self, stage: Stage, result: Result, files: dict[str, bytes]) -> None:
        if stage.key not in self._logs:
            self.start(stage)
        self.log(stage, result.history)
        self._put(stage, files)
        if stage.identity["stage"] in self._registered:
            self._register(stage, result, self._logs[stage.key].run_id)
        self._client.set_terminated(self._logs[stage.key].run_id)

    @retried
    def _put(self, stage: Stage, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            self.store.put(self._logs[stage.key].run_id, name, data)

    def _register(self, stage: Stage, result: Result, run_id: str) -> None:
        registry = Registry(self.store)
        lineage = {"seed": str(stage.seed), "profile": self._settings.profile, "commit": commit()}
        lineage |= {name: text for name, text in (("variant", stage.label), ("night", stage.night)) if text}
        if init := stage.parents.get("init"):
            known = registry.find(stage.kind, init.weights)
            lineage |= {
                "init": version_uri(known) if known else str(self._settings.init),
                "init_weights": init.weights,
            }
        parent = stage.parents.get("teacher")
        if parent and (teacher := registry.find("teacher", parent.weights)):
            lineage["teacher"] = version_uri(teacher)
        registry.register(stage.kind, result.weights, run_id, lineage)


def _output_files(stage: Stage, storage: Storage) -> dict[str, bytes]:
    return {
        name: storage.read(stage.file(name))
        for name in storage.names(stage.folder)
        if name.startswith(OUTPUT) and name.endswith(".txt")
    }
