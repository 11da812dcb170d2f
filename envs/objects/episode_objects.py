"""The object of each world's episode: which item it is, how it is turned, and how wide it is."""

import numpy as np

from aerograsp.envs.sim.object_model import ObjectModel
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, Worlds
from aerograsp.envs.utils.rng import EpisodeRng, Stream

_MAX_YAW_RAD = np.radians(60)


class Objects:
    def __init__(self, items: list[ObjectModel], yaws_deg: list[float], rng: EpisodeRng) -> None:
        self.items, self._rng, self._yaws = items, rng, np.radians(yaws_deg)
        count = len(rng.step)
        self.index = np.zeros(count, int)
        """Each world's index into `items`."""
        self.yaw = np.zeros(count)
        self._item_properties = np.array([_properties(item) for item in items], float).T
        self._values = np.zeros((len(self._item_properties), count))
        self.mass, self.grasp_height, self._ball, self._yaw_tolerance, self._crosswise, self._reversible = (
            self._values
        )
        self._surfaces = np.array([np.c_[i.surface, np.ones(len(i.surface))] for i in items], np.float32)
        rows = max(len(item.outline) for item in items)
        self._outlines = np.array([np.resize(item.outline, (rows, 7)) for item in items])

    @property
    def ball(self) -> Array:
        return self._ball > 0

    @property
    def oblong(self) -> Array:
        """Whether each world's object can be grasped only from some headings."""
        return self._yaw_tolerance < np.pi / 2

    def reset(self, worlds: Array) -> None:
        which, angle, end = self._rng.uniform(worlds, Stream.OBJECT, 3).T
        self.index[worlds] = (len(self._surfaces) * which).astype(int)
        self._values[:, worlds] = self._item_properties[:, self.index[worlds]]
        if len(self._yaws):
            self.yaw[worlds] = self._yaws[self._rng.episode[worlds] % len(self._yaws)]
        else:
            one_side = (self.oblong & np.isnan(self._crosswise))[worlds]
            reverse = np.pi * (end < 0.5) * self._reversible[worlds]
            self.yaw[worlds] = (2 * angle - 1) * np.where(one_side, _MAX_YAW_RAD, np.pi / 2) + reverse

    def surface(self, worlds: Worlds) -> Array:
        """Return surface points in the object's frame, in homogeneous coordinates."""
        return self._surfaces[self._rows(worlds)]

    def width_along(self, directions: Array, worlds: Worlds) -> Array:
        """Return the outline's extent along unit vectors given in the object's frame."""
        diameter, depth, width, height, *centre = self._outlines[self._rows(worlds)].T
        signed = directions.T.clip(-1, 1)
        x, y, axial = np.abs(signed)
        half = (diameter * np.sqrt(1 - axial**2) + depth * x + width * y + height * axial) / 2
        middle = centre[0] * signed[0] + centre[1] * signed[1] + centre[2] * signed[2]
        return (middle + half).max(axis=0) - (middle - half).min(axis=0)

    def widest_grasp_m(self) -> float:
        """Return the greatest width that any item puts between the fingers at yaw 0."""
        diameter, _, width, _, _, middle, _ = self._outlines.T
        half = (diameter + width) / 2
        return float(((middle + half).max(axis=0) - (middle - half).min(axis=0)).max())

    def turn_to_go(self, object_frame: Array, tool_frame: Array) -> Array:
        """Return the smallest yaw in radians that brings the gripper round to a graspable side."""
        if not self.oblong.any():
            return np.zeros(len(self.yaw))
        object_yaw, tool_yaw = (np.arctan2(f[:, 1, 0], f[:, 0, 0]) for f in (object_frame, tool_frame))
        along, across = narrow_side(object_yaw - tool_yaw), narrow_side(object_yaw - tool_yaw + np.pi / 2)
        along -= along.clip(-self._yaw_tolerance, self._yaw_tolerance)
        across -= across.clip(-self._crosswise, self._crosswise)
        return self.oblong * np.where(np.abs(across) < np.abs(along), across, along)

    def _rows(self, worlds: Worlds) -> Worlds:
        """Return each world's item index. A single item's row broadcasts instead, which saves copies."""
        return self.index[worlds] if len(self._surfaces) > 1 else EVERY_WORLD


def _properties(item: ObjectModel) -> list[float | None]:
    sides = item.sides
    return [
        item.mass,
        item.grasp_height,
        item.ball,
        sides.yaw_tolerance_rad,
        sides.crosswise_tolerance_rad,
        sides.reversible,
    ]


def narrow_side(yaw: Array) -> Array:
    """Return the heading from which an object at this yaw is narrowest. Of the two, it is the nearer to 0."""
    return (yaw + np.pi / 2) % np.pi - np.pi / 2
