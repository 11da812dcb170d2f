"""Turn a mesh into an ObjectModel: split it into convex pieces, settle it and find its grasp point."""

from dataclasses import dataclass
from functools import lru_cache

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from aerograsp.envs.sim.object_model import SURFACE_POINTS, ConvexPiece, GraspSides, ObjectModel
from aerograsp.envs.sim.scene import SETTLED_M, build_scene
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import TABLE_HEIGHT_M
from aerograsp.envs.utils.file_content import FileContent

from .decomposition import convex_parts
from .grasp_points import Ungraspable, find_grasp_point, grasp_point_at
from .mesh_files import METRES, UPRIGHT, read_triangles, require_clear_up, stated_up

_DENSE_POINTS, _PROBES = 60_000, 1000
_SETTLING_S, _SETTLING_STEP_S, _DRAG = 4.0, 0.005, 0.95
_ROUNDNESS, _FALLEN_DEG = 0.1, 45


@dataclass(frozen=True)
class MeshObject:
    item: FileContent[ObjectModel]
    file: FileContent[bytes]
    suffix: str
    size_m: tuple[float, ...]
    """The sides of the bounding box before settling, with the vertical one last."""
    units: str
    up: str
    grasp_point: tuple[float, ...]
    mass: float

    def items(self) -> list[ObjectModel]:
        return [self.item.content]


@lru_cache(maxsize=256)
def load_mesh(
    data: bytes,
    suffix: str,
    mass: float,
    units: str,
    up: str | None,
    point: tuple[float, ...],
    opening: float,
) -> MeshObject:
    """Build the object, or raise Ungraspable. `point` is the grasp point in the file's own coordinates."""
    known_up = up or stated_up(data, suffix)
    up = known_up or "z"
    vertices, faces = read_triangles(data, suffix, units, up)
    middle = np.append((vertices.min(axis=0) + vertices.max(axis=0))[:2] / 2, vertices[:, 2].min())
    mesh = trimesh.Trimesh(vertices - middle, faces, process=False)
    points = trimesh.sample.sample_surface(mesh, _DENSE_POINTS, seed=0)[0]
    given = np.reshape(point, (-1, 3)) * METRES[units] @ UPRIGHT[up].T - middle
    if not point:
        find_grasp_point(points, opening)  # this refuses a mesh that is too wide before it is split
    try:
        hulls = [ConvexHull(corners) for corners in convex_parts(mesh, points[:_PROBES])]
    except QhullError as error:
        raise Ungraspable("is flat") from error
    fractions = np.array([hull.volume for hull in hulls]) / sum(hull.volume for hull in hulls)
    corners = [hull.points[hull.vertices] for hull in hulls]

    frame, rise = _resting_pose(_pieces(corners, mass * fractions))
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    ball = bool(np.ptp(radii) < _ROUNDNESS * radii.mean())
    if frame[2, 2] < np.cos(np.radians(_FALLEN_DEG)) and not ball:
        raise Ungraspable(f"falls over when it is stood with {up} up; set object.up to another axis")

    if not (known_up or ball):
        require_clear_up(vertices)

    def settled(values: Array) -> Array:
        return values @ frame.T + [0, 0, rise]

    grasp = (
        grasp_point_at(settled(points), settled(given)[0], opening)
        if point
        else find_grasp_point(settled(points), opening)
    )
    surface, visual, *corners = (
        grasp.to_grasp_frame(settled(values)) for values in (points[:SURFACE_POINTS], mesh.vertices, *corners)
    )
    pieces = _pieces(corners, mass * fractions)
    item = ObjectModel(
        pieces, mass, grasp.point[2], surface, grasp.outline, grasp.sides, ball, (visual, faces)
    )
    size = tuple(np.ptp(vertices, axis=0).tolist())
    return MeshObject(
        FileContent.of(data, item), FileContent.of(data, data), suffix, size, units, up, point, mass
    )


def _pieces(corners: list[Array], masses: Array) -> list[ConvexPiece]:
    return [
        ConvexPiece("mesh", np.zeros(3), np.zeros(3), mass, corners=vertices)
        for vertices, mass in zip(corners, masses, strict=True)
    ]


def _resting_pose(pieces: list[ConvexPiece]) -> tuple[Array, float]:
    """Let the object settle in MuJoCo under heavy damping. Return its rotation and its origin's height."""
    item = ObjectModel(
        pieces, sum(piece.mass for piece in pieces), 1e-3, np.zeros(0), np.zeros(0), GraspSides()
    )
    scene = build_scene([item], _SETTLING_STEP_S)
    scene.option.enableflags = 0  # a sleeping object would stop half way
    scene.body("base").pos = [-10, 0, 100]
    model = scene.compile()
    data = mujoco.MjData(model)
    for _ in range(round(_SETTLING_S / _SETTLING_STEP_S)):
        data.qvel *= _DRAG
        mujoco.mj_step(model, data)
    body = data.body("object")
    return body.xmat.reshape(3, 3).copy(), body.xpos[2] - TABLE_HEIGHT_M + SETTLED_M
