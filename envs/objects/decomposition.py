"""Splitting a mesh into convex parts. That takes seconds, so the parts are kept in the user's cache."""

import hashlib
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import trimesh
from platformdirs import user_cache_path
from scipy.spatial import ConvexHull

from aerograsp.envs.utils.arrays import Array

from .primitives import Part

_DENT_M, _HULL_CORNERS = 0.003, 400
_OPTIONS = {"maxConvexHulls": 16, "resolution": 100_000, "maxNumVerticesPerCH": 48, "asyncACD": False}


def convex_parts(mesh: trimesh.Trimesh, probes: Array) -> list[Array]:
    """Return the vertices of each convex part.

    A mesh with no dent deeper than _DENT_M has one part, its hull. The hull is simplified here, because
    MuJoCo's own simplification varies with the frame.
    """
    planes = ConvexHull(mesh.vertices).equations
    if min((planes[:, :3] @ probe + planes[:, 3]).max() for probe in probes) > -_DENT_M:
        directions = Part("sphere", 2, 2).surface_points(_HULL_CORNERS) - [0, 0, 1]
        return [mesh.vertices[np.unique([(mesh.vertices @ direction).argmax() for direction in directions])]]
    return _decompose(mesh)


def _decompose(mesh: trimesh.Trimesh) -> list[Array]:
    inputs = mesh.vertices.tobytes(), mesh.faces.tobytes(), repr((_OPTIONS, version("vhacdx"))).encode()
    path = (
        user_cache_path("aerograsp")
        / "convex-parts-1"
        / f"{hashlib.sha256(b''.join(inputs)).hexdigest()}.npz"
    )
    with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(path) as stored:
        return list(stored.values())
    parts = [part["vertices"] for part in trimesh.decomposition.convex_decomposition(mesh, **_OPTIONS)]
    with suppress(OSError):  # the cache may be read-only
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(written := Path(folder, path.name), *parts)
            written.replace(path)
    return parts
