"""The errors of a real segmenter: its mask is offset from the object and includes stray points."""

from collections.abc import Callable

import numpy as np

from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.scene import TABLE_HALF_SIZE_M
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State

_NEIGHBOUR_AWAY_M, _NEIGHBOUR_RADIUS_M, _NEIGHBOUR_HEIGHT_M = 0.15, 0.025, 0.1
_MAX_DEPTH_M = 6.0

Lens = tuple[Array, Array, Array]
"""A camera's position, frame and two focal lengths in each world."""


def _circle(turns: Array) -> Array:
    return np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=-1)


class MaskNoise:
    """One camera's mask noise. The neighbour is a cylinder beside the object that only stray points hit."""

    def __init__(
        self, parameters: EpisodeParameters, rng: EpisodeRng, resolution: tuple[int, ...], blind_m: float
    ) -> None:
        self._parameters, self._rng = parameters, rng
        self._half_image, self._blind_m = np.divide(resolution, 2), blind_m
        self._neighbour = np.zeros((len(rng.step), 2))

    def faulty(self, worlds: Array) -> Array:
        return self._parameters["stray_points"][worlds] + self._parameters["mask_shift_px"][worlds] > 0

    def reset(self, worlds: Array, state: State) -> None:
        bearing = self._rng.uniform(worlds, Stream.NEIGHBOUR, 1)[:, 0]
        self._neighbour[worlds] = state.object[worlds, :2] + _NEIGHBOUR_AWAY_M * _circle(bearing)

    def apply(
        self, worlds: Array, pixels: Array, lens: Lens, draws: Array, depths_at: Callable[[Array], Array]
    ) -> Array:
        """Return `pixels`, laid out as `sample_pixels` gives them, with the noise applied.

        `draws` has three columns for each slot and one more.
        """
        eyes, frames, focals = lens
        shift, share = (self._parameters[name][worlds, None] for name in ("mask_shift_px", "stray_points"))
        chance, first, second = np.split(draws[:, 1:], 3, axis=1)
        place = pixels[..., :2] + (shift * _circle(draws[:, 0])).round()[:, None]
        descent = frames[:, 2, 2, None] - (place / focals[:, None] @ frames[:, 2, :2, None])[..., 0]
        beyond = eyes[:, 2:] / np.maximum(descent, 1e-9)  # this is the depth of the floor

        clutter = (self._clutter_points(worlds, first, second) - eyes[:, None]) @ frames
        depths = np.maximum(-clutter[..., 2], 1e-9)
        places = clutter[..., :2] / depths[..., None] * focals[:, None]
        in_view = self._in_view(places, depths) & (depths_at(places) > depths - 1e-6)
        # Each stray point takes the next clutter point that is in view.
        stray = chance < share
        rank = np.maximum(stray.cumsum(axis=1) - 1, 0)
        chosen = np.arange(len(worlds))[:, None], np.take_along_axis((~in_view).argsort(stable=True), rank, 1)
        stray &= in_view[chosen]
        place[stray], beyond[stray] = places[chosen][stray], depths[chosen][stray]

        depth = np.minimum(depths_at(place), beyond)
        return np.dstack([place, depth * (self._in_view(place, depth) & (pixels[..., 2] > 0))])

    def _clutter_points(self, worlds: Array, first: Array, second: Array) -> Array:
        """Return points that lie alternately on the table top and on the neighbour."""
        points = np.dstack([(2 * np.dstack([first, second]) - 1) * TABLE_HALF_SIZE_M, np.zeros_like(first)])
        points[:, 1::2, :2] = self._neighbour[worlds, None] + _NEIGHBOUR_RADIUS_M * _circle(first[:, 1::2])
        points[:, 1::2, 2] = _NEIGHBOUR_HEIGHT_M * second[:, 1::2]
        points[..., 2] += self._parameters["table_height_m"][worlds, None]
        return points

    def _in_view(self, places: Array, depths: Array) -> Array:
        inside = (np.abs(places) < self._half_image).all(axis=-1)
        return inside & (depths >= self._blind_m) & (depths <= _MAX_DEPTH_M)
