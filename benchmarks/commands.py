"""Whole commands, timed in this checkout and in an earlier commit. A row's unit is the command."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from aerograsp.pipeline.core.build_info import ROOT
from aerograsp.pipeline.core.environment import worker_variables
from aerograsp.pipeline.core.errors import BadInput, require

from .timing import in_turns, rate_of

_GENERALIST = "evaluate policy=generalist grasp=contact"
_MUG = f"{_GENERALIST} condition=dr_camera object.mesh=mug.stl object.up=z episodes=100 eval_seeds=[1893]"


@dataclass(frozen=True)
class Command:
    arguments: str
    repeats: int = 1
    status: int = 0
    keeps_cache: bool = False
    """Whether the command finds the cache of meshes as an earlier run of it left it."""


COMMANDS = {
    "misspelt_key": Command("evaluate episods=1", repeats=5, status=BadInput.status),
    "one_episode": Command("evaluate episodes=1", repeats=3),
    "evaluate_student": Command("evaluate policy=student condition=dr_camera"),
    "evaluate_harsh": Command(f"{_GENERALIST} condition=harsh object.shape=procedural episodes=200"),
    "evaluate_new_mug": Command(_MUG),
    "evaluate_known_mug": Command(_MUG, keeps_cache=True),
    "pipeline": Command("pipeline"),
    "train_generalist": Command("student --config aerograsp/conf/generalist.yaml"),
}
# These runs leave numba's compiled kernels on disk, as any earlier command would have.
_WARM_UP = Command(_MUG.replace("dr_camera", "harsh").replace("=100", "=1"), keeps_cache=True)
_TRAINING_WARM_UP = Command("student profile=smoke")


def _mug() -> trimesh.Trimesh:
    """Return a hollow mug with a handle, 70 mm across and 85 mm tall."""
    outline = np.array([[0, 0], [35, 0], [35, 85], [31, 85], [31, 5], [0, 5]]) / 1000
    handle = trimesh.creation.torus(0.02, 0.005).apply_transform(
        trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0])
    )
    return trimesh.creation.revolve(outline, sections=64).subdivide() + handle.apply_translation(
        [0.05, 0, 0.045]
    )


@contextmanager
def checkouts(commit: str) -> Iterator[list[Path]]:
    """Yield two folders, whose `aerograsp` is this checkout and the commit."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", "--end-of-options", commit], capture_output=True)
    require(archive.returncode == 0, f"bench.against must be a commit of this checkout, not {commit!r}")
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        Path(ours, "aerograsp").symlink_to(ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(Path(theirs, "aerograsp"), filter="data")
        for folder in (folders := [Path(ours), Path(theirs)]):
            _mug().export(folder / "mug.stl")
            _run(_WARM_UP, folder)
        _run(_TRAINING_WARM_UP, folders[0])
        yield folders


def _run(command: Command, folder: Path) -> None:
    # Each side sets its own variables, and runs on this machine alone.
    dropped = {*worker_variables(), "RAY_ADDRESS", "MLFLOW_TRACKING_URI"}
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    with tempfile.TemporaryDirectory() as home:
        cache = folder / "cache" if command.keeps_cache else home
        done = subprocess.run(
            [sys.executable, "-m", "aerograsp.pipeline", *command.arguments.split(), f"home={home}"],
            cwd=folder,
            env=variables | {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(cache)},
            capture_output=True,
            text=True,
        )
    assert done.returncode == command.status, done.stderr


def compare(command: Command, folders: list[Path]) -> dict[str, float]:
    sides = [partial(rate_of, partial(_run, command, folder), 1) for folder in folders]
    return dict(zip(("ours", "peer"), in_turns(sides, command.repeats, warm_ups=0), strict=True))
