"""Ray casting samples the pixels in which a camera sees the target, without rendering the image."""

import math

import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.compiled import kernel
from aerograsp.envs.utils.geometry import Vector, ray_hit, reach

from .triangles import MAX_BVH_DEPTH, Bvh, mesh_hit

# Rows 0 to 2 of a geom's `view` turn a camera-frame direction into the geom's frame. These rows follow.
_EYE, _SIZE = 3, 4


@kernel(inline="always")
def _look_at(view: Array, size: Array, centre: Array, frame: Array, eye: Array, camera: Array) -> None:
    for i in range(3):
        view[_EYE, i] = 0.0
        view[_SIZE, i] = size[i]
        for j in range(3):
            view[i, j] = frame[i] * camera[0, j] + frame[3 + i] * camera[1, j] + frame[6 + i] * camera[2, j]
            view[_EYE, i] += frame[3 * j + i] * (eye[j] - centre[j])


@kernel(inline="always")
def _ray(views: Array, g: int, x: float, y: float) -> tuple[Vector, Vector]:
    return (views[g, _EYE, 0], views[g, _EYE, 1], views[g, _EYE, 2]), (
        views[g, 0, 0] * x + views[g, 0, 1] * y - views[g, 0, 2],
        views[g, 1, 0] * x + views[g, 1, 1] * y - views[g, 1, 2],
        views[g, 2, 0] * x + views[g, 2, 1] * y - views[g, 2, 2],
    )


@kernel(inline="always")
def _depth(kind: int, views: Array, g: int, x: float, y: float) -> float:
    origin, direction = _ray(views, g, x, y)
    return ray_hit(kind, (views[g, _SIZE, 0], views[g, _SIZE, 1], views[g, _SIZE, 2]), origin, direction)


@kernel()
def _bounds(kind: int, view: Array) -> tuple[float, float, float, float, float, float]:
    """Return the least and greatest x / depth, y / depth and depth of a geom's bounding box."""
    size = (view[_SIZE, 0], view[_SIZE, 1], view[_SIZE, 2])
    half = (
        reach(kind, size, (1.0, 0.0, 0.0)),
        reach(kind, size, (0.0, 1.0, 0.0)),
        reach(kind, size, (0.0, 0.0, 1.0)),
    )
    left = bottom = near = math.inf
    right = top = far = -math.inf
    for corner in range(8):
        x = y = depth = 0.0
        for i in range(3):
            offset = (half[i] if corner >> i & 1 else -half[i]) - view[_EYE, i]
            x, y, depth = x + view[i, 0] * offset, y + view[i, 1] * offset, depth - view[i, 2] * offset
        near, far = min(near, depth), max(far, depth)
        x, y = x / max(depth, 1e-9), y / max(depth, 1e-9)
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    if near <= 0:  # the box reaches behind the lens, where its outline has no bound
        return -1e3, 1e3, -1e3, 1e3, near, far
    return left, right, bottom, top, near, far


@kernel(inline="always")
def _shuffled(index: int, key: int, bits: int) -> int:
    """Apply a keyed permutation of the integers below 2**bits."""
    mask = (1 << bits) - 1
    for turn in range(4):
        index = (index * 0x2545F491 + (key >> 11 * turn)) & mask
        index ^= index >> (bits + 1) // 2
    return index


