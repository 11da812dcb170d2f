"""Ray casting samples the pixels in which a camera sees the target, without rendering the image."""

import math
from typing import NamedTuple

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.geometry import BOX, Vector, box_hit, ray_hit, reach

from .triangles import MAX_BVH_DEPTH, Bvh, mesh_hit

Window = tuple[float, float, float, float, float]
"""A part of a camera's view: the least and greatest x / depth and y / depth, and the greatest depth."""

# A view is a geom as one camera sees it. Its first 9 values turn a camera-frame direction into the geom's
# frame. The eye in the geom's frame, the geom's size, its type, its window and its index follow.
_EYE, _SIZE, _TYPE, _WINDOW, _GEOM, _VIEW_SIZE = 9, 12, 15, 16, 21, 22
# A stereo camera's search ends early where hardly any of the target has depth, as at the edge of its blind
# range. Trying every pixel there would double the cost of a step.
_TRIES_PER_PIXEL, _SPARE_PIXELS = 32, 8


class Scene(NamedTuple):
    """What rays can hit. A variant with a mesh has one target, `skin`, which is the mesh's bounding box."""

    types: Array
    sizes: Array
    """MuJoCo's geom types and sizes, for each variant of the scene."""
    variants: Array
    centres: Array
    frames: Array
    """Each world's variant, and its geoms' poses."""
    targets: Array
    occluders: Array
    skin: Array
    bvh: Bvh
    roots: Array
    """The root in `bvh` of each variant's mesh, or -1 if it has none."""


class Lenses(NamedTuple):
    """A camera's position, frame and two focal lengths in each of `worlds`."""

    worlds: Array
    eyes: Array
    frames: Array
    focals: Array


@kernel(inline="always")
def mesh_root(scene: Scene, world: int) -> int:
    return scene.roots[scene.variants[world]]


@kernel()
def targets_in(scene: Scene, world: int) -> Array:
    return scene.skin if mesh_root(scene, world) >= 0 else scene.targets


@kernel()
def new_views(scene: Scene) -> Array:
    """Return room for the views of one world's geoms."""
    return np.empty((scene.centres.shape[1], _VIEW_SIZE))


@kernel(inline="always")
def _vector(views: Array, v: int, first: int) -> Vector:
    return views[v, first], views[v, first + 1], views[v, first + 2]


@kernel(inline="always")
def _in_geom_frame(views: Array, v: int, x: float, y: float, z: float) -> Vector:
    return (
        views[v, 0] * x + views[v, 1] * y + views[v, 2] * z,
        views[v, 3] * x + views[v, 4] * y + views[v, 5] * z,
        views[v, 6] * x + views[v, 7] * y + views[v, 8] * z,
    )


@kernel()
def _furthest(views: Array, v: int, x: float, y: float, z: float) -> float:
    """Return the greatest product of a camera-frame vector with a point of the geom, taken from the eye."""
    along, eye = _in_geom_frame(views, v, x, y, z), _vector(views, v, _EYE)
    length = math.sqrt(x * x + y * y + z * z)
    unit = along[0] / length, along[1] / length, along[2] / length
    extent = length * reach(int(views[v, _TYPE]), _vector(views, v, _SIZE), unit)
    return extent - (along[0] * eye[0] + along[1] * eye[1] + along[2] * eye[2])


@kernel()
def _set_window(views: Array, v: int) -> None:
    """Store the window around a geom's bounding box."""
    kind, size = int(views[v, _TYPE]), _vector(views, v, _SIZE)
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
            offset = (half[i] if corner >> i & 1 else -half[i]) - views[v, _EYE + i]
            x, y = x + views[v, 3 * i] * offset, y + views[v, 3 * i + 1] * offset
            depth -= views[v, 3 * i + 2] * offset
        near, far = min(near, depth), max(far, depth)
        x, y = x / max(depth, 1e-9), y / max(depth, 1e-9)
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    if near <= 0:  # the box reaches behind the lens, where its outline has no bound
        left, right, bottom, top = -1e3, 1e3, -1e3, 1e3
    for i, value in enumerate((left, right, bottom, top, far)):
        views[v, _WINDOW + i] = value


@kernel(inline="always")
def _may_hit(views: Array, v: int, x: float, y: float) -> bool:
    across = (views[v, _WINDOW] <= x) & (x <= views[v, _WINDOW + 1])
    return across & (views[v, _WINDOW + 2] <= y) & (y <= views[v, _WINDOW + 3])


@kernel(inline="always")
def _depth(views: Array, v: int, x: float, y: float) -> float:
    direction = _in_geom_frame(views, v, x, y, -1.0)
    return ray_hit(int(views[v, _TYPE]), _vector(views, v, _SIZE), _vector(views, v, _EYE), direction)


