"""Running a command as a Ray job, which continues without the machine that submitted it."""

import json
import logging
import re
import secrets
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from aerograsp.pipeline.core.build_info import BuildInfo, commit, release, runtime_env
from aerograsp.pipeline.core.errors import RunFailed, require, without_secrets
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.core.retry import retry
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import open_out, open_storage, results_key
from aerograsp.pipeline.tracking.address import server_uri

from .job_files import copy_job_files

Reply = TypeVar("Reply")
_LOG_CHARACTERS_PER_S = 50_000  # Ray sends the whole log at each poll, so a long log is polled less.
_SETTINGS = "settings.yaml"
# Ray's default of 3 s is too short for a stopped job to mark its MLflow runs as killed.
_ENVIRONMENT = {"RAY_JOB_STOP_WAIT_TIME_S": "60", "PYTHONUNBUFFERED": "1"}


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **keywords: Any) -> Any:
        """Add a timeout, since Ray's client would wait for ever on a connection that has gone silent."""
        return super()._do_request(*arguments, **{"timeout": 60} | keywords)


def submit(command: str, settings: Settings) -> int:
    """Run the job and return its exit status. Ctrl-C stops it; a lost connection or terminal does not."""
    require(
        bool(bucket_address(settings.storage)) or Path(settings.storage or "").is_absolute(),
        "a job needs storage=s3://BUCKET/PREFIX, or the absolute path of a folder that all nodes mount",
    )
    require(not settings.export, "a job cannot write export= here; run `report` with it afterwards")
    require(not (settings.detach and settings.out), "detach=true does not wait to write out=; set only one")
    job = f"aerograsp-{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    transfer = settings.out and (open_storage(settings).within(results_key(job)), open_out(settings, job))
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        runtime = _job_runtime_env(Path(folder), settings, job)
        client = _retried(0, lambda: _Client(ray_address()))
        entrypoint = f"exec python -m aerograsp.pipeline {command} --config {_SETTINGS}"
        _retried(0, lambda: client.submit_job(entrypoint=entrypoint, submission_id=job, runtime_env=runtime))
    print(f"Submitted. From any terminal: RAY_AUTH_MODE=token ray job logs --follow {job}", file=sys.stderr)
    if settings.detach:
        return 0
    try:
        status = _follow(client, job, settings.patience_s)
    except KeyboardInterrupt:
        _retried(0, lambda: client.stop_job(job))
        while not _retried(0, lambda: client.get_job_status(job)).is_terminal():
            time.sleep(0.5)
        raise
    if transfer:
        results, out = transfer
        if not (names := results.names("")) and status == RunFailed.status:
            raise RunFailed(f"the job {job} failed and left no results")
        for name in names:
            out.write(name, results.read(name))
        print(f"Copied to {out.location()}")
    return status


def _job_runtime_env(scratch: Path, settings: Settings, job: str) -> dict[str, Any]:
    """Return the job's runtime env. It holds no credential, since Ray shows it to all the cluster's users."""
    uri = server_uri()
    # A loopback address is a tunnel on this machine, so the head must then have its own MLflow address.
    reachable = uri and urlsplit(uri).hostname not in ("localhost", "127.0.0.1", "::1")
    build = BuildInfo(commit(), release(), job, without_secrets(uri) if reachable else "")
    runtime = runtime_env(scratch, build)
    (folder := scratch / "work").mkdir()
    job_settings = copy_job_files(folder, replace(settings, out=None, detach=False))
    (folder / _SETTINGS).write_text(json.dumps(asdict(job_settings), ensure_ascii=False), encoding="utf-8")
    return runtime | {"working_dir": str(folder), "env_vars": runtime["env_vars"] | _ENVIRONMENT}


def _follow(client: JobSubmissionClient, job: str, patience_s: float) -> int:
    shown = 0
    while True:
        details = _retried(patience_s, lambda: client.get_job_info(job))
        log = _retried(patience_s, lambda: client.get_job_logs(job))
        print(log[shown:], end="", flush=True)
        shown = len(log)
        if details.status == JobStatus.STOPPED:
            raise KeyboardInterrupt
        if details.status.is_terminal():
            # Python's own exit status 1, after a failed import for example, must not signal a regression.
            if details.driver_exit_code == 0 or (
                details.driver_exit_code in (1, 2, 3) and "\naerograsp: " in f"\n{log}"
            ):
                return details.driver_exit_code
            raise RunFailed(f"the job {job} died: {details.message.splitlines()[0]}")
        time.sleep(2 + len(log) / _LOG_CHARACTERS_PER_S)


def _retried(patience_s: float, call: Callable[[], Reply]) -> Reply:
    cluster = f"the Ray cluster at {ray_address()}"
    try:
        return retry(cluster, patience_s, _is_outage, call)
    except AuthenticationError as error:
        raise RunFailed(f"{cluster} refused the request: set RAY_AUTH_TOKEN to its token") from error
    except RuntimeError as error:
        raise RunFailed(f"{cluster} refused the job: {error}") from error


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):  # A proxy in front of the dashboard gives these.
        return bool(re.search(r"status code 50[234]", str(error)))
    return isinstance(error, OSError) and not isinstance(error, AuthenticationError)
