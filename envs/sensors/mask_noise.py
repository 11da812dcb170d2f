"""The errors of a real segmenter: its mask is offset from the object and includes stray points."""

import math

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.scene import TABLE_HALF_SIZE_M
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.geometry import Vector
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State

from .ray_casting import Lenses, Scene, mesh_root, new_views, trace, view_image
from .triangles import MAX_BVH_DEPTH

_NEIGHBOUR_AWAY_M, _NEIGHBOUR_RADIUS_M, _NEIGHBOUR_HEIGHT_M = 0.15, 0.025, 0.1
_MAX_DEPTH_M = 6.0


class MaskNoise:
    """One camera's mask noise. The neighbour is a cylinder beside the object that only stray points hit."""

    def __init__(
        self, parameters: EpisodeParameters, rng: EpisodeRng, resolution: tuple[int, ...], blind_m: Array
    ) -> None:
        self._parameters, self._rng, self._image = parameters, rng, (resolution, blind_m)
        self.disabled = parameters.always_zero(["stray_points", "mask_shift_px"])
        self._neighbour = np.zeros((len(rng.step), 3))

    def reset(self, worlds: Array, state: State) -> None:
        bearing = 2 * np.pi * self._rng.uniform(worlds, Stream.NEIGHBOUR, 1)
        away = _NEIGHBOUR_AWAY_M * np.hstack([np.cos(bearing), np.sin(bearing)])
        self._neighbour[worlds, :2] = state.object[worlds, :2] + away
        self._neighbour[worlds, 2] = self._parameters["table_height_m"][worlds]

    def apply(self, scene: Scene, lenses: Lenses, pixels: Array, draws: Array) -> None:
        """Apply the noise to `pixels`, in place. `draws` has one column, and then three for each slot."""
        noise = self._parameters["mask_shift_px"], self._parameters["stray_points"], self._neighbour
        _apply(scene, lenses, *self._image, *noise, TABLE_HALF_SIZE_M, pixels, draws)


@kernel()
def _apply(
    scene: Scene,
    lenses: Lenses,
    resolution: tuple[int, int],
    blind_ranges_m: Array,
    shifts_px: Array,
    stray_fractions: Array,
    neighbours: Array,
    table_half_size: tuple[float, float],
    pixels: Array,
    draws: Array,
) -> None:
    slots, all_views, stack = pixels.shape[1], new_views(scene), np.empty(MAX_BVH_DEPTH, np.int64)
    rays, depths = np.empty((slots, 2)), np.empty(slots)
    for row, world in enumerate(lenses.worlds):
        filled = np.count_nonzero(pixels[row, :, 2])
        if not filled or shifts_px[world] + stray_fractions[world] == 0:
            continue
        views = all_views[: view_image(scene, lenses, row, resolution, all_views)]
        eye, frame, (fx, fy) = lenses.eyes[row], lenses.frames[row], lenses.focals[row]
        angle, blind_m = 2 * math.pi * draws[row, 0], blind_ranges_m[world]
        right, up = np.rint(shifts_px[world] * math.cos(angle)), np.rint(shifts_px[world] * math.sin(angle))
        clutter, root = 0, mesh_root(scene, world)
        for slot in range(filled):
            u, w = pixels[row, slot, 0] + right, pixels[row, slot, 1] + up
            descent = frame[2, 2] - (u / fx * frame[2, 0] + w / fy * frame[2, 1])
            depth = eye[2] / max(descent, 1e-9)  # this is the depth of the floor
            # A stray point takes the next point of clutter that the camera can see.
            while draws[row, 1 + slot] < stray_fractions[world] and clutter < slots:
                first, second = draws[row, 1 + slots + clutter], draws[row, 1 + 2 * slots + clutter]
                point = _clutter_point(neighbours[world], table_half_size, clutter, first, second)
                x, y, away = _project(point, eye, frame)
                clutter += 1
                if _in_image(x * fx, y * fy, away, resolution, blind_m):
                    rays[slot, 0], rays[slot, 1], depths[slot] = x, y, away
                    trace(views, scene.bvh, root, stack, rays[slot : slot + 1], depths[slot : slot + 1])
                    if depths[slot] > away - 1e-6:
                        u, w, depth = x * fx, y * fy, away
                        break
            pixels[row, slot, 0], pixels[row, slot, 1] = u, w
            rays[slot, 0], rays[slot, 1], depths[slot] = u / fx, w / fy, depth
        trace(views, scene.bvh, root, stack, rays[:filled], depths[:filled])
        for slot in range(filled):
            seen = _in_image(pixels[row, slot, 0], pixels[row, slot, 1], depths[slot], resolution, blind_m)
            pixels[row, slot, 2] = depths[slot] if seen else 0.0


@kernel()
def _clutter_point(
    neighbour: Array, half_size: tuple[float, float], number: int, first: float, second: float
) -> Vector:
    """Return a point on the table top if `number` is even, and on the neighbour if it is odd."""
    x, y, table = neighbour[0], neighbour[1], neighbour[2]
    if number % 2 == 0:
        return (2 * first - 1) * half_size[0], (2 * second - 1) * half_size[1], table
    angle, height = 2 * math.pi * first, table + _NEIGHBOUR_HEIGHT_M * second
    return x + _NEIGHBOUR_RADIUS_M * math.cos(angle), y + _NEIGHBOUR_RADIUS_M * math.sin(angle), height


@kernel()
def _project(point: Vector, eye: Array, frame: Array) -> Vector:
    """Return a world point as (x / depth, y / depth, depth)."""
    x = y = depth = 0.0
    for i in range(3):
        offset = point[i] - eye[i]
        x, y, depth = x + offset * frame[i, 0], y + offset * frame[i, 1], depth - offset * frame[i, 2]
    depth = max(depth, 1e-9)
    return x / depth, y / depth, depth


@kernel()
def _in_image(right: float, up: float, depth: float, resolution: tuple[int, int], blind_m: float) -> bool:
    return abs(right) < resolution[0] / 2 and abs(up) < resolution[1] / 2 and blind_m <= depth <= _MAX_DEPTH_M