@kernel(inline="always")
def _may_reach(views: Array, v: int, window: Window) -> bool:
    """Return whether the geom has a point on the inner side of each of the window's planes."""
    left, right, bottom, top, far = window
    return (
        _furthest(views, v, 0.0, 0.0, -1.0) >= 0
        and _furthest(views, v, 0.0, 1.0, bottom) >= 0
        and _furthest(views, v, 0.0, -1.0, -top) >= 0
        and _furthest(views, v, 1.0, 0.0, left) >= 0
        and _furthest(views, v, -1.0, 0.0, -right) >= 0
        and _furthest(views, v, 0.0, 0.0, 1.0) >= -far
    )


@kernel()
def _add_views(
    scene: Scene, geoms: Array, lenses: Lenses, row: int, window: Window | None, views: Array, count: int
) -> int:
    """Append the views of those geoms that may reach into the window, or of all. Return the new count."""
    world, eyes, cameras = lenses.worlds[row], lenses.eyes, lenses.frames
    variant, types, sizes = scene.variants[world], scene.types, scene.sizes
    centres, frames = scene.centres, scene.frames
    for g in geoms:
        for i in range(3):
            x, y, z = frames[world, g, i], frames[world, g, 3 + i], frames[world, g, 6 + i]
            views[count, _EYE + i], views[count, _SIZE + i] = 0.0, sizes[variant, g, i]
            for j in range(3):
                views[count, 3 * i + j] = (
                    x * cameras[row, 0, j] + y * cameras[row, 1, j] + z * cameras[row, 2, j]
                )
                views[count, _EYE + i] += frames[world, g, 3 * j + i] * (eyes[row, j] - centres[world, g, j])
        views[count, _TYPE], views[count, _GEOM] = types[variant, g], g
        if window is not None and not _may_reach(views, count, window):
            continue
        _set_window(views, count)
        count += 1
    return count


@kernel()
def view_image(scene: Scene, lenses: Lenses, row: int, resolution: tuple[int, int], views: Array) -> int:
    """Fill `views` with the targets and then the occluders in one world's image. Return their count."""
    x, y = resolution[0] / 2 / lenses.focals[row, 0], resolution[1] / 2 / lenses.focals[row, 1]
    count = _add_views(scene, targets_in(scene, lenses.worlds[row]), lenses, row, None, views, 0)
    return _add_views(scene, scene.occluders, lenses, row, (-x, x, -y, y, math.inf), views, count)


@kernel()
def trace(views: Array, bvh: Bvh, root: int, stack: Array, rays: Array, depths: Array) -> None:
    """Lower each depth to that of the nearest geom on its ray, which is (x / depth, y / depth)."""
    for v in range(len(views)):
        is_mesh = v == 0 and root >= 0
        for ray in range(len(rays)):
            x, y = rays[ray, 0], rays[ray, 1]
            if _may_hit(views, v, x, y):
                if is_mesh:
                    depth = mesh_hit(
                        bvh, root, _vector(views, v, _EYE), _in_geom_frame(views, v, x, y, -1.0), stack
                    )
                else:
                    depth = _depth(views, v, x, y)
                depths[ray] = min(depths[ray], depth)


@kernel(error_model="numpy")
def draw(
    views: Array, bvh: Bvh, root: int, stack: Array, xs: Array, ys: Array, depths: Array, geoms: Array
) -> None:
    """Draw the views into a tile of an image, whose columns have the rays `xs` and whose rows have `ys`."""
    left, right, bottom, top = xs[0], xs[-1], ys[-1], ys[0]
    for v in range(len(views)):
        across = views[v, _WINDOW] <= right and left <= views[v, _WINDOW + 1]
        if not (across and views[v, _WINDOW + 2] <= top and bottom <= views[v, _WINDOW + 3]):
            continue
        if not _may_reach(views, v, (left, right, bottom, top, math.inf)):
            continue
        kind, size, eye = int(views[v, _TYPE]), _vector(views, v, _SIZE), _vector(views, v, _EYE)
        for row in range(len(ys)):
            for column in range(len(xs)):
                direction = _in_geom_frame(views, v, xs[column], ys[row], -1.0)
                if v == 0 and root >= 0:
                    depth = mesh_hit(bvh, root, eye, direction, stack)
                else:
                    depth = (
                        box_hit(size, eye, direction) if kind == BOX else ray_hit(kind, size, eye, direction)
                    )
                if depth < depths[row, column]:
                    depths[row, column], geoms[row, column] = depth, views[v, _GEOM]


