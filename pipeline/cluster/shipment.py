"""This package as it travels to a cluster, with a note of what cannot be found out there."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aerograsp.pipeline.environment import worker_variables

ROOT = Path(__file__).parents[2]
PACKAGES = ("conf", "envs", "pipeline", "policies")
_NOTE = "AEROGRASP_SHIPMENT"


@dataclass(frozen=True)
class Shipment:
    """All are empty in code that has not travelled."""

    commit: str = ""
    release: str = ""
    job: str = ""
    tracking_uri: str = ""


def shipment() -> Shipment:
    return Shipment(**json.loads(os.environ.get(_NOTE, "{}")))


def runtime_env(scratch: Path, note: Shipment) -> dict[str, Any]:
    """It comes before any aerograsp that a node has installed.

    The note travels apart from the source, so that a node keeps its copy and its compiled kernels.
    """
    for name in PACKAGES:
        shutil.copytree(
            ROOT / name, scratch / "aerograsp" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    variables = worker_variables() | {_NOTE: json.dumps(asdict(note))}
    return {"py_modules": [str(scratch / "aerograsp")], "env_vars": variables}
