"""Storage in a folder, which a cluster's nodes must all have mounted."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import BadInput, RunFailed

from .base import LOCK_FILE, Storage


@dataclass(frozen=True)
class Folder(Storage):
    root: Path
    checksums: bool = True
    """Whether to write a hidden checksum file beside each file. Copies for the user need none."""

    def write(self, key: str, data: bytes) -> None:
        path = self.root / key
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # In this order, a kill leaves a complete file with either its own checksum or none.
            with _atomic_write(path, data):
                _checksum_file(path).unlink(missing_ok=True)
            if self.checksums:
                with _atomic_write(_checksum_file(path), checksum(data).encode()):
                    pass
        except OSError as error:
            raise RunFailed(f"cannot write {path}: {error.strerror}") from error

    def sizes(self, folder: str) -> dict[str, int]:
        top, sizes = self.root / folder, {}
        for path in top.rglob("[!.]*"):
            with suppress(FileNotFoundError):  # A running stage deletes its old checkpoints.
                if path.is_file():
                    sizes[path.relative_to(top).as_posix()] = path.stat().st_size
        return sizes

    def exists(self, key: str) -> bool:
        return (self.root / key).exists()

    def discard(self, key: str) -> None:
        path = self.root / key
        for file in (path, _checksum_file(path)):
            file.unlink(missing_ok=True)
        with suppress(OSError):  # the loop stops at the first folder that is not empty
            for folder in Path(key).parents[:-1]:
                (self.root / folder).rmdir()

    def location(self, key: str = "") -> str:
        return str(self.root / key)

    def within(self, folder: str) -> Self:
        return replace(self, root=self.root / folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            lock = FileLock(self.root / LOCK_FILE, timeout=0).acquire()
        except Timeout:
            raise BadInput(
                f"another command is training in {self.root}; wait for it, or choose another folder"
            ) from None
        with lock:
            yield

    def _fetch(self, key: str) -> tuple[bytes, str | None]:
        path = self.root / key
        with suppress(FileNotFoundError):
            return path.read_bytes(), _checksum_file(path).read_text()
        return path.read_bytes(), None

    def _move(self, key: str, to: str) -> None:
        with suppress(FileNotFoundError):
            (self.root / key).replace(self.root / to)
        _checksum_file(self.root / key).unlink(missing_ok=True)


def _checksum_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


@contextmanager
def _atomic_write(path: Path, data: bytes) -> Iterator[None]:
    """Write the bytes to a temporary file before the block, and rename that file to `path` after it."""
    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # a killed process left these
        stale.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        yield
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
