"""Rendering a whole depth image by ray casting, with no OpenGL."""

import math

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.utils.arrays import Array

from .ray_casting import Lenses, Scene, draw, mesh_root, new_views, view_image
from .triangles import MAX_BVH_DEPTH

_TILE = 12


@kernel(error_model="numpy")
def render(scene: Scene, lenses: Lenses, resolution: tuple[int, int], floor_geom: int) -> tuple[Array, Array]:
    """Return the first lens's depth image, top row first, and the geom that each pixel shows."""
    (width, height), (fx, fy), (x, y, z) = resolution, lenses.focals[0], lenses.frames[0, 2]
    depths, geoms = np.empty((height, width), np.float32), np.full((height, width), floor_geom, np.int32)
    xs, ys = (np.arange(width) + (1 - width) / 2) / fx, ((height - 1) / 2 - np.arange(height)) / fy
    eye_height = lenses.eyes[0, 2]
    for row in range(height):
        for column in range(width):
            descent = z - xs[column] * x - ys[row] * y
            depths[row, column] = eye_height / descent if descent > 0 else math.inf
    views, stack, root = (
        new_views(scene),
        np.empty(MAX_BVH_DEPTH, np.int64),
        mesh_root(scene, lenses.worlds[0]),
    )
    count = view_image(scene, lenses, 0, resolution, views)
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            rows, columns = slice(top, top + _TILE), slice(left, left + _TILE)
            draw(
                views[:count],
                scene.bvh,
                root,
                stack,
                xs[columns],
                ys[rows],
                depths[rows, columns],
                geoms[rows, columns],
            )
    return depths, geoms
