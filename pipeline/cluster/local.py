"""A private Ray on this machine, which listens on loopback only and makes no outside connection."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
import ray

from aerograsp.pipeline.core.display import log
from aerograsp.pipeline.core.environment import temporary_environment, worker_variables
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.core.interrupts import preserve_sigterm_handler

QUIET_TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints even at verbose=0.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}
_OBJECT_STORE_BYTES = 1 << 30
# A socket's path may have 103 bytes on macOS and 107 on Linux, and up to 80 are added to this folder's.
_LONGEST_SOCKET_FOLDER = 23
# Ray keeps the first token that a process reads, so every later start must use the same one.
_TOKEN = secrets.token_hex(32)


@contextmanager
def local_ray(dashboard: bool = False) -> Iterator[Path]:
    """Start Ray, and yield a scratch folder. Ray's own files are there too, and go when it shuts down."""
    with tempfile.TemporaryDirectory(
        prefix="ag-", dir=_socket_folder(), ignore_cleanup_errors=True
    ) as folder:
        scratch = Path(folder)
        # Without this file in HOME, Ray asks the cloud providers' metadata addresses where it is running.
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")
        (scratch / "token").write_text(_TOKEN)
        ray_variables = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # This keeps Ray on loopback, on Linux too.
            "RAY_TMPDIR": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(scratch / "token"),
            "RAY_worker_niceness": "0",  # At Ray's default of 15, any other work nearly stops training.
        }
        home = str(Path.home())
        # Ray read RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER on import, before it was set here.
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        with temporary_environment(**QUIET_TUNE | worker_variables() | ray_variables):
            try:
                with temporary_environment(HOME=folder), preserve_sigterm_handler():
                    context = ray.init(
                        address="local",
                        num_cpus=joblib.cpu_count(),
                        object_store_memory=_OBJECT_STORE_BYTES,
                        include_dashboard=dashboard,
                        dashboard_host="127.0.0.1",
                        log_to_driver=False,
                        logging_level=logging.CRITICAL,
                        runtime_env={"env_vars": {"HOME": home}},
                    )
                if dashboard and context.dashboard_url:
                    log(f"Ray's dashboard: http://{context.dashboard_url} (token in {scratch / 'token'})")
                elif dashboard:
                    raise RunFailed("Ray's dashboard did not start; run without dashboard=true")
                yield scratch
            finally:
                ray.shutdown(wait_for_processes=True)


def _socket_folder() -> str:
    """Return the temporary folder, or a standard one if its path is too long for Ray's sockets."""
    for folder in (os.environ.get("RAY_TMPDIR", ""), tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        if len(os.fsencode(folder)) <= _LONGEST_SOCKET_FOLDER and os.access(folder, os.W_OK):
            return folder
    raise BadInput(
        f"Ray needs a folder whose path has at most {_LONGEST_SOCKET_FOLDER} bytes: set RAY_TMPDIR"
    )
