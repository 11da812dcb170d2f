"""A user's mesh file as triangles in metres with z up, or the reason why not."""

import codecs
import io

import numpy as np
import trimesh

from .arrays import Array
from .grips import Ungraspable

FORMATS = (".obj", ".stl", ".ply", ".glb")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UPRIGHT = {  # by the file's up axis: the rows are our axes
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
UPRIGHT |= {f"-{axis}": rows * [[1], [-1], [-1]] for axis, rows in UPRIGHT.items()}
MOST_BYTES, _MOST_TRIANGLES = 50_000_000, 500_000
_SIZES_M = (0.02, 1.0)
_MOST_UNUSED = 0.1


def usual_up(data: bytes, suffix: str) -> str:
    """glTF's standard says y, but trimesh writes the axes that it was given."""
    return "y" if suffix == ".glb" and b"mikedh/trimesh" not in data else "z"


def read_triangles(data: bytes, suffix: str, units: str, up: str) -> tuple[Array, Array]:
    """Vertices and faces, in an order that does not depend on the format."""
    mesh = _parse(data, suffix)
    if not np.isfinite(mesh.vertices).all():
        raise Ungraspable("has vertices that are not finite")
    if len(mesh.faces) > _MOST_TRIANGLES:
        raise Ungraspable(f"has {len(mesh.faces)} triangles, and the limit is {_MOST_TRIANGLES}")
    vertices, merged = np.unique(mesh.vertices, axis=0, return_inverse=True)
    used, faces = np.unique(merged[mesh.faces], return_inverse=True)
    if len(used) < (1 - _MOST_UNUSED) * len(vertices):
        raise Ungraspable(f"looks cut short: its faces use {len(used)} of its {len(vertices)} vertices")
    vertices = vertices[used] * METRES[units] @ UPRIGHT[up].T
    _check_size(np.ptp(vertices, axis=0), units)
    return vertices, faces


def _parse(data: bytes, suffix: str) -> trimesh.Trimesh:
    stream = io.BytesIO(data.removeprefix(codecs.BOM_UTF8))
    try:
        mesh = trimesh.load_mesh(stream, suffix[1:], process=False, skip_materials=True, maintain_order=True)
        whole = len(mesh.faces) and 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)
    except Exception as error:  # its readers raise whatever they trip over
        raise Ungraspable(f"is damaged, cut short or not {suffix[1:].upper()}") from error
    if not whole:
        raise Ungraspable(f"holds no whole triangles: it is empty, cut short or not {suffix[1:].upper()}")
    return mesh


def _check_size(size: Array, units: str) -> None:
    least, most = _SIZES_M
    if not least <= size.max() <= most:
        numbers = size.max() / METRES[units]
        likely = [name for name in ("mm", "m", "cm") if least <= numbers * METRES[name] <= most][:1]
        hint = "".join(f"; if its numbers are in {name}, set object.units={name}" for name in likely)
        read = " x ".join(f"{side:.3g}" for side in size)
        raise Ungraspable(f"measures {read} m, and its longest side must be from {least} to {most} m{hint}")
    if size.min() < 1e-3:
        raise Ungraspable("is flat")
