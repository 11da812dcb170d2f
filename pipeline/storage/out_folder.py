"""The folder that `out=` names. It is the user's, so only what aerograsp wrote there may be replaced."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.policies.files import file_weights_digest

from .folder import Folder

RECORD_FORMAT_VERSION = 1
_RECORD_FILE = ".aerograsp.json"


@dataclass(frozen=True)
class OutFolder(Folder):
    """A folder that records each written file's checksum, so that an edited file counts as the user's.

    A policy file needs no record. It may be replaced only by one with the same weights.
    """

    checksums: bool = False
    overwrite: bool = False

    def require_replaceable(self, key: str, weights: Collection[str] = ()) -> None:
        """Raise BadInput unless the key may be written. `weights` are the digests of replaceable policies."""
        path = self.root / key
        if path.is_dir():
            raise BadInput(
                f"{path} is a folder, and a file of that name is to be written; choose another out="
            )
        if self.overwrite or not (path.exists() or path.is_symlink()):
            return
        try:
            data = path.read_bytes()
        except OSError:
            data = b""
        if not _is_policy(key):
            if checksum(data) not in self.recorded_checksums(key):
                raise self.refusal(key, "was not written by aerograsp, or has been changed since")
        elif not (digest := file_weights_digest(data)):
            raise self.refusal(key, "was not written by aerograsp")
        elif digest not in weights:
            raise self.refusal(key, "is another trained policy")

    def refusal(self, key: str, reason: str) -> BadInput:
        return BadInput(f"{self.root / key} {reason}; choose another out=, or replace it with overwrite=true")

    def write(self, key: str, data: bytes) -> None:
        if _is_policy(key):
            self.require_replaceable(key, [file_weights_digest(data)])
            super().write(key, data)
            return
        self.require_replaceable(key)
        # After a kill the file has the old bytes or the new, so the record must list both checksums.
        self._record(key, [*self.recorded_checksums(key), checksum(data)])
        super().write(key, data)
        self._record(key, [checksum(data)])

    def discard(self, key: str) -> None:
        self.require_replaceable(key)
        super().discard(key)

    def adopt(self, key: str) -> None:
        """Count a file that has no record as aerograsp's own."""
        if not (_is_policy(key) or self.recorded_checksums(key)) and (self.root / key).is_file():
            self._record(key, [checksum((self.root / key).read_bytes())])

    def recorded_checksums(self, key: str) -> list[str]:
        return self._records().get(key, [])

    def _records(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return dict(json.loads((self.root / _RECORD_FILE).read_bytes())["sha256"])
        return {}

    def _record(self, key: str, checksums: list[str]) -> None:
        record = {"version": RECORD_FORMAT_VERSION, "sha256": self._records() | {key: checksums}}
        super().write(_RECORD_FILE, json.dumps(record).encode())


def _is_policy(key: str) -> bool:
    return key.endswith(".safetensors")
