"""Connecting to an existing Ray cluster, and leaving it as it was."""

import logging
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import ray

from aerograsp.pipeline.core.build_info import BuildInfo, build_info, commit, release, runtime_env
from aerograsp.pipeline.core.environment import temporary_environment
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.core.interrupts import preserve_sigterm_handler
from aerograsp.pipeline.core.ray_address import ray_address

from .local import QUIET_TUNE


@contextmanager
def shared_ray() -> Iterator[Path]:
    """Connect to the cluster at RAY_ADDRESS, and yield a scratch folder on this machine."""
    address = ray_address()
    _require_reachable(address)
    # Tune would otherwise ask for one trial's nodes at a time.
    variables = QUIET_TUNE | {"TUNE_MAX_PENDING_TRIALS_PG": "64"}
    with tempfile.TemporaryDirectory(prefix="ag-") as folder, temporary_environment(**variables):
        # In a job, Ray already gives the workers the job's source.
        env = None if build_info().job else runtime_env(Path(folder), BuildInfo(commit(), release()))
        try:
            try:
                with preserve_sigterm_handler():
                    ray.init(address, runtime_env=env, log_to_driver=False, logging_level=logging.CRITICAL)
            except (ray.exceptions.RayError, OSError, RuntimeError, ValueError) as error:
                raise RunFailed(f"cannot join the Ray cluster at {address}: {error}") from error
            yield Path(folder)
        finally:
            ray.shutdown()  # This ends only this driver's actors.


def _require_reachable(address: str) -> None:
    """Fail at once if nothing listens at the address, which Ray itself would retry for minutes."""
    if address == "auto":
        return
    try:
        url = urlsplit(f"//{address}")
        if "/" in address or not (url.hostname and url.port):
            raise ValueError
    except ValueError:
        raise BadInput(
            "RAY_ADDRESS must be http://HEAD:8265 to submit a job, or HEAD:6379 or auto on one of the nodes"
        ) from None
    try:
        socket.create_connection((url.hostname, url.port), timeout=5).close()
    except OSError as error:
        raise RunFailed(f"cannot reach the Ray cluster at {address}: {error}") from error