@kernel()
def sample_pixels(
    geoms: tuple[Array, Array, Array, Array, Array],
    targets: Array,
    bvh: Bvh,
    occluders: Array,
    cameras: tuple[Array, Array, Array],
    resolution: tuple[int, int],
    blind_m: float,
    draws: Array,
    slots: int,
) -> Array:
    """Return up to `slots` distinct pixels for each world, as (right, up, depth). Empty slots have depth 0.

    `geoms` holds MuJoCo's types and sizes for each variant of the scene, then each world's variant, centres
    and frames. `cameras` holds each world's position, frame and two focal lengths. Right and up are in pixels
    from the image's centre. The pixels around the targets are tried in a random order, so the first hits are
    a uniform sample of all of them. If `bvh` is not empty, rays hit its mesh, and the one target is the
    mesh's bounding box.
    """
    all_kinds, all_sizes, variants, centres, frames = geoms
    eyes, camera_frames, focals = cameras
    width, height = resolution
    found = np.zeros((len(eyes), slots, 3))
    views, blockers = np.empty((centres.shape[1], 5, 3)), np.empty(len(occluders), np.int64)
    stack, has_mesh = np.empty(MAX_BVH_DEPTH, np.int64), len(bvh[0]) > 0
    for world in range(len(eyes)):
        eye, camera, fx, fy = eyes[world], camera_frames[world], focals[world, 0], focals[world, 1]
        kinds, sizes = all_kinds[variants[world]], all_sizes[variants[world]]
        left = bottom = math.inf
        right = top = far = -math.inf
        for g in targets:
            _look_at(views[g], sizes[g], centres[world, g], frames[world, g], eye, camera)
            x0, x1, y0, y1, _, furthest = _bounds(kinds[g], views[g])
            left, right, bottom, top = min(left, x0), max(right, x1), min(bottom, y0), max(top, y1)
            far = max(far, furthest)
        if not far >= blind_m:
            continue
        column0, row0 = int(max(left * fx + width / 2, 0)), int(max(bottom * fy + height / 2, 0))
        columns = int(min(right * fx + width / 2 + 1, width)) - column0
        rows = int(min(top * fy + height / 2 + 1, height)) - row0
        if columns <= 0 or rows <= 0:
            continue

        blocking = 0
        for g in occluders:
            _look_at(views[g], sizes[g], centres[world, g], frames[world, g], eye, camera)
            x0, x1, y0, y1, nearest, furthest = _bounds(kinds[g], views[g])
            if furthest > 0 and nearest < far and x0 < right and x1 > left and y0 < top and y1 > bottom:
                blockers[blocking] = g
                blocking += 1

        bits, key, filled = math.frexp(columns * rows)[1], int(draws[world] * 2.0**53), 0
        for attempt in range(1 << bits):
            pixel = _shuffled(attempt, key, bits)
            if pixel >= columns * rows:
                continue
            u, v = column0 + pixel % columns + (1 - width) / 2, row0 + pixel // columns + (1 - height) / 2
            depth = math.inf
            if has_mesh:
                origin, direction = _ray(views, targets[0], u / fx, v / fy)
                depth = mesh_hit(bvh, origin, direction, stack)
            else:
                for g in targets:
                    depth = min(depth, _depth(kinds[g], views, g, u / fx, v / fy))
            if not blind_m <= depth < math.inf:
                continue
            for b in range(blocking):
                if _depth(kinds[blockers[b]], views, blockers[b], u / fx, v / fy) < depth:
                    break
            else:
                found[world, filled, 0], found[world, filled, 1], found[world, filled, 2] = u, v, depth
                filled += 1
                if filled == slots:
                    break
    return found


@kernel()
def depths_at(
    geoms: tuple[Array, Array, Array, Array, Array],
    targets: Array,
    bvh: Bvh,
    occluders: Array,
    cameras: tuple[Array, Array, Array],
    pixels: Array,
) -> Array:
    """Return the depth of the nearest target or occluder in each (right, up) pixel, or infinity.

    The other arguments are those of `sample_pixels`.
    """
    all_kinds, all_sizes, variants, centres, frames = geoms
    eyes, camera_frames, focals = cameras
    depths = np.full(pixels.shape[:2], math.inf)
    views, stack = np.empty((centres.shape[1], 5, 3)), np.empty(MAX_BVH_DEPTH, np.int64)
    for world in range(len(eyes)):
        kinds, sizes = all_kinds[variants[world]], all_sizes[variants[world]]
        for g in np.concatenate((targets, occluders)):
            _look_at(
                views[g], sizes[g], centres[world, g], frames[world, g], eyes[world], camera_frames[world]
            )
            left, right, bottom, top, _, furthest = _bounds(kinds[g], views[g])
            for slot in range(pixels.shape[1] if furthest > 0 else 0):
                x, y = pixels[world, slot, 0] / focals[world, 0], pixels[world, slot, 1] / focals[world, 1]
                if not (left <= x <= right and bottom <= y <= top):
                    continue
                if len(bvh[0]) > 0 and g == targets[0]:
                    origin, direction = _ray(views, g, x, y)
                    depth = mesh_hit(bvh, origin, direction, stack)
                else:
                    depth = _depth(kinds[g], views, g, x, y)
                depths[world, slot] = min(depths[world, slot], depth)
    return depths
