"""The package's commit and release, and the Ray runtime environment that sends its code to a cluster."""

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
_BUILD_INFO_VARIABLE = "AEROGRASP_BUILD_INFO"


@dataclass(frozen=True)
class BuildInfo:
    """What a cluster's nodes cannot find out for themselves. Outside a cluster, every field is empty."""

    commit: str = ""
    release: str = ""
    job: str = ""
    tracking_uri: str = ""


def build_info() -> BuildInfo:
    return BuildInfo(**json.loads(os.environ.get(_BUILD_INFO_VARIABLE, "{}")))


def runtime_env(scratch: Path, info: BuildInfo) -> dict[str, Any]:
    """Return a Ray runtime environment whose copy of this package overrides any that a node has installed.

    The build info goes in an environment variable and not into the source, so that a node can reuse its
    cached copy of the source and its compiled kernels.
    """
    for name in PACKAGES:
        shutil.copytree(
            ROOT / name, scratch / "aerograsp" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    variables = worker_variables() | {_BUILD_INFO_VARIABLE: json.dumps(asdict(info))}
    return {"py_modules": [str(scratch / "aerograsp")], "env_vars": variables}


def release() -> str:
    return build_info().release or version("aerograsp")


@cache
def commit() -> str:
    """Return the checkout's commit, marked if it has changes, or else the commit that pip installed."""
    if build_info().commit:
        return build_info().commit
    if (ROOT / ".git").exists():
        describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    origin = json.loads(distribution("aerograsp").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "unknown")
