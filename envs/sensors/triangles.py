"""Rays against a triangle mesh, through the tree of boxes that MuJoCo's compiler built for it."""

import math

import mujoco
import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.compiled import kernel
from aerograsp.envs.utils.geometry import Vector, between_planes

Tree = tuple[Array, Array, Array, Array]
"""Each node's box, children and triangle, then the triangles' corners."""
NO_TREE: Tree = np.zeros((0, 6)), np.zeros((0, 2), np.int32), np.zeros(0, np.int32), np.zeros((0, 3, 3))
DEEPEST = 256


def tree_of(model: mujoco.MjModel, geom: int) -> Tree:
    """In the geom's frame."""
    mesh = model.geom_dataid[geom]
    nodes = slice(model.mesh_bvhadr[mesh], model.mesh_bvhadr[mesh] + model.mesh_bvhnum[mesh])
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    corners = model.mesh_vert[model.mesh_vertadr[mesh] :][faces].astype(float)
    assert model.bvh_depth[nodes].max() < DEEPEST - 1
    return (
        model.bvh_aabb[nodes].copy(),
        model.bvh_child[nodes].copy(),
        model.bvh_nodeid[nodes].copy(),
        corners,
    )


@kernel(inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(inline="always")
def _minus(a: Array | Vector, b: Array) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel(inline="always", error_model="numpy")
def _triangle_hit(corners: Array, origin: Vector, direction: Vector) -> float:
    """By the Möller-Trumbore test, from either side."""
    first, second, start = (
        _minus(corners[1], corners[0]),
        _minus(corners[2], corners[0]),
        _minus(origin, corners[0]),
    )
    p, q = _cross(direction, second), _cross(start, first)
    scale = 1 / _dot(first, p)
    u, v, hit = scale * _dot(start, p), scale * _dot(direction, q), scale * _dot(second, q)
    return hit if u >= 0 and v >= 0 and u + v <= 1 and hit > 0 else math.inf


@kernel(error_model="numpy")
def mesh_hit(tree: Tree, origin: Vector, direction: Vector, stack: Array) -> float:
    """As `ray_hit`. `stack` is room for DEEPEST nodes."""
    boxes, children, faces, corners = tree
    nearest, waiting, stack[0] = math.inf, 1, 0
    while waiting:
        waiting -= 1
        node, enter, leave = stack[waiting], 0.0, nearest
        for i in range(3):
            low, high = between_planes(boxes[node, 3 + i] + 1e-7, origin[i] - boxes[node, i], direction[i])
            enter, leave = max(enter, low), min(leave, high)
        if enter > leave:
            continue
        if faces[node] >= 0:
            nearest = min(nearest, _triangle_hit(corners[faces[node]], origin, direction))
            continue
        for side in range(2):
            if children[node, side] >= 0:
                stack[waiting] = children[node, side]
                waiting += 1
    return nearest
