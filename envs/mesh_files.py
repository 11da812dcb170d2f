"""A user's mesh file as triangles in metres with z up, or the reason why not."""

import codecs
import io
import re
import warnings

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
_MOST_UNUSED = 0.02


def usual_up(data: bytes, suffix: str) -> str:
    """glTF's standard says y, but trimesh writes the axes that it was given."""
    return "y" if suffix == ".glb" and b"mikedh/trimesh" not in data else "z"


def read_triangles(data: bytes, suffix: str, units: str, up: str) -> tuple[Array, Array]:
    """Vertices and faces."""
    try:
        data = _tidied(data, suffix)
        with warnings.catch_warnings(action="ignore"):
            mesh = trimesh.load_mesh(
                io.BytesIO(data), suffix[1:], process=False, skip_materials=True, maintain_order=True
            )
    except Exception as error:  # its readers raise whatever they trip over
        raise Ungraspable(f"is damaged, cut short or not {suffix[1:].upper()}") from error
    if not (len(mesh.faces) and 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)):
        raise Ungraspable(f"holds no whole triangles: it is empty, cut short or not {suffix[1:].upper()}")
    if not np.isfinite(mesh.vertices).all():
        raise Ungraspable("has vertices that are not finite")
    if len(mesh.faces) > _MOST_TRIANGLES:
        raise Ungraspable(f"has {len(mesh.faces)} triangles, and the limit is {_MOST_TRIANGLES}")
    vertices, merged = np.unique(mesh.vertices, axis=0, return_inverse=True)
    used, faces = np.unique(merged[mesh.faces], return_inverse=True)
    _require_whole(data, suffix, len(used), len(faces))
    vertices = vertices[used] * METRES[units] @ UPRIGHT[up].T
    _check_size(np.ptp(vertices, axis=0), units)
    return vertices, faces


def _tidied(data: bytes, suffix: str) -> bytes:
    """Without what other programs allow and trimesh does not."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if suffix == ".obj":
        lines = trimesh.util.decode_text(data).split("\n")
        return "\n".join(" ".join(line.split()) for line in lines).encode()
    if suffix == ".stl" and not data.rstrip().rpartition(b"\n")[2].strip().lower().startswith(b"endsolid"):
        return data[: 84 + 50 * int.from_bytes(data[80:84], "little")]  # binary, perhaps with padding
    return data


def _require_whole(data: bytes, suffix: str, vertices: int, faces: int) -> None:
    """trimesh reads what there is of a text file that was cut short."""
    if suffix == ".obj":
        listed = len({tuple(map(float, each)) for each in re.findall(rb"(?m)^v (\S+) (\S+) (\S+)", data)})
        if vertices < (1 - _MOST_UNUSED * data.endswith(b"\n")) * listed:
            raise Ungraspable(f"looks cut short: its faces use {vertices} of its {listed} vertices")
    elif suffix == ".ply" and (stated := re.search(rb"element face (\d+)", data)) and faces < int(stated[1]):
        raise Ungraspable(f"is cut short: it has {faces} of its {int(stated[1])} faces")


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