@kernel(inline="always")
def _shuffled(index: int, key: int, bits: int) -> int:
    """Apply a keyed permutation of the integers below 2**bits."""
    mask = (1 << bits) - 1
    for turn in range(4):
        index = (index * 0x2545F491 + (key >> 11 * turn)) & mask
        index ^= index >> (bits + 1) // 2
    return index


@kernel(inline="always")
def _target_depth(
    views: Array, targets: int, bvh: Bvh, root: int, stack: Array, x: float, y: float, near_enough: float
) -> float:
    """Return the targets' depth on a ray. The search ends at any hit that is nearer than `near_enough`."""
    if root >= 0:
        direction = _in_geom_frame(views, 0, x, y, -1.0)
        return mesh_hit(bvh, root, _vector(views, 0, _EYE), direction, stack, near_enough)
    depth = math.inf
    for v in range(targets):
        if depth >= near_enough and _may_hit(views, v, x, y):
            depth = min(depth, _depth(views, v, x, y))
    return depth


@kernel(inline="always")
def _near_outline(
    views: Array, targets: int, bvh: Bvh, root: int, stack: Array, x: float, y: float, dx: float, dy: float
) -> bool:
    """Return whether a ray this far to the left, right, top or bottom misses the targets."""
    missed = False
    for right, up in ((dx, 0.0), (-dx, 0.0), (0.0, dy), (0.0, -dy)):
        if not missed:
            missed = _target_depth(views, targets, bvh, root, stack, x + right, y + up, math.inf) == math.inf
    return missed


@kernel()
def sample_pixels(
    scene: Scene,
    lenses: Lenses,
    resolution: tuple[int, int],
    blind_ranges_m: Array,
    holes_px: Array,
    draws: Array,
    slots: int,
) -> Array:
    """Return up to `slots` distinct pixels for each lens, as (right, up, depth). Empty slots have depth 0.

    Right and up are in pixels from the image's centre. The pixels around the targets are tried in a random
    order, so the first hits are a uniform sample of all of them. Each world has a blind range, and a width
    of the holes inside the targets' outline.
    """
    (width, height), bvh = resolution, scene.bvh
    found, views = np.zeros((len(draws), slots, 3)), new_views(scene)
    stack = np.empty(MAX_BVH_DEPTH, np.int64)
    for row in range(len(draws)):
        fx, fy = lenses.focals[row, 0], lenses.focals[row, 1]
        world = lenses.worlds[row]
        root, blind_m, hole = mesh_root(scene, world), blind_ranges_m[world], holes_px[world]
        targets = _add_views(scene, targets_in(scene, world), lenses, row, None, views, 0)
        left = bottom = math.inf
        right = top = far = -math.inf
        for v in range(targets):
            left, right = min(left, views[v, _WINDOW]), max(right, views[v, _WINDOW + 1])
            bottom, top = min(bottom, views[v, _WINDOW + 2]), max(top, views[v, _WINDOW + 3])
            far = max(far, _furthest(views, v, 0.0, 0.0, -1.0))
        if not far >= blind_m:
            continue
        column0, row0 = int(max(left * fx + width / 2, 0)), int(max(bottom * fy + height / 2, 0))
        columns = int(min(right * fx + width / 2 + 1, width)) - column0
        rows = int(min(top * fy + height / 2 + 1, height)) - row0
        if columns <= 0 or rows <= 0:
            continue
        count = _add_views(
            scene, scene.occluders, lenses, row, (left, right, bottom, top, far), views, targets
        )

        bits, key, filled = math.frexp(columns * rows)[1], int(draws[row] * 2.0**53), 0
        for attempt in range(1 << bits):
            if hole and attempt > _TRIES_PER_PIXEL * (filled + _SPARE_PIXELS):
                break
            pixel = _shuffled(attempt, key, bits)
            if pixel >= columns * rows:
                continue
            u, w = column0 + pixel % columns + (1 - width) / 2, row0 + pixel // columns + (1 - height) / 2
            x, y = u / fx, w / fy
            depth = _target_depth(views, targets, bvh, root, stack, x, y, blind_m)
            if not blind_m <= depth < math.inf:
                continue
            if hole and _near_outline(views, targets, bvh, root, stack, x, y, hole / fx, hole / fy):
                continue
            for v in range(targets, count):
                if _may_hit(views, v, x, y) and _depth(views, v, x, y) < depth:
                    break
            else:
                found[row, filled, 0], found[row, filled, 1], found[row, filled, 2] = u, w, depth
                filled += 1
                if filled == slots:
                    break
    return found
