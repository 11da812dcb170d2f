"""The failures that the command line reports in one line, each with its exit status."""

import re
from collections.abc import Collection
from typing import Any


class Failure(Exception):
    status: int


class Regression(Failure):
    status = 1


class BadInput(Failure):
    status = 2


class RunFailed(Failure):
    status = 3


class RetryableError(RunFailed):
    """A lost process or a damaged file, which another try gets past."""


class WorkerDied(RetryableError):
    """A process ended with no exception. Its node may have been lost, or it may have crashed by itself."""


def without_secrets(text: str) -> str:
    """With no `user:password@` in any address."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def require(holds: bool, message: str) -> None:
    if not holds:
        raise BadInput(message)


def require_choice(key: str, value: Any, choices: Collection[str]) -> None:
    require(value in choices, f"unknown {key} {value!r}; choose from: {', '.join(choices)}")
