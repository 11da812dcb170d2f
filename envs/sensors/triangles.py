"""Ray casting against a triangle mesh, through the bounding volume hierarchy (BVH) that MuJoCo built."""

import math

import mujoco
import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.geometry import Vector

Bvh = tuple[Array, Array, Array, Array]
"""A BVH holds each node's box, children and triangle, then the triangles' corners."""
NO_BVH: Bvh = np.zeros((0, 6)), np.zeros((0, 2), np.int32), np.zeros(0, np.int32), np.zeros((0, 3, 3))
MAX_BVH_DEPTH = 256


def joined_bvh(model: mujoco.MjModel, meshes: Array) -> tuple[Bvh, Array]:
    """Return one BVH with a tree for each mesh, and each mesh's root. For both, -1 means no mesh."""
    trees, roots, nodes, faces = [NO_BVH], {-1: -1}, 0, 0
    for mesh in np.unique(meshes[meshes >= 0]):
        boxes, children, triangles, corners = _mesh_bvh(model, mesh)
        trees.append(
            (
                boxes,
                children + (children >= 0) * np.int32(nodes),
                triangles + (triangles >= 0) * np.int32(faces),
                corners,
            )
        )
        roots[mesh], nodes, faces = nodes, nodes + len(boxes), faces + len(corners)
    boxes, children, triangles, corners = map(np.concatenate, zip(*trees, strict=True))
    return (boxes, children, triangles, corners), np.array([roots[mesh] for mesh in meshes])


def _mesh_bvh(model: mujoco.MjModel, mesh: int) -> Bvh:
    nodes = slice(model.mesh_bvhadr[mesh], model.mesh_bvhadr[mesh] + model.mesh_bvhnum[mesh])
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    corners = model.mesh_vert[model.mesh_vertadr[mesh] :][faces].astype(float)
    assert model.bvh_depth[nodes].max() < MAX_BVH_DEPTH - 1
    assert (model.bvh_child[nodes][model.bvh_nodeid[nodes] < 0] >= 0).all(), "a branch has two children"
    return model.bvh_aabb[nodes], model.bvh_child[nodes], model.bvh_nodeid[nodes], corners


@kernel(inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(inline="always")
def _from_first(corners: Array, face: int, point: Vector) -> Vector:
    return point[0] - corners[face, 0, 0], point[1] - corners[face, 0, 1], point[2] - corners[face, 0, 2]


@kernel(inline="always", error_model="numpy")
def _triangle_hit(corners: Array, face: int, origin: Vector, direction: Vector) -> float:
    """Return where a ray hits the triangle from either side, or infinity, by the Möller-Trumbore test."""
    first = _from_first(corners, face, (corners[face, 1, 0], corners[face, 1, 1], corners[face, 1, 2]))
    second = _from_first(corners, face, (corners[face, 2, 0], corners[face, 2, 1], corners[face, 2, 2]))
    start = _from_first(corners, face, origin)
    p, q = _cross(direction, second), _cross(start, first)
    scale = 1 / _dot(first, p)
    u, v, hit = scale * _dot(start, p), scale * _dot(direction, q), scale * _dot(second, q)
    return hit if (u >= 0) & (v >= 0) & (u + v <= 1) & (hit > 0) else math.inf


@kernel(inline="always", error_model="numpy")
def _box_entry(boxes: Array, node: int, origin: Vector, inverse: Vector) -> float:
    """Return where a ray enters a node's box, or infinity. `inverse` is one over its direction."""
    enter, leave = 0.0, math.inf
    for i in range(3):
        middle = (boxes[node, i] - origin[i]) * inverse[i]
        half = (boxes[node, 3 + i] + 1e-7) * abs(inverse[i])
        enter = middle - half if middle - half > enter else enter
        leave = middle + half if middle + half < leave else leave
    return enter if enter <= leave else math.inf


@kernel(error_model="numpy")
def mesh_hit(
    bvh: Bvh, root: int, origin: Vector, direction: Vector, stack: Array, near_enough: float = 0.0
) -> float:
    """Return where a ray hits the mesh, as `ray_hit` does. `stack` must have room for MAX_BVH_DEPTH nodes.

    The search ends at any hit that is nearer than `near_enough`.
    """
    boxes, children, faces, corners = bvh
    inverse = 1 / direction[0], 1 / direction[1], 1 / direction[2]
    nearest, pending, stack[0] = math.inf, 1, root
    while pending and nearest >= near_enough:
        pending -= 1
        node = stack[pending]
        if _box_entry(boxes, node, origin, inverse) >= nearest:
            continue
        # Go down to a triangle through the nearer child each time, and leave the other for later.
        while node >= 0 and faces[node] < 0:
            near, far = children[node, 0], children[node, 1]
            to_near, to_far = (
                _box_entry(boxes, near, origin, inverse),
                _box_entry(boxes, far, origin, inverse),
            )
            if to_far < to_near:
                near, far, to_near, to_far = far, near, to_far, to_near
            stack[pending] = far
            pending += to_far < nearest
            node = near if to_near < nearest else -1
        if node >= 0:
            nearest = min(nearest, _triangle_hit(corners, faces[node], origin, direction))
    return nearest
