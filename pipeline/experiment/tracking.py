"""MLflow: one run for the experiment, and a child for each stage and seed, found again by a stable tag."""

import json
import logging
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from aerograsp.pipeline.errors import BadInput
from aerograsp.pipeline.settings.checks import flatten
from aerograsp.pipeline.settings.schema import Settings

from .interrupts import uninterrupted
from .source import commit
from .stage import CHECKPOINT_FILE, History, Result, Stage, digest_of
from .storage import Storage

EXPERIMENT = "aerograsp"
_KEY, _LATEST, _PARENT = "aerograsp.key", "aerograsp.latest_rows", "mlflow.parentRunId"


def store_uri(home: Path) -> str:
    # SQLAlchemy decodes the path, and would take a ? for the start of options.
    return "sqlite:///" + str(home / "mlflow.db").replace("%", "%25").replace("?", "%3F")


def existing_store_uri(home: Path) -> str:
    """For readers, where MLflow would otherwise make an empty store at a mistyped home."""
    if not os.path.isfile(home / "mlflow.db"):  # noqa: PTH113 (Path's raises at an overlong name)
        raise BadInput(f"there are no runs in {home}; train first, or choose another home=")
    return store_uri(home)


def open_store(home: Path) -> MlflowClient:
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return MlflowClient(store_uri(home), store_uri(home))


def experiment_id(client: MlflowClient, home: Path, name: str) -> str:
    """It is made, or restored, if need be."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        training = {
            "mlflow.experimentKind": "custom_model_development"
        }  # the UI would assume language models
        return client.create_experiment(name, (home / "artifacts").as_uri(), training)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def find_run(client: MlflowClient, experiment: str, key: str) -> Run | None:
    runs = client.search_runs([experiment], f"tags.`{_KEY}` = '{key}'")
    return runs[0] if runs else None


@dataclass(frozen=True)
class _Rows:
    """The rows of a stage's history that were last sent to its run."""

    first: int = 0
    end: int = 0
    time_ms: int = 0
    digest: str = digest_of([])
    """Of the history up to `end`."""


class Tracker:
    """Only the driver writes to the store, and only while it holds the home's lock.

    A kill can fall between any two writes, even within one `log_batch`. So each is safe to repeat: MLflow
    keeps one copy of a point that is sent again with the same time. Ctrl-C waits for a write to end,
    since one that it cut short could leave SQLite locked against marking the runs as killed.
    """

    @uninterrupted()
    def __init__(self, home: Path, settings: Settings, name: str) -> None:
        self._client = open_store(home)
        self._experiment = experiment_id(self._client, home, EXPERIMENT)
        self._runs: dict[str, str] = {}
        self._status_before: dict[str, str] = {}
        self._sent: dict[str, int] = {}
        self.end_running("KILLED")  # the lock is ours, so whatever ran these is dead
        self.run_id = self._open(name, name, asdict(settings), {})

    @uninterrupted()
    def start(self, stage: Stage) -> None:
        tags = {_PARENT: self.run_id, "stage": stage.identity["stage"], "seed": str(stage.seed)}
        tags |= {f"input.{role}": parent.folder for role, parent in stage.parents.items()}
        self._runs[stage.key] = self._open(stage.key, stage.title, stage.identity, tags)

    @uninterrupted()
    def log(self, stage: Stage, history: History) -> None:
        """Add the rows that the run lacks, so that a resumed stage's curves have no gap and no repeat."""
        if stage.key not in self._sent:
            self._sent[stage.key] = self._catch_up(stage, history)
        if self._sent[stage.key] < len(history):
            rows = _Rows(self._sent[stage.key], len(history), int(1000 * time.time()), digest_of(history))
            self._client.set_tag(self._runs[stage.key], _LATEST, json.dumps(asdict(rows)))
            self._sent[stage.key] = self._send(stage, history, rows)

    @uninterrupted()
    def finish(self, stage: Stage, result: Result, storage: Storage) -> None:
        """Also for a stage that was reused, whose run a kill may have left incomplete."""
        if stage.key not in self._runs:
            if earlier := self.finished_run(stage):
                self._client.set_tag(self.run_id, f"run.{stage.title}", earlier)
                return
            self.start(stage)
        self.log(stage, result.history)
        run_id = self._runs[stage.key]
        for name in result.files:
            if name != CHECKPOINT_FILE and stage.file(name) not in result.shards:
                self._client.log_artifact(run_id, storage.location(stage.file(name)))
        self._client.set_tag(self.run_id, f"run.{stage.title}", run_id)
        self._client.set_terminated(run_id)

    def finished_run(self, stage: Stage) -> str | None:
        run = find_run(self._client, self._experiment, stage.key)
        return run.info.run_id if run and run.info.status == "FINISHED" else None

    @uninterrupted()
    def fail(self, stage: Stage, details: str) -> None:
        self._client.log_text(self._runs[stage.key], details, "error.txt")
        self._client.set_terminated(self._runs[stage.key], "FAILED")

    @uninterrupted()
    def publish(self, texts: dict[str, str], metrics: dict[str, float]) -> None:
        """Attach tables and their headline figures to the experiment's run."""
        for name, text in texts.items():
            self._client.log_text(self.run_id, text, name)
        began = self._client.get_run(self.run_id).info.start_time
        self._client.log_batch(self.run_id, [Metric(key, value, began, 0) for key, value in metrics.items()])

    @uninterrupted()
    def end_running(self, status: str) -> None:
        for run in self._client.search_runs([self._experiment], "attributes.status = 'RUNNING'"):
            if _KEY in run.data.tags:
                self._client.set_terminated(run.info.run_id, status)

    def _catch_up(self, stage: Stage, history: History) -> int:
        """Complete what an earlier command began to send. Returns how many rows the run then has."""
        tags = self._client.get_run(self._runs[stage.key]).data.tags
        rows = _Rows(**json.loads(tags.get(_LATEST, "{}")))
        if rows.digest == digest_of(history[: rows.end]):
            return self._send(stage, history, rows)
        self._supersede(stage)
        return 0

    def _send(self, stage: Stage, history: History, rows: _Rows) -> int:
        points = [
            Metric(name, value, rows.time_ms, step)
            for step, values in history[rows.first : rows.end]
            for name, value in values.items()
        ]
        self._client.log_batch(self._runs[stage.key], points)
        return rows.end

    def _supersede(self, stage: Stage) -> None:
        """A stage that is trained afresh gets a new run, and the old one keeps its curves and its policy."""
        old = self._runs[stage.key]
        self._client.update_run(old, self._status_before[old], f"{stage.title} (superseded)")
        self._client.delete_tag(old, _KEY)
        self.start(stage)

    def _open(self, key: str, name: str, facts: dict[str, Any], tags: dict[str, str]) -> str:
        tags = {**tags, _KEY: key, "mlflow.source.git.commit": commit()}
        run = find_run(self._client, self._experiment, key) or self._client.create_run(
            self._experiment, tags=tags, run_name=name
        )
        run_id = run.info.run_id
        self._status_before.setdefault(run_id, run.info.status)
        self._client.update_run(run_id, status="RUNNING")
        if missing := [Param(key, str(value)) for key, value in flatten(facts) if key not in run.data.params]:
            self._client.log_text(run_id, json.dumps(facts, indent=2), "config.json")
            self._client.log_batch(run_id, params=missing)
        return run_id
