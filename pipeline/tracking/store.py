"""The MLflow store: the server at MLFLOW_TRACKING_URI, or else a file in the home."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import requests
from boto3.exceptions import S3UploadFailedError
from botocore.exceptions import BotoCoreError, ClientError
from mlflow import MlflowClient
from mlflow.entities import ViewType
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

Answer = TypeVar("Answer")
Arguments = ParamSpec("Arguments")
_OURS = "name != 'Default'"


def store_uri(home: Path) -> str:
    # SQLAlchemy decodes the path, and would take a ? for the start of options.
    return "sqlite:///" + str(home / "mlflow.db").replace("%", "%25").replace("?", "%3F")


class MlflowStore:
    def __init__(self, locations: Locations, server: str | None = None) -> None:
        self.server, self.home = server_uri() if server is None else server, user_path(locations.home)
        self.uri = self.server or store_uri(self.home)
        self.name = without_secrets(self.server) or str(self.home)
        self.ui = without_secrets(self.server) or f"http://127.0.0.1:{locations.port}"
        self._patience_s, self._answered, self._busy = locations.patience_s, False, False
        # A server decides for itself, so that those who read its runs need no key to our storage.
        self._artifacts = "" if self.server else _artifacts_uri(locations)
        self._folders = [self.home / "artifacts"]
        if locations.storage and not bucket_address(locations.storage):
            self._folders.insert(0, user_path(locations.storage) / "artifacts")

    @classmethod
    def existing(cls, locations: Locations) -> "MlflowStore":
        """For readers, where MLflow would otherwise make an empty store at a mistyped home."""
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
            self._follow_a_move()
        client = MlflowClient(self.uri, self.uri)
        # An experiment's files stay where they first went, and MLflow would look for that bucket at Amazon.
        for each in [] if self.server else client.search_experiments(ViewType.ALL, filter_string=_OURS):
            first = each.artifact_location
            require(
                first == self._artifacts or not any(at.startswith("s3:") for at in (first, self._artifacts)),
                f"the runs in {self.home} keep their files in {first}; give the storage= that they were made"
                " with, or another home=",
            )
        return client

    def retry(self, work: Callable[[], Answer]) -> Answer:
        """`work` is repeated through an outage, once the store has answered at all.

        Ctrl-C waits for a try to end, since one that it cut short could leave SQLite locked.
        """
        if self._busy:
            return work()

        def attempt() -> Answer:
            with uninterrupted():
                self._busy = True
                try:
                    return work()
                finally:
                    self._busy = False

        try:
            answer = retry(f"MLflow at {self.name}", self._patience_s * self._answered, self._away, attempt)
        except (MlflowException, OSError, sqlite3.Error, BotoCoreError, ClientError) as error:
            raise RunFailed(f"MLflow at {self.name}: {str(error).splitlines()[0]}") from error
        self._answered = True
        return answer

    def stop_waiting(self) -> None:
        self._patience_s = 0

    def ping(self) -> None:
        self.retry(lambda: self.client.get_experiment_by_name("Default"))

    def experiment_id(self, name: str) -> str:
        """It is made, or restored, if need be."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # The UI would assume language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return self.client.create_experiment(name, self._artifacts or None, kind)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                return self.experiment_id(name)  # another user of the server was first
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def put(self, run_id: str, name: str, data: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(data)
            self.client.log_artifact(run_id, str(Path(folder, name)))

    def get(self, run_id: str, name: str) -> bytes | None:
        """None if the run or the file is not in this store."""
        try:
            folder = name.rpartition("/")[0] or None
            if name not in (each.path for each in self.client.list_artifacts(run_id, folder)):
                return None
        except MlflowException as error:
            if is_absence(error):
                return None
            raise
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()

    def _follow_a_move(self) -> None:
        database = self.home / "mlflow.db"
        if not (moves := moved_roots(database, self._folders)):
            return
        if not (os.access(database, os.W_OK) and os.access(self.home, os.W_OK)):
            self._copy = tempfile.TemporaryDirectory(prefix="aerograsp-")  # it lasts as long as this object
            database = Path(shutil.copyfile(database, Path(self._copy.name, database.name)))
            self.uri = store_uri(database.parent)
        relocate(database, moves)

    def _away(self, error: BaseException) -> bool:
        if isinstance(error, MlflowException):
            return bool(self.server) and error.get_http_status_code() in (429, *range(500, 600))
        if isinstance(error, requests.RequestException):
            return error.response is None or error.response.status_code >= 500
        return isinstance(error, S3UploadFailedError) or bucket.is_outage(error)


def is_absence(error: MlflowException) -> bool:
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def retried(
    method: Callable[Concatenate[Any, Arguments], Answer],
) -> Callable[Concatenate[Any, Arguments], Answer]:
    """For a method that is safe to repeat, of an object that has a `store`."""

    @wraps(method)
    def repeated(self: Any, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Answer:
        return self.store.retry(lambda: method(self, *arguments, **named))

    return repeated


def _artifacts_uri(locations: Locations) -> str:
    if not (address := bucket_address(locations.storage)):
        return (user_path(locations.storage or locations.home) / "artifacts").as_uri()
    name, prefix, endpoint = address
    if endpoint:
        os.environ["MLFLOW_S3_ENDPOINT_URL"] = endpoint  # its only way in
    return f"s3://{name}/{prefix}artifacts"
