"""MLflow runs: a parent for the experiment and a child for each stage and seed, found again by a tag."""

import json
import secrets
import time
from dataclasses import asdict, dataclass
from typing import Any

from mlflow.entities import Metric, Param, Run

from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.progress import History
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.stages.stage import CHECKPOINT, Result, Stage
from aerograsp.pipeline.storage.base import Storage

from .names import parameter_key
from .registry import Registry, version_uri
from .store import MlflowStore, retried

EXPERIMENT = "aerograsp"
STORAGE_TAG = "aerograsp.storage"
_KEY_TAG, _LATEST_ROWS_TAG, _PARENT_TAG = "aerograsp.key", "aerograsp.latest_rows", "mlflow.parentRunId"
_ID_FILE = "storage.id"


def storage_id(storage: Storage) -> str:
    """Return the id that marks this storage's runs on a shared server, whatever the storage's address."""
    if not storage.exists(_ID_FILE):
        storage.write(_ID_FILE, secrets.token_hex(8).encode())
    return storage.read(_ID_FILE).decode()


def find_run(store: MlflowStore, experiment: str, key: str, storage: str) -> Run | None:
    runs = store.client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{key}'{_storage_filter(storage)}")
    return runs[0] if runs else None


def _storage_filter(storage: str) -> str:
    return f" and tags.`{STORAGE_TAG}` = '{storage}'" if storage else ""


@dataclass(frozen=True)
class _SentRows:
    """The rows of a stage's history that were last sent to its run."""

    first: int = 0
    end: int = 0
    time_ms: int = 0
    digest: str = digest_of([])
    """The digest of the history up to `end`."""


