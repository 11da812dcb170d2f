"""This package as it travels to a cluster, with a note of what cannot be found out there."""

import json
import os
import shutil
import subprocess
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from .environment import worker_variables

ROOT = Path(__file__).parents[2]
PACKAGES = ("conf", "envs", "pipeline", "policies")
_NOTE = "AEROGRASP_SHIPMENT"


@dataclass(frozen=True)
class BuildInfo:
    """All are empty in code that has not travelled."""

    commit: str = ""
    release: str = ""
    job: str = ""
    tracking_uri: str = ""


def build_info() -> BuildInfo:
    return BuildInfo(**json.loads(os.environ.get(_NOTE, "{}")))


def runtime_env(scratch: Path, note: BuildInfo) -> dict[str, Any]:
    """It comes before any aerograsp that a node has installed.

    The note travels apart from the source, so that a node keeps its copy and its compiled kernels.
    """
    for name in PACKAGES:
        shutil.copytree(
            ROOT / name, scratch / "aerograsp" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    variables = worker_variables() | {_NOTE: json.dumps(asdict(note))}
    return {"py_modules": [str(scratch / "aerograsp")], "env_vars": variables}


def release() -> str:
    return build_info().release or version("aerograsp")


@cache
def commit() -> str:
    """The checkout's commit, marked if it has changes; else the one that pip installed, if it knows."""
    if build_info().commit:
        return build_info().commit
    if (ROOT / ".git").exists():
        describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    origin = json.loads(distribution("aerograsp").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "unknown")
