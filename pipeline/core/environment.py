"""The environment variables that a command sets for itself and its workers, before Ray or PyTorch loads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .ray_address import ray_address

_FIXED = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own retries repeat a write blindly, and hold up Ctrl-C for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # the handler prints a stack trace at an ordinary SIGTERM
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a stray call must not start Ray with its insecure defaults
}
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "GOMP_SPINCOUNT": "3000",  # PyTorch's idle threads would spin for milliseconds and starve the physics
}


def worker_variables() -> dict[str, str]:
    return _FIXED | {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()}


def set_command_environment() -> None:
    os.environ.update(worker_variables())
    if ray_address():
        os.environ.setdefault("RAY_AUTH_MODE", "token")


@contextmanager
def temporary_environment(**variables: str) -> Iterator[None]:
    """Set these variables, and afterwards put the whole environment back as it was."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
