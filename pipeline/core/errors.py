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
    """A process was lost or a file was damaged, so another attempt can succeed."""


class WorkerDied(RetryableError):
    """A process ended with no exception. Its node may have been lost, or it may have crashed by itself."""


def without_secrets(text: str) -> str:
    """Return the text with `user:password@` removed from every address."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise BadInput(message)


def require_choice(key: str, value: Any, choices: Collection[str]) -> None:
    require(value in choices, f"unknown {key} {value!r}; choose from: {', '.join(choices)}")
