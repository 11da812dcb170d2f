"""The object of each world's episode: which solid it is, how it is turned, and how wide it is."""

import numpy as np

from .arrays import EVERY_WORLD, Array, Worlds
from .randomness import Dice, Stream
from .solids import Solid

# Within this angle of its narrow side, a box needs no more turning towards.
_SLACK_RAD = np.radians(15)


class Objects:
    def __init__(self, solids: list[Solid], yaws_deg: list[float], dice: Dice, surface_points: int) -> None:
        self._dice, self._yaws = dice, np.radians(yaws_deg)
        count = len(dice.step)
        self.index = np.zeros(count, int)
        """Into `solids`."""
        self.yaw, self.mass, self.grasp_height = np.zeros((3, count))
        self.oblong = np.zeros(count, bool)
        """Whether it has a side to be taken by."""
        self._facts = np.array([[s.mass, s.grasp_height, s.parts[0].kind == "box"] for s in solids])
        self._surfaces = np.array(
            [np.c_[solid.surface_points(surface_points), np.ones(surface_points)] for solid in solids],
            np.float32,
        )
        self._outlines = np.zeros((len(solids), max(len(solid.parts) for solid in solids), 5))
        for outline, solid in zip(self._outlines, solids, strict=True):
            middles = solid.feet_m + [part.height / 2 for part in solid.parts]
            for row, part, middle in zip(outline, solid.parts, middles - middles[0], strict=False):
                across = [0, part.depth, part.width] if part.kind == "box" else [part.width, 0, 0]
                row[:] = [*across, part.height, middle]

    def reset(self, worlds: Array) -> None:
        chosen = (len(self._facts) * self._dice.uniform(worlds, Stream.OBJECT, 1)[:, 0]).astype(int)
        self.index[worlds] = chosen
        self.mass[worlds], self.grasp_height[worlds], self.oblong[worlds] = self._facts[chosen].T
        self.yaw[worlds] = self._yaws[self._dice.episode[worlds] % len(self._yaws)]

    def surface(self, worlds: Worlds) -> Array:
        """Points in the object's frame, each followed by a 1."""
        return self._surfaces[self._rows(worlds)]

    def width_along(self, directions: Array, worlds: Worlds) -> Array:
        """The whole extent along unit vectors given in the object's frame."""
        diameter, depth, width, height, middle = self._outlines[self._rows(worlds)].T
        x, y, axial = np.minimum(np.abs(directions), 1.0).T
        half = (diameter * np.sqrt(1 - axial**2) + depth * x + width * y + height * axial) / 2
        return (middle * axial + half).max(axis=0) - (middle * axial - half).min(axis=0)

    def turn_to_go(self, object_frame: Array, tool_frame: Array) -> Array:
        """The yaw in radians that would bring the gripper round to a box's narrow side."""
        if not self.oblong.any():
            return np.zeros(len(self.oblong))
        own, tool = (np.arctan2(f[:, 1, 0], f[:, 0, 0]) for f in (object_frame, tool_frame))
        turn = narrow_side(own - tool)
        return self.oblong * (turn - turn.clip(-_SLACK_RAD, _SLACK_RAD))

    def _rows(self, worlds: Worlds) -> Worlds:
        """A lone solid's row broadcasts, which saves a copy for each world."""
        return self.index[worlds] if len(self._facts) > 1 else EVERY_WORLD


def narrow_side(yaw: Array) -> Array:
    """The nearer to 0 of the two headings from which a box at this yaw is narrowest."""
    return (yaw + np.pi / 2) % np.pi - np.pi / 2
