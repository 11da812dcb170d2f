"""Storage under a prefix of an S3 bucket. Each process finds its own credentials."""

import hashlib
from base64 import b64encode
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.core.retry import retry

from .base import Storage
from .lease import Lease, WriteConflict

T = TypeVar("T")
_S3_ERRORS = (exceptions.BotoCoreError, exceptions.ClientError)
# These error codes come with status 400, when a request stalled or was damaged in transit.
_RETRY_CODES = (
    "RequestTimeout",
    "RequestTimeoutException",
    "BadDigest",
    "IncompleteBody",
    "XAmzContentSHA256Mismatch",
)


@cache
def _client(endpoint: str | None) -> Any:
    options = Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"total_max_attempts": 1},  # `retry` does the waiting
        request_checksum_calculation="when_required",  # some stores refuse a CRC32 beside our MD5
        response_checksum_validation="when_required",  # `load` verifies, and renames a damaged object
    )
    try:
        return boto3.client("s3", endpoint_url=endpoint, config=options)
    except ValueError as error:
        raise BadInput(f"cannot use S3: {error}") from error


def _md5(data: bytes) -> str:
    """Return the MD5, the only checksum that every S3 server verifies. SeaweedFS ignores a SHA-256."""
    return b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def is_outage(error: BaseException) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return status >= 500 or status in (408, 429) or error.response["Error"].get("Code") in _RETRY_CODES
    network_errors = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    return isinstance(error, network_errors)


@dataclass(frozen=True)
class Bucket(Storage):
    name: str
    prefix: str = ""
    """The prefix is empty or ends in a slash."""
    endpoint: str | None = None
    patience_s: float = 0

    def write(self, key: str, data: bytes, **condition: str) -> None:
        """Write the object. Raise WriteConflict if S3 finds a given condition, such as `IfMatch`, false."""
        # The server verifies the MD5 on arrival, and `load` verifies the SHA-256 at every read.
        checks = {"ContentMD5": _md5(data), "Metadata": {"sha256": checksum(data)}}
        self._request(lambda s3: s3.put_object(**self._object_id(key), Body=data, **checks, **condition))

    def get(self, key: str) -> dict[str, Any]:
        """Return S3's response, with its body already read."""

        def get_and_read(s3: Any) -> dict[str, Any]:
            response = s3.get_object(**self._object_id(key))
            return response | {"Body": response["Body"].read()}

        return self._request(get_and_read)

    def sizes(self, folder: str) -> dict[str, int]:
        prefix = self.within(folder).prefix

        def list_all_pages(s3: Any) -> list[dict[str, Any]]:
            pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
            return [entry for page in pages for entry in page.get("Contents", [])]

        sizes = {entry["Key"].removeprefix(prefix): entry["Size"] for entry in self._request(list_all_pages)}
        return {name: size for name, size in sizes.items() if name and not name.endswith("/")}

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._request(lambda s3: s3.head_object(**self._object_id(key))))
        return False

    def discard(self, key: str) -> None:
        self._request(lambda s3: s3.delete_object(**self._object_id(key)))

    def location(self, key: str = "") -> str:
        return f"s3://{self.name}/{self.prefix}{key}".rstrip("/")

    def within(self, folder: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{folder}/") if folder else self

    def without_retries(self) -> Self:
        return replace(self, patience_s=0)

    def locked(self) -> AbstractContextManager[object]:
        return Lease(self)

    def _fetch(self, key: str) -> tuple[bytes, str | None]:
        response = self.get(key)
        metadata = {name.lower(): text for name, text in response["Metadata"].items()}
        return response["Body"], metadata.get("sha256")

    def _move(self, key: str, to: str) -> None:
        with suppress(FileNotFoundError):
            self.write(to, self.get(key)["Body"])
        self.discard(key)

    def _object_id(self, key: str) -> dict[str, str]:
        return {"Bucket": self.name, "Key": self.prefix + key}

    def _request(self, call: Callable[[Any], T]) -> T:
        try:
            return retry(self.location(), self.patience_s, is_outage, lambda: call(_client(self.endpoint)))
        except _S3_ERRORS as error:
            code = error.response["Error"]["Code"] if isinstance(error, exceptions.ClientError) else ""
            if code in ("404", "NoSuchKey"):
                raise FileNotFoundError from error
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise WriteConflict from error
            raise RunFailed(f"cannot use {self.location()}: {error}") from error