class RunTracker:
    """The writer of a storage's MLflow runs. Only the driver has one, while it holds the storage's lock.

    A kill or an outage can fall between any two writes, even within one `log_batch`. So each write is safe to
    repeat: MLflow keeps one copy of a point that is sent again with the same timestamp.
    """

    def __init__(self, store: MlflowStore, settings: Settings, name: str, storage: str = "") -> None:
        """Open the experiment's run. `storage` is the storage's id, for a store that others use too."""
        self.store, self._storage, self._profile = store, storage, settings.profile
        self._client, self._experiment = store.retry(lambda: (store.client, store.experiment_id(EXPERIMENT)))
        self._registered = f"teacher/{settings.teacher.curriculum[-1]}", "student/consolidation"
        self._runs: dict[str, str] = {}
        self._status_before: dict[str, str] = {}
        self._sent: dict[str, int] = {}
        self.end_running("KILLED")  # we hold the lock, so whatever started these runs is dead
        self.run_id = store.retry(lambda: self._open_run(name, name, asdict(settings), {}))

    @retried
    def start(self, stage: Stage) -> None:
        tags = {_PARENT_TAG: self.run_id, "stage": stage.identity["stage"], "seed": str(stage.seed)}
        tags |= {f"input.{role}": parent.folder for role, parent in stage.parents.items()}
        self._runs[stage.key] = self._open_run(stage.key, stage.title, stage.identity, tags)
        self._sent.pop(stage.key, None)  # the stage may resume from an earlier checkpoint

    @retried
    def log(self, stage: Stage, history: History) -> None:
        """Add the rows that the run lacks, so that a resumed stage's curves have no gap and no repeat."""
        sent = self._sent.pop(stage.key, None)  # if a write fails, the count stays unknown
        if sent is None:
            sent = self._catch_up(stage, history)
        if sent < len(history):
            rows = _SentRows(sent, len(history), int(1000 * time.time()), digest_of(history))
            self._client.set_tag(self._runs[stage.key], _LATEST_ROWS_TAG, json.dumps(asdict(rows)))
            sent = self._send(stage, history, rows)
        self._sent[stage.key] = sent

    def finish(self, stage: Stage, result: Result, storage: Storage) -> None:
        """Complete the stage's run. A reused stage needs this too, as a kill may have cut its run short."""
        if not (run_id := stage.key not in self._runs and self.finished_run(stage)):
            names = [name for name in result.files if stage.file(name) not in result.shards]
            files = {
                name: storage.read(stage.file(name)) for name in names if not name.startswith(CHECKPOINT)
            }
            run_id = self._complete(stage, result, files)
        self.store.retry(lambda: self._client.set_tag(self.run_id, f"run.{stage.title}", run_id))

    @retried
    def finished_run(self, stage: Stage) -> str | None:
        run = find_run(self.store, self._experiment, stage.key, self._storage)
        return run.info.run_id if run and run.info.status == "FINISHED" else None

    @retried
    def fail(self, stage: Stage, details: str) -> None:
        self._client.log_text(self._runs[stage.key], details, "error.txt")
        self._client.set_terminated(self._runs[stage.key], "FAILED")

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
            run = self.store.find_or_create_run(experiment, name, {_KEY_TAG: digest_of(name)})
            self._client.set_terminated(run.run_id)
            self._client.log_batch(run.run_id, points)

        self.store.retry(add)

    @retried
    def end_running(self, status: str) -> None:
        query = f"attributes.status = 'RUNNING'{_storage_filter(self._storage)}"
        for run in self._client.search_runs([self._experiment], query):
            if _KEY_TAG in run.data.tags:
                self._client.set_terminated(run.info.run_id, status)

    @retried
    def _complete(self, stage: Stage, result: Result, files: dict[str, bytes]) -> str:
        if stage.key not in self._runs:
            self.start(stage)
        self.log(stage, result.history)
        run_id = self._runs[stage.key]
        for name, data in files.items():
            self.store.put(run_id, name, data)
        if stage.identity["stage"] in self._registered:
            self._register(stage, result, run_id)
        self._client.set_terminated(run_id)
        return run_id

    def _register(self, stage: Stage, result: Result, run_id: str) -> None:
        registry = Registry(self.store)
        lineage = {"seed": str(stage.seed), "profile": self._profile, "commit": commit()}
        lineage |= {name: text for name, text in (("variant", stage.label), ("night", stage.night)) if text}
        parent = stage.parents.get("teacher")
        if parent and (teacher := registry.find("teacher", parent.weights)):
            lineage["teacher"] = version_uri(teacher)
        registry.register(stage.kind, result.weights, run_id, lineage)

    def _catch_up(self, stage: Stage, history: History) -> int:
        """Finish sending what an earlier command began to send. Return how many rows the run then has."""
        tags = self._client.get_run(self._runs[stage.key]).data.tags
        rows = _SentRows(**json.loads(tags.get(_LATEST_ROWS_TAG, "{}")))
        if rows.digest == digest_of(history[: rows.end]):
            return self._send(stage, history, rows)
        self._supersede(stage)
        return 0

    def _send(self, stage: Stage, history: History, rows: _SentRows) -> int:
        points = [
            Metric(name, value, rows.time_ms, step)
            for step, values in history[rows.first : rows.end]
            for name, value in values.items()
        ]
        self._client.log_batch(self._runs[stage.key], points)
        return rows.end

    def _supersede(self, stage: Stage) -> None:
        """Give a retrained stage a new run. The old run keeps its curves and its policy."""
        old = self._runs[stage.key]
        self._client.update_run(old, self._status_before[old], f"{stage.title} (superseded)")
        self._client.set_tag(old, _KEY_TAG, "superseded")
        self.start(stage)

    def _open_run(self, key: str, name: str, config: dict[str, Any], tags: dict[str, str]) -> str:
        tags = {**tags, _KEY_TAG: key, "mlflow.source.git.commit": commit()}
        tags |= {STORAGE_TAG: self._storage} if self._storage else {}
        run = find_run(self.store, self._experiment, key, self._storage)
        run = run or self._client.create_run(self._experiment, tags=tags, run_name=name)
        run_id = run.info.run_id
        self._status_before.setdefault(run_id, run.info.status)
        self._client.update_run(run_id, status="RUNNING")
        parameters = {parameter_key(key): str(value) for key, value in flatten(config)}
        if missing := [Param(key, text) for key, text in parameters.items() if key not in run.data.params]:
            self._client.log_text(run_id, json.dumps(config, indent=2), "config.json")
            self._client.log_batch(run_id, params=missing)
        return run_id
