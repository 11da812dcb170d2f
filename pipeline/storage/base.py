"""What every storage does. Keys are relative paths, such as `stages/a/b.json`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Self, TypeVar

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import RetryableError

Content = TypeVar("Content")
LOCK_FILE, SET_ASIDE = "training.lock", ".damaged"


class Storage(ABC):
    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """All or nothing: after a kill or a power cut, the key holds the old bytes or the new."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Of all the files under a folder, relative to it and sorted."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def discard(self, key: str) -> None: ...

    @abstractmethod
    def location(self, key: str = "") -> str:
        """The address that users can open."""

    @abstractmethod
    def within(self, folder: str) -> Self: ...

    @abstractmethod
    def held(self) -> AbstractContextManager[object]:
        """Raises BadInput if another command holds it."""

    @abstractmethod
    def _fetch(self, key: str) -> tuple[bytes, str | None]:
        """The bytes, and the checksum that they were written with, if any. Raises FileNotFoundError."""

    @abstractmethod
    def _move(self, key: str, to: str) -> None:
        """Another reader may have moved it already."""

    def impatient(self) -> Self:
        """The same, but it waits out no outage."""
        return self

    def read(self, key: str) -> bytes:
        return self.load(key, bytes)

    def load(self, key: str, parse: Callable[[bytes], Content]) -> Content:
        """A file that fails its checksum, or for which `parse` raises ValueError, is set aside.

        The stage that wrote it is then no longer whole, so the next try makes it again.
        """
        try:
            data, expected = self._fetch(key)
            if expected not in (None, checksum(data)):
                raise ValueError("its checksum differs")
            return parse(data)
        except FileNotFoundError:
            raise RetryableError(f"{self.location(key)} is gone") from None
        except ValueError as error:
            self._move(key, key + SET_ASIDE)
            raise RetryableError(f"{self.location(key)} is damaged ({error}) and was set aside") from error
