"""The runs of one MLflow experiment, each found again by a key in its tags."""

import json
import secrets
from typing import Any

from mlflow.entities import Param, Run

from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.storage.base import Storage

from .names import parameter_key
from .store import MlflowStore

KEY_TAG, STORAGE_TAG = "aerograsp.key", "aerograsp.storage"
STORAGE_ID_FILE = "storage.id"


def storage_id(storage: Storage) -> str:
    """Return the id that marks this storage's runs on a shared server, whatever the storage's address."""
    if not storage.exists(STORAGE_ID_FILE):
        storage.write(STORAGE_ID_FILE, secrets.token_hex(8).encode())
    return storage.read(STORAGE_ID_FILE).decode()


def stage_key(stage_run: Run) -> str:
    """Return the key of a run's stage, even if the run has been superseded."""
    return stage_run.data.tags[KEY_TAG].rpartition("-")[2]


def storage_filter(storage: str) -> str:
    return f" and tags.`{STORAGE_TAG}` = '{storage}'" if storage else ""


class KeyedRuns:
    def __init__(self, store: MlflowStore, experiment_id: str, storage: str = "") -> None:
        """`storage` is the storage's id, for a store that others use too."""
        self._client, self._experiment_id, self._storage = store.client, experiment_id, storage
        self._status_before: dict[str, str] = {}

    def find(self, key: str) -> Run | None:
        return next(iter(self.search(f"tags.`{KEY_TAG}` = '{key}'")), None)

    def open(
        self, key: str, name: str, parameters: dict[str, Any], config: dict[str, Any], tags: dict[str, str]
    ) -> Run:
        """Find or create the run, mark it as running, and log its parameters and `config.json` once."""
        tags = {**tags, KEY_TAG: key, "mlflow.source.git.commit": commit()}
        tags |= {STORAGE_TAG: self._storage} if self._storage else {}
        run = self.find(key) or self._client.create_run(self._experiment_id, tags=tags, run_name=name)
        run_id = run.info.run_id
        self._status_before.setdefault(run_id, run.info.status)
        self._client.update_run(run_id, status="RUNNING")
        texts = {parameter_key(key): str(value) for key, value in parameters.items()}
        if missing := [Param(key, text) for key, text in texts.items() if key not in run.data.params]:
            self._client.log_text(run_id, json.dumps(config, indent=2), "config.json")
            self._client.log_batch(run_id, params=missing)
        return run

    def supersede(self, run_id: str, key: str, name: str) -> None:
        """Take a run's key away, so that its work gets a new run. It keeps its curves and its files."""
        self._client.update_run(run_id, self._status_before[run_id], f"{name} (superseded)")
        self._client.set_tag(run_id, KEY_TAG, f"superseded-{key}")

    def end_running(self, status: str) -> None:
        for run in self.search("attributes.status = 'RUNNING'"):
            if KEY_TAG in run.data.tags:
                self._client.set_terminated(run.info.run_id, status)

    def search(self, query: str) -> list[Run]:
        return self._client.search_runs([self._experiment_id], query + storage_filter(self._storage))
