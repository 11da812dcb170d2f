"""The way of a carried object: up, across to the goal and down; then the gripper lets go and backs off."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, norm
from .grasp import Grasp
from .objects import Objects
from .robot import Robot
from .scene import GOAL_RADIUS_M
from .world import State

_STANDING_M, _COS_UPRIGHT = 0.002, np.cos(np.radians(5))
# The route, and the moment to let go, are only advice to a teacher.
_CLEAR_M = 0.06
DESCENT_WITHIN_M = 0.15
# The height to keep at each offset. It stays clear until over the goal, since a dragged object tips.
_OFFSETS_M, _HEIGHTS_M = (0.025, 0.04, DESCENT_WITHIN_M), (-0.01, 0.035, 0.16)
# The fingers need 0.2 s to come loose, so they start just before the object lands.
_DUE_WITHIN_M, _DUE_HEIGHT_M = 0.035, 0.012
_OPEN_WITHIN_M, _BACK_M, _UP_M = 0.02, 0.24, 0.05


@dataclass(frozen=True, slots=True)
class Leg:
    waypoint: Array
    """Of the tool point."""
    height: Array
    """Of the object's foot, above the tables."""
    height_to_go: Array
    offset: Array
    """From the object to the goal, horizontally."""
    set_down: Array
    due: Array
    """Whether the time has come to let go."""


class Delivery:
    def __init__(self, objects: Objects, robot: Robot) -> None:
        self._objects, self._robot = objects, robot
        self._due = np.zeros(len(objects.index), bool)

    def reset(self, worlds: Array) -> None:
        self._due[worlds] = False

    def follow(self, state: State, grasp: Grasp) -> Leg:
        across = (state.goal - state.object) * [1, 1, 0]
        offset, height = norm(across), state.object[:, 2] - state.table_height - self._objects.grasp_height
        landing = (height <= _DUE_HEIGHT_M) & (offset <= _DUE_WITHIN_M)
        self._due = (self._due & (offset <= GOAL_RADIUS_M)) | landing

        height_to_go = ~self._due * (np.interp(offset, _OFFSETS_M, _HEIGHTS_M) - height)
        free = np.where(offset > DESCENT_WITHIN_M, (height / _CLEAR_M).clip(0, 1) ** 2, 1)
        onwards = state.tool + free[:, None] * across + np.outer(height_to_go, [0, 0, 1])
        opened = self._due & (state.finger_gap >= self._robot.open_width_m - _OPEN_WITHIN_M) & ~grasp.acquired
        back = [0, 0, _UP_M] - _BACK_M * state.base_frame[:, :, 0] * [1, 1, 0]
        upright = state.object_frame[:, 2, 2] >= _COS_UPRIGHT
        carrying = grasp.acquired & ~self._due
        return Leg(
            waypoint=np.where(carrying[:, None], onwards, state.object + opened[:, None] * back),
            height=height,
            height_to_go=height_to_go,
            offset=offset,
            set_down=(offset <= GOAL_RADIUS_M) & (np.abs(height) <= _STANDING_M) & upright,
            due=self._due,
        )
