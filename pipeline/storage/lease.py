"""A lock in a bucket: an object that its holder keeps rewriting, by conditional writes."""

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
# Counted in looks a second apart, so that neither a clock nor an outage can make a live holder seem dead.
_LOOKS_UNTIL_EXPIRY = 10


class Taken(Exception):
    """Someone else wrote first."""


class Lease:
    def __init__(self, bucket: "Bucket") -> None:
        self._bucket, self._token = bucket, secrets.token_hex(8)
        self._beats, self._released = count(), threading.Event()
        self._writing = threading.Lock()

    def __enter__(self) -> None:
        bucket = self._bucket.impatient()
        holder, etag = _look(bucket)
        for _ in range(_LOOKS_UNTIL_EXPIRY if etag else 0):
            time.sleep(1)
            if (latest := _look(bucket)[1]) != etag:
                if latest:
                    raise self._refusal(holder)
                etag = None
                break
        try:
            self._claim(bucket, etag)
        except Taken:
            raise self._refusal(_look(bucket)[0]) from None
        threading.Thread(target=self._keep, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        # One that cannot be released now expires.
        if self._writing.acquire(timeout=_RENEWAL_S):
            bucket = self._bucket.impatient()
            with suppress(RunFailed):
                if _look(bucket)[0].get("token") == self._token:
                    bucket.discard(LOCK_FILE)

    def _keep(self) -> None:
        while not self._released.wait(_RENEWAL_S):
            # After Taken, which a lost reply causes too, the next look tells whose it is.
            with self._writing, suppress(Taken, RunFailed):
                holder, etag = _look(self._bucket)
                if holder.get("token", self._token) != self._token:
                    print(f"aerograsp: another command took over {self._bucket.location()}", file=sys.stderr)
                    os._exit(RunFailed.status)  # at once, since the runs and the files are now the other's
                self._claim(self._bucket, etag)

    def _claim(self, bucket: "Bucket", etag: str | None) -> None:
        holder = {"token": self._token, "host": socket.gethostname(), "beat": next(self._beats)}
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            bucket.write_if(LOCK_FILE, json.dumps(holder).encode(), **condition)
        except FileNotFoundError:
            raise Taken from None

    def _refusal(self, holder: dict[str, Any]) -> BadInput:
        return BadInput(
            f"another command is training in {self._bucket.location()} (on {holder.get('host', 'a host')});"
            " wait for it, or choose another storage="
        )


def _look(bucket: "Bucket") -> tuple[dict[str, Any], str | None]:
    try:
        reply = bucket.get(LOCK_FILE)
    except FileNotFoundError:
        return {}, None
    with suppress(ValueError, TypeError):
        return dict(json.loads(reply["Body"])), reply["ETag"]
    return {}, reply["ETag"]  # nobody renews a damaged one, so it expires
