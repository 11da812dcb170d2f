"""Reading a URDF as its makers wrote it. Each mesh becomes a few boxes, which the cameras can ray-cast."""

import io
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import trimesh
from scipy.cluster.vq import kmeans2
from scipy.spatial.transform import Rotation

from aerograsp.envs.utils.arrays import Array

from .inertia import realisable
from .names import UnusableModel

_MAX_MESH_BYTES = 50_000_000
_MESH_FORMATS = (".dae", ".stl", ".obj", ".ply", ".glb")
_SAMPLES, _PARTS, _SPLIT_ABOVE_M, _SPLIT_BELOW_VOLUME_SHARE, _MIN_SIDE_M = 3000, 8, 0.15, 0.4, 0.001
# A link with no inertial element has no mass in a URDF, and MuJoCo needs a little in every moving body.
_COMPILER = {
    "fusestatic": "false",
    "inertiafromgeom": "false",
    "boundmass": "1e-6",
    "boundinertia": "1e-10",
}

Box = tuple[Array, Array]
"""A box is given by its 4 x 4 pose and its sides."""


def read_urdf(data: bytes, folder: Path) -> mujoco.MjSpec:
    """Return the model with its links as bodies. Meshes are sought from `folder`, which holds the file."""
    try:
        robot = ElementTree.fromstring(data.lstrip())
    except ElementTree.ParseError as error:
        raise UnusableModel(f"is not valid XML: {error}") from error
    if robot.tag != "robot":
        raise UnusableModel(f"is not a URDF, since it starts with <{robot.tag}> and not with <robot>")
    if any("xacro" in element.tag for element in robot.iter()):
        raise UnusableModel("has xacro macros; expand them first with `xacro FILE > robot.urdf`")
    for element in [element for element in robot if element.tag not in ("link", "joint")]:
        robot.remove(element)
    for link in robot.findall("link"):
        shapes = link.findall("collision") or link.findall("visual")
        for element in (*link.findall("collision"), *link.findall("visual")):
            link.remove(element)
        link.extend([collision for shape in shapes for collision in _collisions(shape, folder)])
        for inertia in link.findall("inertial/inertia"):
            _make_realisable(inertia)
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", _COMPILER)
    return mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))


def _make_realisable(inertia: ElementTree.Element) -> None:
    """Lower a moment that no rigid body has. Measured airframes often have one, and MuJoCo refuses it."""
    names = [["ixx", "ixy", "ixz"], ["ixy", "iyy", "iyz"], ["ixz", "iyz", "izz"]]
    moments, axes = np.linalg.eigh([[float(inertia.get(name, 0)) for name in row] for row in names])
    if ((lowered := realisable(moments)) < moments).any():
        tensor = axes * lowered @ axes.T
        for name, value in zip(np.ravel(names), tensor.ravel(), strict=True):
            inertia.set(str(name), f"{value:.12g}")


def _collisions(shape: ElementTree.Element, folder: Path) -> list[ElementTree.Element]:
    """Return a visual or collision element as collision elements with no mesh."""
    if (mesh := shape.find("geometry/mesh")) is None:
        collision = ElementTree.Element("collision")
        collision.extend([*shape.findall("origin"), *shape.findall("geometry")])
        return [collision]
    origin, pose = next((element.attrib for element in shape.findall("origin")), {}), np.eye(4)
    pose[:3, 3] = _numbers(origin.get("xyz", "0 0 0"))
    pose[:3, :3] = Rotation.from_euler("xyz", _numbers(origin.get("rpy", "0 0 0"))).as_matrix()
    path, collisions = _find_mesh(mesh.get("filename", ""), folder), []
    try:
        boxes = _boxes_around(path.read_bytes(), path.suffix.lower(), _numbers(mesh.get("scale", "1 1 1")))
    except Exception as error:  # Each of trimesh's readers has errors of its own.
        raise UnusableModel(f"names the mesh {path}, which cannot be read ({error!r})") from error
    for box_pose, sides in boxes:
        placed, collision = pose @ box_pose, ElementTree.Element("collision")
        angles = Rotation.from_matrix(placed[:3, :3]).as_euler("xyz", suppress_warnings=True)
        ElementTree.SubElement(collision, "origin", xyz=_text(placed[:3, 3]), rpy=_text(angles))
        ElementTree.SubElement(ElementTree.SubElement(collision, "geometry"), "box", size=_text(sides))
        collisions.append(collision)
    return collisions


def _find_mesh(address: str, folder: Path) -> Path:
    """Find a mesh. A package is sought in the folders above the URDF, under its own name or any other."""
    if address.startswith(("package://", "model://")):
        package, _, inside = address.partition("://")[2].partition("/")
        parents = (folder, *folder.parents)
        candidates = [
            *(parent / package / inside for parent in parents),
            *(parent / inside for parent in parents),
        ]
    else:
        candidates = [folder / address.removeprefix("file://")]
    if not (path := next(filter(Path.is_file, candidates), None)):
        raise UnusableModel(f"names the mesh {address}, which is not in or above {folder}")
    if path.suffix.lower() not in _MESH_FORMATS or path.stat().st_size > _MAX_MESH_BYTES:
        raise UnusableModel(
            f"names the mesh {path}, and a mesh must end in one of {', '.join(_MESH_FORMATS)} and have at"
            f" most {_MAX_MESH_BYTES} bytes"
        )
    return path


@lru_cache(maxsize=64)
def _boxes_around(data: bytes, suffix: str, scale: tuple[float, ...]) -> list[Box]:
    """Return one box around a mesh, or several if it is large and mostly empty, as an airframe is."""
    scene = trimesh.load_scene(io.BytesIO(data), suffix[1:])
    mesh = (scene.convert_units("meters") if suffix == ".dae" and scene.units else scene).to_mesh()
    mesh.vertices = mesh.vertices * scale
    whole = _box_around(mesh.vertices)
    if whole[1].max() < _SPLIT_ABOVE_M:
        return [whole]
    points = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)[0]
    labels = kmeans2(points, _PARTS, minit="++", seed=0)[1]
    parts = [_box_around(points[labels == label]) for label in np.unique(labels)]
    return (
        parts
        if sum(sides.prod() for _, sides in parts) < _SPLIT_BELOW_VOLUME_SHARE * whole[1].prod()
        else [whole]
    )


def _box_around(points: Array) -> Box:
    to_box, sides = trimesh.bounds.oriented_bounds(points)
    return np.linalg.inv(to_box), np.maximum(sides, _MIN_SIDE_M)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split()))


def _text(values: Array) -> str:
    return " ".join(f"{value:.9g}" for value in values)
