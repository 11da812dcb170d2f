"""Where each world's table stands, and its second table and goal if the scene has them."""

import numpy as np
from mujoco.batch import Batch

from .arrays import Array, norm
from .config import TABLE_HEIGHT_M
from .scene import SECOND_HALF_SIZE_M, TABLE_HALF_SIZE_M
from .starts import Starts


class Tables:
    def __init__(self, batch: Batch) -> None:
        self._batch, model = batch, batch.model
        self._first = model.body("table").id
        self._second = np.flatnonzero(model.body_parentid == self._first)
        self.geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == self._first)
        self.goal = np.tile([0, 0, TABLE_HEIGHT_M], (batch.nsim, 1))
        self.height = self.goal[:, 2]
        self._second_centre = np.zeros((batch.nsim, 2))

    def place(self, worlds: Array, starts: Starts) -> None:
        """Before the worlds are reset, which is when MuJoCo works out where fixed bodies are."""
        # A field that has a row for each world slows every step.
        if (starts.goal[:, 2] != TABLE_HEIGHT_M).any() or self._batch.expanded("body_pos") is not None:
            self._batch.expand("body_pos")[worlds, self._first, 2] = starts.goal[:, 2] - TABLE_HEIGHT_M
        self.goal[worlds], self._second_centre[worlds] = starts.goal, starts.second_table
        for body in self._second:
            self._batch.expand("body_pos")[worlds, body, :2] = starts.second_table
            site = self._batch.model.site("goal").id
            self._batch.expand("site_pos")[worlds, site, :2] = starts.goal[:, :2] - starts.second_table

    def distance(self, points: Array) -> Array:
        """To the nearer table, as a block that stands on the floor."""
        above = np.maximum(points[:, 2] - self.height, 0)
        tables = [(0, TABLE_HALF_SIZE_M), *[(self._second_centre, SECOND_HALF_SIZE_M)] * len(self._second)]
        beside = [norm(np.maximum(np.abs(points[:, :2] - centre) - half, 0)) for centre, half in tables]
        return np.hypot(np.minimum.reduce(beside), above)
