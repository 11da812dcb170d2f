"""A command as a Ray job, which goes on without the machine that submitted it."""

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

from .job_files import with_files_in

Answer = TypeVar("Answer")
_LOG_CHARACTERS_A_SECOND = 50_000  # Ray sends the whole log each time
_SETTINGS = "settings.yaml"
# Ray's own 3 s would not be enough to mark the runs as killed.
_ENVIRONMENT = {"RAY_JOB_STOP_WAIT_TIME_S": "60", "PYTHONUNBUFFERED": "1"}


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **named: Any) -> Any:
        """Ray's own would wait for ever on a connection that has gone silent."""
        return super()._do_request(*arguments, **{"timeout": 60} | named)


def submit(command: str, settings: Settings) -> int:
    """Returns the job's exit status. Ctrl-C stops the job; a lost connection or terminal does not."""
    require(
        bool(bucket_address(settings.storage)) or Path(settings.storage or "").is_absolute(),
        "a job needs storage=s3://BUCKET/PREFIX, or the absolute path of a folder that all nodes mount",
    )
    require(not settings.export, "a job cannot write export= here; run `report` with it afterwards")
    require(
        not (settings.detach and settings.out), "with detach=true nothing waits to fill out=; leave one out"
    )
    job = f"aerograsp-{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    copy = settings.out and (open_storage(settings).within(results_key(job)), open_out(settings, job))
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        ours = _packed(Path(folder), settings, job)
        client = _ask(0, lambda: _Client(ray_address()))
        entrypoint = f"exec python -m aerograsp.pipeline {command} --config {_SETTINGS}"
        _ask(0, lambda: client.submit_job(entrypoint=entrypoint, submission_id=job, runtime_env=ours))
    print(f"Submitted. From any terminal: RAY_AUTH_MODE=token ray job logs --follow {job}", file=sys.stderr)
    if settings.detach:
        return 0
    try:
        status = _follow(client, job, settings.patience_s)
    except KeyboardInterrupt:
        _ask(0, lambda: client.stop_job(job))
        while not _ask(0, lambda: client.get_job_status(job)).is_terminal():
            time.sleep(0.5)
        raise
    if copy:
        results, out = copy
        if not (names := results.names("")) and status == RunFailed.status:
            raise RunFailed(f"the job {job} failed and left no results")
        for name in names:
            out.write(name, results.read(name))
        print(f"Copied to {out.location()}")
    return status


def _packed(scratch: Path, settings: Settings, job: str) -> dict[str, Any]:
    """No credential goes along, since Ray shows a job's files and environment to all who use the cluster."""
    uri = server_uri()
    # An address on loopback is this machine's tunnel, and the head must know the server itself.
    reachable = uri and urlsplit(uri).hostname not in ("localhost", "127.0.0.1", "::1")
    ours = runtime_env(
        scratch, BuildInfo(commit(), release(), job, without_secrets(uri) if reachable else "")
    )
    (folder := scratch / "work").mkdir()
    theirs = with_files_in(folder, replace(settings, out=None, detach=False))
    (folder / _SETTINGS).write_text(json.dumps(asdict(theirs), ensure_ascii=False), encoding="utf-8")
    return ours | {"working_dir": str(folder), "env_vars": ours["env_vars"] | _ENVIRONMENT}


def _follow(client: JobSubmissionClient, job: str, patience_s: float) -> int:
    shown = 0
    while True:
        details = _ask(patience_s, lambda: client.get_job_info(job))
        log = _ask(patience_s, lambda: client.get_job_logs(job))
        print(log[shown:], end="", flush=True)
        shown = len(log)
        if details.status == JobStatus.STOPPED:
            raise KeyboardInterrupt
        if details.status.is_terminal():
            # Python's own 1, at a failed import for one, must not pass for a regression.
            if details.driver_exit_code == 0 or (
                details.driver_exit_code in (1, 2, 3) and "\naerograsp: " in f"\n{log}"
            ):
                return details.driver_exit_code
            raise RunFailed(f"the job {job} died: {details.message.splitlines()[0]}")
        time.sleep(2 + len(log) / _LOG_CHARACTERS_A_SECOND)


def _ask(patience_s: float, question: Callable[[], Answer]) -> Answer:
    cluster = f"the Ray cluster at {ray_address()}"
    try:
        return retry(cluster, patience_s, _is_outage, question)
    except AuthenticationError as error:
        raise RunFailed(f"{cluster} refused us: set RAY_AUTH_TOKEN to its token") from error
    except RuntimeError as error:
        raise RunFailed(f"{cluster} refused the job: {error}") from error


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):  # as from a proxy in front of the dashboard
        return bool(re.search(r"status code 50[234]", str(error)))
    return isinstance(error, OSError) and not isinstance(error, AuthenticationError)
