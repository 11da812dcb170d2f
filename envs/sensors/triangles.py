"""Ray casting against a triangle mesh, through the bounding volume hierarchy (BVH) that MuJoCo built."""

import math

import mujoco
import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.compiled import kernel
from aerograsp.envs.utils.geometry import Vector, slab_interval

Bvh = tuple[Array, Array, Array, Array]
"""A BVH holds each node's box, children and triangle, then the triangles' corners."""
NO_BVH: Bvh = np.zeros((0, 6)), np.zeros((0, 2), np.int32), np.zeros(0, np.int32), np.zeros((0, 3, 3))
MAX_BVH_DEPTH = 256


def mesh_bvh(model: mujoco.MjModel, geom: int) -> Bvh:
    """Return the BVH of a geom's mesh, in the geom's frame."""
    mesh = model.geom_dataid[geom]
    nodes = slice(model.mesh_bvhadr[mesh], model.mesh_bvhadr[mesh] + model.mesh_bvhnum[mesh])
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    corners = model.mesh_vert[model.mesh_vertadr[mesh] :][faces].astype(float)
    assert model.bvh_depth[nodes].max() < MAX_BVH_DEPTH - 1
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
    """Return where a ray hits the triangle from either side, or infinity, by the Möller-Trumbore test."""
    first, second = _minus(corners[1], corners[0]), _minus(corners[2], corners[0])
    start = _minus(origin, corners[0])
    p, q = _cross(direction, second), _cross(start, first)
    scale = 1 / _dot(first, p)
    u, v, hit = scale * _dot(start, p), scale * _dot(direction, q), scale * _dot(second, q)
    return hit if u >= 0 and v >= 0 and u + v <= 1 and hit > 0 else math.inf


@kernel(error_model="numpy")
def mesh_hit(bvh: Bvh, origin: Vector, direction: Vector, stack: Array) -> float:
    """Return where a ray hits the mesh, as `ray_hit` does. `stack` must have room for MAX_BVH_DEPTH nodes."""
    boxes, children, faces, corners = bvh
    nearest, pending, stack[0] = math.inf, 1, 0
    while pending:
        pending -= 1
        node, enter, leave = stack[pending], 0.0, nearest
        for i in range(3):
            low, high = slab_interval(boxes[node, 3 + i] + 1e-7, origin[i] - boxes[node, i], direction[i])
            enter, leave = max(enter, low), min(leave, high)
        if enter > leave:
            continue
        if faces[node] >= 0:
            nearest = min(nearest, _triangle_hit(corners[faces[node]], origin, direction))
            continue
        for side in range(2):
            if children[node, side] >= 0:
                stack[pending] = children[node, side]
                pending += 1
    return nearest
