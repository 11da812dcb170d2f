"""The height of each world's table, and the footprints of any extra tables that a task adds."""

import numpy as np
from mujoco.batch import Batch

from aerograsp.envs.utils.arrays import Array, Worlds, norm
from aerograsp.envs.utils.constants import TABLE_HEIGHT_M

from .scene import TABLE_HALF_SIZE_M


class Tables:
    """An extra table is a child body of the first, so it has the same height and contact sensor."""

    def __init__(self, batch: Batch) -> None:
        self._batch, model = batch, batch.model
        self._body = model.body("table").id
        self.geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == self._body)
        self.height = np.full(batch.nsim, TABLE_HEIGHT_M)
        self.velocity = np.zeros((batch.nsim, 3))
        self.footprints = [(np.zeros((batch.nsim, 2)), TABLE_HALF_SIZE_M)]
        """Each table's centre in every world, and its half size."""

    def set_height(self, worlds: Array, height: Array) -> None:
        """Set the height. Call this before the worlds' reset, which is when MuJoCo places fixed bodies."""
        # Expanding a model field to a row for each world slows every step, so it is done only when needed.
        if (height != TABLE_HEIGHT_M).any() or self._batch.expanded("body_pos") is not None:
            self._batch.expand("body_pos")[worlds, self._body, 2] = height - TABLE_HEIGHT_M
        self.height[worlds] = height

    def set_surface_velocity(self, worlds: Array, velocity: Array) -> None:
        """Make the first table's top carry objects along, as a conveyor belt does."""
        if not self._batch.model.flg_surfacevel:  # MuJoCo would ignore the velocity.
            raise ValueError("a surface moves only if extend_scene gives table_top some surfacevel")
        self.velocity[worlds] = velocity
        self._batch.expand("geom_surfacevel")[worlds, self._batch.model.geom("table_top").id, :3] = velocity

    def height_above_surface(self, worlds: Worlds, points: Array) -> Array:
        """Return how far each of a world's points is above the table under it, or else above the floor."""
        above_table = points[..., 2] - self.height[worlds, None]
        over = [
            (np.abs(points[..., :2] - centre[worlds, None]) <= half).all(axis=2)
            for centre, half in self.footprints
        ]
        return np.where(np.logical_or.reduce(over) & (above_table >= 0), above_table, points[..., 2])

    def distance(self, points: Array) -> Array:
        """Return the distance to the nearest table, taken as a block that stands on the floor."""
        above = np.maximum(points[:, 2] - self.height, 0)
        beside = [
            norm(np.maximum(np.abs(points[:, :2] - centre) - half, 0)) for centre, half in self.footprints
        ]
        return np.hypot(np.minimum.reduce(beside), above)
