"""Which code is running: a digest for stage identity, and the commit for people."""

import hashlib
import json
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SHARED = ("envs", "policies", "pipeline/training")


@cache
def source_digest(package: str) -> str:
    """Of the source and model files that a stage run by `pipeline/<package>` depends on."""
    digest = hashlib.sha256()
    for folder in (*_SHARED, f"pipeline/{package}"):
        for path in sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".xml")):
            digest.update(path.relative_to(ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


@cache
def commit() -> str:
    """The checkout's commit, marked if it has changes; else the one that pip installed, if it knows."""
    if (ROOT / ".git").exists():
        describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    origin = json.loads(distribution("aerograsp").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "unknown")
