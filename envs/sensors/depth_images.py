"""Whole depth images as a stereo camera delivers them: late, noisy, with holes and in millimetres."""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.utils.rng import EpisodeRng, Stream

from .cameras import Camera

DEPTH_SCALE_M = 0.001
_LEAST_HOLE_PX, _MAX_DEPTH_M = 2, 10.0
_NOISE_STARTS = 1 << 20


class DepthImage(NamedTuple):
    depth: Array
    mask: Array
    """The target's true pixels."""
    age_s: float


class DepthStream:
    """One camera's images in one world, for one episode."""

    def __init__(self, camera: Camera, world: int, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._camera, self._world, self._parameters, self._rng = camera, world, parameters, rng
        self._under_way: deque[DepthImage | None] = deque([None] * int(parameters["latency_steps"][world]))

    def step(self) -> DepthImage | None:
        """Capture this step's image, and return the one that arrives now, if any."""
        is_lost = self._camera.gives_no_frame(np.array([self._world]))[0]
        self._under_way.append(None if is_lost else self._capture())
        return self._under_way.popleft()

    def _capture(self) -> DepthImage:
        camera, worlds = self._camera, np.array([self._world])
        holes_px, noise_m, growth, lost, latency = (
            self._parameters[name][self._world]
            for name in (
                "outline_holes_px",
                "depth_noise_m",
                "depth_noise_per_m2",
                "points_lost",
                "latency_steps",
            )
        )
        depth, labels = camera.true_image(self._world)
        start = int(_NOISE_STARTS * self._rng.uniform(worlds, Stream.IMAGE, 1, stride=camera.draws)[0, 0])
        normal, uniform = (
            draws[start : start + depth.size].reshape(depth.shape) for draws in _noise(depth.size)
        )
        kept = (uniform >= lost) & (depth >= camera.blind_m[self._world]) & ~camera.in_blackout(worlds)
        _remove_outlines(kept, labels, max(int(holes_px), _LEAST_HOLE_PX))
        return DepthImage(
            _measured(depth, kept, normal, noise_m, growth),
            labels == camera.target_body,
            latency * CONTROL_PERIOD_S,
        )


@cache
def _noise(pixels: int) -> tuple[Array, Array]:
    """Return normal and uniform draws. An image takes a run of them, which is faster than new ones."""
    rng, count = np.random.default_rng(0), pixels + _NOISE_STARTS
    return rng.standard_normal(count, np.float32), rng.random(count, np.float32)


@kernel()
def _remove_outlines(kept: Array, labels: Array, width_px: int) -> None:
    """Remove the pixels that have another body this far to one of their four sides, or nearer."""
    height, width = labels.shape
    for row in range(height):
        for column in range(width):
            if column and labels[row, column] != labels[row, column - 1]:
                kept[row, max(column - width_px, 0) : column + width_px] = False
            if row and labels[row, column] != labels[row - 1, column]:
                kept[max(row - width_px, 0) : row + width_px, column] = False


@kernel()
def _measured(depths: Array, kept: Array, normal: Array, noise_m: float, growth: float) -> Array:
    image = np.zeros(depths.shape, np.uint16)
    for row in range(len(depths)):
        for column in range(depths.shape[1]):
            depth = min(depths[row, column], _MAX_DEPTH_M)
            units = (depth + (noise_m + growth * depth * depth) * normal[row, column]) / DEPTH_SCALE_M + 0.5
            image[row, column] = int(max(units, 0.0)) * (kept[row, column] & (depth < _MAX_DEPTH_M))
    return image
