"""Compiled geometry of MuJoCo's primitive shapes, each centred in its own frame."""

import math

import mujoco
import numpy as np

from aerograsp.conf.compiled import kernel

from .arrays import Array

SPHERE, CAPSULE, CYLINDER, BOX = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("SPHERE", "CAPSULE", "CYLINDER", "BOX")
)
Vector = tuple[float, float, float]


@kernel(inline="always")
def reach(kind: int, size: Vector, direction: Vector) -> float:
    """Return how far the shape extends from its centre along a unit vector."""
    x, y, z = abs(direction[0]), abs(direction[1]), abs(direction[2])
    if kind == BOX:
        return size[0] * x + size[1] * y + size[2] * z
    if kind == CYLINDER:
        return size[0] * math.sqrt(x * x + y * y) + size[1] * z
    return size[0] + (size[1] * z if kind == CAPSULE else 0.0)


@kernel()
def lowest_points(geoms: tuple[Array, ...], body_positions: Array, body_frames: Array) -> Array:
    """Return the lowest height of any geom in each world. Geom poses are given in their bodies' frames."""
    bodies, kinds, sizes, radii, offsets, frames = geoms
    lowest = np.full(len(body_positions), np.inf)
    for world in range(len(lowest)):
        for g in range(len(bodies) - 1, -1, -1):  # the gripper is last and hangs lowest, so most are skipped
            body = bodies[g]
            x, y, z = body_frames[world, body, 6], body_frames[world, body, 7], body_frames[world, body, 8]
            height = (
                body_positions[world, body, 2] + x * offsets[g, 0] + y * offsets[g, 1] + z * offsets[g, 2]
            )
            if height - radii[g] < lowest[world]:
                up = (
                    x * frames[g, 0, 0] + y * frames[g, 1, 0] + z * frames[g, 2, 0],
                    x * frames[g, 0, 1] + y * frames[g, 1, 1] + z * frames[g, 2, 1],
                    x * frames[g, 0, 2] + y * frames[g, 1, 2] + z * frames[g, 2, 2],
                )
                below = reach(kinds[g], (sizes[g, 0], sizes[g, 1], sizes[g, 2]), up)
                lowest[world] = min(lowest[world], height - below)
    return lowest


@kernel(inline="always", error_model="numpy")
def _slab_interval(half: float, origin: float, direction: float) -> tuple[float, float]:
    a, b = (-half - origin) / direction, (half - origin) / direction
    return min(a, b), max(a, b)


@kernel(inline="always", error_model="numpy")
def _within_radius(radius: float, origin: Vector, direction: Vector) -> tuple[float, float]:
    a = direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2 + 1e-30
    b = origin[0] * direction[0] + origin[1] * direction[1] + origin[2] * direction[2]
    c = origin[0] ** 2 + origin[1] ** 2 + origin[2] ** 2 - radius**2
    if b * b < a * c:
        return math.inf, -math.inf
    root = math.sqrt(b * b - a * c)
    return (-b - root) / a, (-b + root) / a


@kernel(inline="always")
def _entry(enter: float, leave: float) -> float:
    return enter if 0 < enter <= leave else math.inf


@kernel(inline="always", error_model="numpy")
def box_hit(size: Vector, origin: Vector, direction: Vector) -> float:
    x0, x1 = _slab_interval(size[0], origin[0], direction[0])
    y0, y1 = _slab_interval(size[1], origin[1], direction[1])
    z0, z1 = _slab_interval(size[2], origin[2], direction[2])
    return _entry(max(x0, y0, z0), min(x1, y1, z1))


@kernel(error_model="numpy")
def ray_hit(kind: int, size: Vector, origin: Vector, direction: Vector) -> float:
    """Return the multiple of `direction` at which a ray from outside enters the shape, or infinity."""
    if kind == SPHERE:
        enter, leave = _within_radius(size[0], origin, direction)
        return _entry(enter, leave)
    if kind == BOX:
        return box_hit(size, origin, direction)
    r0, r1 = _within_radius(size[0], (origin[0], origin[1], 0.0), (direction[0], direction[1], 0.0))
    if r0 > r1:
        return math.inf
    z0, z1 = _slab_interval(size[1], origin[2], direction[2])
    hit = _entry(max(r0, z0), min(r1, z1))
    if kind == CAPSULE:
        for end in (-size[1], size[1]):
            enter, leave = _within_radius(size[0], (origin[0], origin[1], origin[2] - end), direction)
            hit = min(hit, _entry(enter, leave))
    return hit
