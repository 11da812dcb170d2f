"""Read a user's mesh file as triangles in metres with z up, or raise Ungraspable with the reason."""

import codecs
import io
import re
import warnings

import numpy as np
import trimesh

from aerograsp.envs.sim.object_model import size_in_mm
from aerograsp.envs.utils.arrays import Array

from .grasp_points import Ungraspable

FORMATS = (".obj", ".stl", ".ply", ".glb")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# Each rotation is keyed by the file's up axis. Its rows are our axes in the file's frame.
UPRIGHT = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
UPRIGHT |= {f"-{axis}": rows * [[1], [-1], [-1]] for axis, rows in UPRIGHT.items()}
MAX_BYTES, _MAX_TRIANGLES = 50_000_000, 500_000
_SIZES_M = (0.02, 1.0)
# An underside is flat if its level faces cover this fraction of the bounding box's side. A cylinder's covers
# 0.79.
_FLAT_FRACTION, _COS_LEVEL, _AT_ORIGIN_M = 0.3, np.cos(np.radians(2)), 5e-4


def stated_up(data: bytes, suffix: str) -> str | None:
    """Return the up axis that the format implies, if any.

    Only glTF's standard fixes an axis, and trimesh writes glTF with the axes that it was given.
    """
    return "y" if suffix == ".glb" and b"mikedh/trimesh" not in data else None


def read_triangles(data: bytes, suffix: str, units: str, up: str) -> tuple[Array, Array]:
    """Return the mesh's vertices and faces."""
    if suffix == ".glb":
        _require_known_compression(data)
    try:
        sanitised = _sanitise(data, suffix)
        with warnings.catch_warnings(action="ignore"):
            mesh = trimesh.load_mesh(
                io.BytesIO(sanitised), suffix[1:], process=False, skip_materials=True, maintain_order=True
            )
    except Exception as error:  # trimesh's readers raise errors of any type
        raise Ungraspable(f"is damaged, cut short or not {suffix[1:].upper()}") from error
    if not (len(mesh.faces) and 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)):
        raise Ungraspable(f"holds no whole triangles: it is empty, cut short or not {suffix[1:].upper()}")
    if not np.isfinite(mesh.vertices).all():
        raise Ungraspable("has vertices that are not finite")
    if len(mesh.faces) > _MAX_TRIANGLES:
        raise Ungraspable(f"has {len(mesh.faces)} triangles, and the limit is {_MAX_TRIANGLES}")
    vertices, merged = np.unique(mesh.vertices, axis=0, return_inverse=True)
    used, faces = np.unique(merged[mesh.faces], return_inverse=True)
    _require_complete(data, suffix, faces, len(vertices) - len(used))
    vertices = vertices[used] * METRES[units] @ UPRIGHT[up].T
    _check_size(np.ptp(vertices, axis=0), units)
    return vertices, faces


def _sanitise(data: bytes, suffix: str) -> bytes:
    """Remove what other programs accept and trimesh does not."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if suffix == ".obj":
        return _plain_obj(trimesh.util.decode_text(data))
    if suffix == ".stl" and not data.rstrip().rpartition(b"\n")[2].strip().lower().startswith(b"endsolid"):
        return data[: 84 + 50 * int.from_bytes(data[80:84], "little")]  # a binary STL may have padding
    return data


def _plain_obj(text: str) -> bytes:
    """Keep the positions and the faces alone, with every index counted from the start of the file.

    A negative index counts back from its own line, but trimesh would count from the file's last vertex.
    """
    vertices, faces = [], []
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        kind, *tokens = line.partition("#")[0].split() or [""]
        if kind == "v":
            x, y, z = map(float, tokens[:3])
            vertices.append(f"v {x} {y} {z}")
        elif kind == "f":
            indices = [int(token.partition("/")[0]) for token in tokens]
            indices = [index if index >= 0 else len(vertices) + 1 + index for index in indices]
            if len(indices) < 3 or min(indices) < 1:
                raise ValueError(f"{line} is not a valid face")
            faces.append(f"f {' '.join(map(str, indices))}")
    return "\n".join(vertices + faces).encode()


def _require_known_compression(data: bytes) -> None:
    """Refuse a GLB with meshopt compression, whose vertices trimesh would read as zeros."""
    description = data[20 : 20 + int.from_bytes(data[12:16], "little")]
    if found := re.search(rb'"extensionsRequired"\s*:[^]]*"(\w+_meshopt_compression)"', description):
        raise Ungraspable(f"uses {found[1].decode()}, which cannot be read; use Draco or no compression")


def _require_complete(data: bytes, suffix: str, faces: Array, unused_vertices: int) -> None:
    """Refuse a truncated text file, which trimesh would read in part. An OBJ has no count to check."""
    if suffix == ".obj" and unused_vertices and not data.rstrip(b"\0 \t").endswith((b"\n", b"\r")):
        edges = np.sort(trimesh.geometry.faces_to_edges(faces), axis=1)
        if (np.unique(edges, axis=0, return_counts=True)[1] == 1).any():
            raise Ungraspable(
                f"looks cut short: it stops within a line, has a hole and leaves {unused_vertices} vertices"
                " unused. If it is whole, end it with a line break"
            )
    stated = re.search(rb"element face (\d+)", data) if suffix == ".ply" else None
    if stated and len(faces) < int(stated[1]):
        raise Ungraspable(f"is cut short: it has {len(faces)} of its {int(stated[1])} faces")


def _check_size(size: Array, units: str) -> None:
    least, most = _SIZES_M
    if not least <= size.max() <= most:
        sizes = {name: size / METRES[units] * metres for name, metres in METRES.items()}
        fitting = [
            f"; object.units={name} would make it {size_in_mm(scaled)}"
            for name, scaled in sizes.items()
            if least <= scaled.max() <= most
        ]
        read = " x ".join(f"{side:.3g}" for side in size)
        raise Ungraspable(
            f"measures {read} m, and its longest side must be from {least} to {most} m{''.join(fitting)}"
        )
    if size.min() < 1e-3:
        raise Ungraspable("is flat")


def require_clear_up(vertices: Array) -> None:
    """Refuse a mesh, read with z up because no axis was stated, that seems to have y up.

    The signs are a flat side towards -y and none towards -z, or an origin in the plane of that side alone.
    """
    hull, size = trimesh.convex.convex_hull(vertices), np.ptp(vertices, axis=0)
    y_flat, z_flat = (
        hull.area_faces[hull.face_normals[:, axis] < -_COS_LEVEL].sum() * size[axis] / size.prod()
        for axis in (1, 2)
    )
    _, y_at_origin, z_at_origin = np.abs(vertices.min(axis=0)) < _AT_ORIGIN_M
    if not z_at_origin and y_flat > _FLAT_FRACTION and (y_at_origin or z_flat < _FLAT_FRACTION):
        raise Ungraspable(
            f"does not say which axis is up, and seems to have y: object.up=y stands it"
            f" {size_in_mm(size[1:2])} tall, and object.up=z {size_in_mm(size[2:])} tall. Set one of them"
        )
