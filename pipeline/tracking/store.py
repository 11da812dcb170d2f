"""The MLflow store: the server at MLFLOW_TRACKING_URI, or else a file in the home."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import requests
from boto3.exceptions import S3UploadFailedError
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import RunInfo, ViewType
from mlflow.exceptions import MlflowException

from aerograsp.pipeline.core.errors import BadInput, RunFailed, require, without_secrets
from aerograsp.pipeline.core.interrupts import uninterrupted
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.core.retry import retry
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.schema import Locations
from aerograsp.pipeline.storage import bucket

from .address import server_uri
from .relocation import moved_roots, relocate

T = TypeVar("T")
P = ParamSpec("P")
EXPERIMENT = "aerograsp"
"""The experiment with a run for each training seed."""
EVALUATIONS = "evaluations"
"""The experiment of `evaluate`. That command needs no storage, so its files stay in the home."""
_IN_STORAGE = f"name != 'Default' and name != '{EVALUATIONS}'"  # MLflow creates the first itself
ALREADY_EXISTS, NOT_FOUND = "RESOURCE_ALREADY_EXISTS", ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def store_uri(home: Path) -> str:
    # SQLAlchemy decodes the path, and would take a ? for the start of options.
    return "sqlite:///" + str(home / "mlflow.db").replace("%", "%25").replace("?", "%3F")


class MlflowStore:
    def __init__(self, locations: Locations, server: str | None = None) -> None:
        self.server, self.home = server_uri() if server is None else server, user_path(locations.home)
        self.uri = self.server or store_uri(self.home)
        self.name = without_secrets(self.server) or str(self.home)
        self.ui = without_secrets(self.server) or f"http://127.0.0.1:{locations.port}"
        self._patience_s, self._has_responded, self._in_attempt = locations.patience_s, False, False
        # A server chooses its own artifact location, so that its users need no key to our storage.
        self._artifacts = "" if self.server else _artifacts_uri(locations)
        self._folders = [self.home / "artifacts"]
        if locations.storage and not bucket_address(locations.storage):
            self._folders.insert(0, user_path(locations.storage) / "artifacts")

    @classmethod
    def existing(cls, locations: Locations) -> "MlflowStore":
        """Open a store that must exist. MLflow itself would create an empty one at a mistyped home."""
        if not (store := cls(locations)).exists:
            raise BadInput(f"there are no runs in {store.home}; train first, or choose another home=")
        return store

    @property
    def exists(self) -> bool:
        return bool(self.server) or os.path.isfile(self.home / "mlflow.db")  # noqa: PTH113 (Path's can raise)

    @cached_property
    def client(self) -> MlflowClient:
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        if self.exists and not self.server:
            self._relocate_if_moved()
        with self._creation_lock():
            client = MlflowClient(self.uri, self.uri)
        # An experiment's artifact location is fixed, and without its endpoint MLflow would try AWS.
        experiments = (
            [] if self.server else client.search_experiments(ViewType.ALL, filter_string=_IN_STORAGE)
        )
        for experiment in experiments:
            stored = experiment.artifact_location
            on_s3 = any(uri.startswith("s3:") for uri in (stored, self._artifacts))
            require(
                stored == self._artifacts or not on_s3,
                f"the runs in {self.home} keep their files in {stored}; give the storage= that they were made"
                " with, or another home=",
            )
        return client

    def retry(self, work: Callable[[], T]) -> T:
        """Call `work`, and retry it through an outage if the store has responded before.

        Ctrl-C waits for an attempt to end, since an interrupted one could leave SQLite locked.
        """
        if self._in_attempt:
            return work()

        def attempt() -> T:
            with uninterrupted():
                self._in_attempt = True
                try:
                    return work()
                finally:
                    self._in_attempt = False

        patience_s = self._patience_s if self._has_responded else 0
        try:
            result = retry(f"MLflow at {self.name}", patience_s, self._is_outage, attempt)
        except (MlflowException, OSError, sqlite3.Error, BotoCoreError, ClientError) as error:
            raise RunFailed(f"MLflow at {self.name}: {str(error).splitlines()[0]}") from error
        self._has_responded = True
        return result

    def stop_waiting(self) -> None:
        self._patience_s = 0

    def ping(self) -> None:
        """Fail at once if the store is away. Call this before any `retry` whose work may not contact it."""
        self.retry(lambda: self.client.get_experiment_by_name("Default"))

    def runs_page(self) -> str:
        """Return the address of the page that lists the training seeds, or else of the newest experiment."""
        experiments = sorted(self.client.search_experiments(), key=lambda each: each.name != EXPERIMENT)
        for experiment_id in (experiment.experiment_id for experiment in experiments):
            if self.client.search_runs([experiment_id], max_results=1):
                return f"{self.ui}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
        return self.ui

    def experiment_id(self, name: str) -> str:
        """Return the experiment's id. Create the experiment if it is missing, or restore it if deleted."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # Without this tag, the UI offers to take the experiment for one of language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            with suppress_codes(ALREADY_EXISTS):
                return self.client.create_experiment(name, self._artifact_location(name), tags)
            return self.experiment_id(name)  # another user of the server was first
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def find_or_create_run(self, experiment: str, name: str, tags: dict[str, str]) -> RunInfo:
        """Return the experiment's run that has these tags. If there is none, create it with this name."""
        experiment_id = self.experiment_id(experiment)
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        runs = self.client.search_runs([experiment_id], query)
        return (runs[0] if runs else self.client.create_run(experiment_id, tags=tags, run_name=name)).info

    def put(self, run_id: str, name: str, data: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(data)
            self.client.log_artifact(run_id, str(Path(folder, name)))

    def get(self, run_id: str, name: str) -> bytes | None:
        """Return an artifact's bytes, or None if the run or the file is not in this store."""
        return self.retry(lambda: self._download(run_id, name))

    def _download(self, run_id: str, name: str) -> bytes | None:
        artifacts = []
        with suppress_codes(*NOT_FOUND):
            artifacts = self.client.list_artifacts(run_id, name.rpartition("/")[0] or None)
        if name not in (artifact.path for artifact in artifacts):
            return None
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()

    def _artifact_location(self, experiment: str) -> str | None:
        if self.server:
            return None
        return (self.home / "artifacts").as_uri() if experiment == EVALUATIONS else self._artifacts

    def _creation_lock(self) -> AbstractContextManager[object]:
        """Return a lock on opening a store in a file, since two commands cannot create it at once."""
        if self.server or not os.access(self.home, os.W_OK):
            return nullcontext()
        return FileLock(self.home / ".mlflow.lock")

    def _relocate_if_moved(self) -> None:
        database = self.home / "mlflow.db"
        if not (moves := moved_roots(database, self._folders)):
            return
        if not (os.access(database, os.W_OK) and os.access(self.home, os.W_OK)):
            self._copy = tempfile.TemporaryDirectory(prefix="aerograsp-")  # it lasts as long as this object
            database = Path(shutil.copyfile(database, Path(self._copy.name, database.name)))
            self.uri = store_uri(database.parent)
        relocate(database, moves)

    def _is_outage(self, error: BaseException) -> bool:
        if isinstance(error, MlflowException):
            return bool(self.server) and error.get_http_status_code() in (429, *range(500, 600))
        if isinstance(error, requests.RequestException):
            return error.response is None or error.response.status_code >= 500
        return isinstance(error, S3UploadFailedError) or bucket.is_outage(error)


@contextmanager
def suppress_codes(*error_codes: str) -> Iterator[None]:
    """Suppress an MlflowException that has one of these error codes."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


def retried(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """Wrap a method in `self.store.retry`. The method must be safe to repeat."""

    @wraps(method)
    def wrapper(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.store.retry(lambda: method(self, *args, **kwargs))

    return wrapper


def _artifacts_uri(locations: Locations) -> str:
    if not (address := bucket_address(locations.storage)):
        return (user_path(locations.storage or locations.home) / "artifacts").as_uri()
    name, prefix, endpoint = address
    if endpoint:
        os.environ["MLFLOW_S3_ENDPOINT_URL"] = endpoint  # MLflow takes the endpoint in no other way
    return f"s3://{name}/{prefix}artifacts"
