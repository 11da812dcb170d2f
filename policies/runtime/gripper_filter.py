"""Removing the robot's own gripper from a view.

A camera that is mounted a centimetre off would mistake a finger for the target. So each camera's offset is
first measured on the open fingers.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .views import Points, View

_SEARCH_M, _MARGIN_M, _UNMEASURED_MARGIN_M = 0.025, 0.005, 0.015
_PIXELS, _FITTED_POINTS, _LEAST_POINTS, _ITERATIONS, _MEASUREMENTS = 10_000, 200, 20, 6, 8


@dataclass(frozen=True)
class GripperFilter:
    boxes: list[dict[str, Any]]
    """The manifest's boxes around the gripper's parts, in the tool's frame."""
    offsets: dict[str, tuple[NDArray, int]] = field(default_factory=dict)
    """Each camera's correction in the tool's frame, and the number of views that it was measured in."""

    def measured_in(self, view: View) -> "GripperFilter":
        """Return the filter with a better offset. Nothing may be near the fingers in this view."""
        offset, count = self.offsets.get(view.name, (np.zeros(3), 0))
        if count >= _MEASUREMENTS:
            return self
        low, high = self._bounds(view)
        reach = np.abs([low, high]).max() + _SEARCH_M
        nearby = view.points_in(view.tool.position - reach, view.tool.position + reach, _PIXELS)
        points = _in_tool_frame(nearby, view).T
        points = points[np.linalg.norm(_to_nearest_box(points + offset, low, high), axis=1) < _SEARCH_M]
        if len(points) < _LEAST_POINTS:
            return self
        points = points[:: max(len(points) // _FITTED_POINTS, 1)]
        for _ in range(_ITERATIONS):
            steps = _to_nearest_box(points + offset, low, high)
            offset = offset + steps.sum(axis=0) / np.maximum((steps != 0).sum(axis=0), len(points) / 10)
        return replace(self, offsets=self.offsets | {view.name: (offset, count + 1)})

    def without_gripper(self, points: Points, view: View) -> Points:
        offset, count = self.offsets.get(view.name, (np.zeros(3), 0))
        margin = _MARGIN_M if count else _UNMEASURED_MARGIN_M
        local, on_gripper = _in_tool_frame(points, view), np.zeros(len(points.pixels), bool)
        low, high = (bounds[..., None].astype(np.float32) for bounds in self._bounds(view) - offset)
        for lowest, highest in zip(low - margin, high + margin, strict=True):
            on_gripper |= ((local >= lowest) & (local <= highest)).all(axis=0)
        return points.where(~on_gripper)

    def _bounds(self, view: View) -> NDArray:
        """Return the boxes' lowest and their highest corners, with the fingers where they were."""
        corners = np.array([box["corners_m"] for box in self.boxes])
        shifts = view.fingers @ np.array([box["shift_per_finger"] for box in self.boxes])
        return corners.transpose(1, 0, 2) + shifts


def _in_tool_frame(points: Points, view: View) -> NDArray:
    position, rotation = (part.astype(np.float32) for part in view.tool)
    return rotation.T @ (points.xyz - position[:, None])


def _to_nearest_box(points: NDArray, low: NDArray, high: NDArray) -> NDArray:
    steps = points[:, None].clip(low, high) - points[:, None]
    return steps[np.arange(len(points)), (steps**2).sum(axis=2).argmin(axis=1)]
