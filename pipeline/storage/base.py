"""The interface of every storage. Keys are relative paths, such as `stages/a/b.json`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Self, TypeVar

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import RetryableError

Content = TypeVar("Content")
LOCK_FILE, DAMAGED_SUFFIX = "training.lock", ".damaged"


class Storage(ABC):
    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Write atomically: after a kill or a power cut, the key holds the old bytes or the new."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size in bytes of each file under a folder, by its name relative to that folder."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def discard(self, key: str) -> None: ...

    @abstractmethod
    def location(self, key: str = "") -> str:
        """Return the key's path or address, in a form that users can open."""

    @abstractmethod
    def within(self, folder: str) -> Self: ...

    @abstractmethod
    def locked(self) -> AbstractContextManager[object]:
        """Return a context that locks the storage. It raises BadInput if another command has the lock."""

    @abstractmethod
    def _fetch(self, key: str) -> tuple[bytes, str | None]:
        """Return the bytes and their stored checksum, if any. Raise FileNotFoundError for a missing key."""

    @abstractmethod
    def _move(self, key: str, to: str) -> None:
        """Rename a file. It is no error if another reader has moved it already."""

    def names(self, folder: str) -> list[str]:
        return sorted(self.sizes(folder))

    def without_retries(self) -> Self:
        """Return this storage with no waiting through outages."""
        return self

    def write_all(self, files: dict[str, bytes]) -> None:
        for key, data in files.items():
            self.write(key, data)

    def read(self, key: str) -> bytes:
        return self.load(key, bytes)

    def load(self, key: str, parse: Callable[[bytes], Content]) -> Content:
        """Read and parse a file. Rename it as damaged if its checksum fails or `parse` raises ValueError.

        The stage that wrote the file is then incomplete, so the next attempt writes it again.
        """
        try:
            data, expected = self._fetch(key)
            if expected not in (None, checksum(data)):
                raise ValueError("its checksum differs")
            return parse(data)
        except FileNotFoundError:
            raise RetryableError(f"{self.location(key)} is gone") from None
        except ValueError as error:
            self._move(key, key + DAMAGED_SUFFIX)
            raise RetryableError(f"{self.location(key)} is damaged ({error}) and was set aside") from error
