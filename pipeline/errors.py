"""The failures that the command line reports in one line, each with its exit status."""

from collections.abc import Collection
from typing import Any


class Failure(Exception):
    status: int


class BadInput(Failure):
    status = 2


class RunFailed(Failure):
    status = 3


def require(holds: bool, message: str) -> None:
    if not holds:
        raise BadInput(message)


def require_choice(key: str, value: Any, choices: Collection[str]) -> None:
    require(value in choices, f"unknown {key} {value!r}; choose from: {', '.join(choices)}")
