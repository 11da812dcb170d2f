"""Which code is running: a digest for stage identity, and the commit for people."""

import hashlib
import json
import subprocess
from functools import cache
from importlib.metadata import distribution, version

from aerograsp.pipeline.cluster.shipment import PACKAGES, ROOT, shipment

_SHARED = ("envs", "policies", "pipeline/training")
_FOR_EXPORT = ("onnx_export.py", "pyfunc.py", "runtime.py")


@cache
def source_digest(package: str) -> str:
    """Of the source and model files that a stage run by `pipeline/<package>` depends on."""
    return _digest([*_SHARED, f"pipeline/{package}"], _FOR_EXPORT)


def whole_source_digest() -> str:
    return _digest(list(PACKAGES))


def release() -> str:
    return shipment().release or version("aerograsp")


def _digest(folders: list[str], unused: tuple[str, ...] = ()) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".xml")):
            if path.name not in unused:
                digest.update(path.relative_to(ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


@cache
def commit() -> str:
    """The checkout's commit, marked if it has changes; else the one that pip installed, if it knows."""
    if shipment().commit:
        return shipment().commit
    if (ROOT / ".git").exists():
        describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    origin = json.loads(distribution("aerograsp").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "unknown")
