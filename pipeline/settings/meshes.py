"""Loading the user's meshes. This module is imported only if there are any, since trimesh loads slowly."""

import re
import time
from dataclasses import replace
from pathlib import Path

from aerograsp.envs.objects.grasp_points import Ungraspable
from aerograsp.envs.objects.mesh_files import FORMATS, MAX_BYTES, METRES, UPRIGHT
from aerograsp.envs.objects.meshes import MeshObject, load_mesh
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.pipeline.core.display import duration_text, status
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .mesh_lists import listed_entries
from .schema import MeshEntry, ObjectSettings

_QUIET_S = 2.0  # Without a terminal, a mesh that is refused sooner gets only its one line of error.
_MAX_MESHES = 200


def file_entries(spec: ObjectSettings) -> list[MeshEntry]:
    """Return an entry for each mesh file, with only its own values. A file's last entry counts."""
    if spec.mesh:
        return [MeshEntry(spec.mesh, grasp_point=spec.grasp_point)]
    entries = {
        user_path(file): replace(entry, file=file)
        for entry in listed_entries(spec.meshes)
        for file in _files_in(entry.file)
    }
    require(
        0 < len(entries) <= _MAX_MESHES,
        f"object.meshes must name 1 to {_MAX_MESHES} files, not {len(entries)}",
    )
    return list(entries.values())


def mesh_entries(spec: ObjectSettings) -> list[MeshEntry]:
    """Return an entry for each mesh file, with the object's values where it has none of its own."""
    mass = spec.mass or Cylinder().mass
    return [
        replace(entry, mass=entry.mass or mass, units=entry.units or spec.units, up=entry.up or spec.up)
        for entry in file_entries(spec)
    ]


def load_meshes(spec: ObjectSettings, opening_m: float) -> dict[str, MeshObject]:
    """Return each mesh by the name that results give it."""
    entries, start = mesh_entries(spec), time.monotonic()
    files = [_read(entry) for entry in entries]  # A missing file is named before the slow work.
    meshes: dict[str, MeshObject] = {}

    def describe() -> str:
        number = min(len(meshes), len(entries) - 1)
        name, elapsed = Path(entries[number].file).name, duration_text(time.monotonic() - start)
        return f"Preparing the mesh {name}, {number + 1} of {len(entries)} ({elapsed})"

    with status(describe, _QUIET_S):
        for entry, data in zip(entries, files, strict=True):
            meshes[_free_name(Path(entry.file).name, meshes)] = _load(entry, data, opening_m)
    return meshes


def _files_in(name: str) -> list[str]:
    if not (folder := user_path(name)).is_dir():
        return [name]
    files = sorted(str(path) for path in folder.glob("[!.]*") if path.suffix.lower() in FORMATS)
    require(bool(files), f"the folder {folder} has no file that ends in one of {', '.join(FORMATS)}")
    return files


def _free_name(name: str, taken: dict[str, MeshObject]) -> str:
    if name.startswith(("=", "+", "-", "@")):  # A spreadsheet would take it for a formula.
        name = f"./{name}"
    return f"{name} ({len(taken) + 1})" if name in taken else name


def _read(entry: MeshEntry) -> bytes:
    name = f"the mesh {user_path(entry.file)}"
    require(Path(entry.file).suffix.lower() in FORMATS, f"{name} must end in one of {', '.join(FORMATS)}")
    try:
        require_choice("object.units", entry.units, METRES)
        require_choice("object.up", entry.up or "z", UPRIGHT)
        require(len(entry.grasp_point) in (0, 3), "object.grasp_point must be [x, y, z], in mesh coordinates")
    except BadInput as error:
        raise BadInput(f"for {name}, {error}") from error
    return read_at_most(MAX_BYTES, user_path(entry.file), name)


def _load(entry: MeshEntry, data: bytes, opening_m: float) -> MeshObject:
    suffix = Path(entry.file).suffix.lower()
    try:
        return load_mesh(data, suffix, entry.mass, entry.units, entry.up, tuple(entry.grasp_point), opening_m)
    except Ungraspable as error:
        suspect_up = not entry.up and re.search("across|tall", str(error)) and "object.up" not in str(error)
        hint = "; is object.up right?" if suspect_up else ""
        raise BadInput(f"the mesh {user_path(entry.file)} {error}{hint}") from error
