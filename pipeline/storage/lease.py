"""A lock in a bucket. It is an object that its holder keeps renewing with conditional writes."""

import json
import os
import secrets
import socket
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from aerograsp.pipeline.core.errors import BadInput, RunFailed

from .base import LOCK_FILE

if TYPE_CHECKING:
    from .bucket import Bucket

_RENEWAL_S = 2
# Expiry is counted in polls a second apart, so that no clock or outage can make a live holder seem dead.
_POLLS_UNTIL_EXPIRY = 10


class WriteConflict(Exception):
    """A conditional write failed, because another process wrote first."""


class Lease:
    def __init__(self, bucket: "Bucket") -> None:
        self._bucket, self._token = bucket, secrets.token_hex(8)
        self._heartbeats, self._released = count(), threading.Event()
        self._writing = threading.Lock()

    def __enter__(self) -> None:
        bucket = self._bucket.without_retries()
        holder, etag = _read_lock(bucket)
        for _ in range(_POLLS_UNTIL_EXPIRY if etag else 0):
            time.sleep(1)
            if (latest := _read_lock(bucket)[1]) != etag:
                if latest:
                    raise self._locked_error(holder)
                etag = None
                break
        try:
            self._claim(bucket, etag)
        except WriteConflict:
            raise self._locked_error(_read_lock(bucket)[0]) from None
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        # A lease that cannot be released now will expire.
        if self._writing.acquire(timeout=_RENEWAL_S):
            bucket = self._bucket.without_retries()
            with suppress(RunFailed):
                if _read_lock(bucket)[0].get("token") == self._token:
                    bucket.discard(LOCK_FILE)

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEWAL_S):
            # A lost response causes WriteConflict too, so the next read decides who holds the lease.
            with self._writing, suppress(WriteConflict, RunFailed):
                holder, etag = _read_lock(self._bucket)
                if holder.get("token", self._token) != self._token:
                    print(f"aerograsp: another command took over {self._bucket.location()}", file=sys.stderr)
                    # Exit at once, since the runs and the files now belong to the other command.
                    os._exit(RunFailed.status)
                self._claim(self._bucket, etag)

    def _claim(self, bucket: "Bucket", etag: str | None) -> None:
        holder = {"token": self._token, "host": socket.gethostname(), "beat": next(self._heartbeats)}
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            bucket.write(LOCK_FILE, json.dumps(holder).encode(), **condition)
        except FileNotFoundError:
            raise WriteConflict from None

    def _locked_error(self, holder: dict[str, Any]) -> BadInput:
        return BadInput(
            f"another command is training in {self._bucket.location()} (on {holder.get('host', 'a host')});"
            " wait for it, or choose another storage="
        )


def _read_lock(bucket: "Bucket") -> tuple[dict[str, Any], str | None]:
    try:
        response = bucket.get(LOCK_FILE)
    except FileNotFoundError:
        return {}, None
    with suppress(ValueError, TypeError):
        return dict(json.loads(response["Body"])), response["ETag"]
    return {}, response["ETag"]  # nobody renews a damaged lock, so it expires
