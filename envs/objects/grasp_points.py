"""The search for a grasp point, from dense surface points of a shape that stands on z = 0."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aerograsp.envs.robot.design import Gripper
from aerograsp.envs.sim.object_model import GraspSides
from aerograsp.envs.utils.arrays import Array, rotate_z

from .primitives import Cylinder

LOWEST_GRASP_M = 0.03
SPARE_OPENING_M = 0.014
# The grasp is at the same fraction of the height as on the paper's cylinder. That is above most centres of
# mass, so the object hangs and does not topple.
_HEIGHT_FRACTION = Cylinder.grasp_height / Cylinder.height
_LAYER_M, _PAD_LAYERS, _EDGE_LAYERS = 0.0025, 5, 4
# Each millimetre of narrowing, past the first, costs as much as this many millimetres of height error.
_NARROWING_COST, _NARROWING_FREE_M = 8.0, 0.001
_BEHIND_M, _END_M = 0.055, 0.04  # the palm is 62 mm behind the tool point
_EASY_WIDTH_M, _EXTRA_WIDTH_M = 0.072, 0.012
_HEADINGS = np.radians(np.arange(0, 180, 3))
_ACROSS = np.array([-np.sin(_HEADINGS), np.cos(_HEADINGS)])
_QUARTER = len(_HEADINGS) // 2


class Ungraspable(ValueError):
    """The object cannot be loaded or grasped. The message is a predicate, such as "is flat"."""


@dataclass(frozen=True)
class GraspPoint:
    point: Array
    heading: float
    width: float
    sides: GraspSides
    outline: Array

    def to_grasp_frame(self, points: Array) -> Array:
        return rotate_z(points - self.point, np.array(-self.heading))


def find_grasp_point(points: Array, opening: float = Gripper.opening) -> GraspPoint:
    """Find a grasp across the shape's narrowest side, at about 71% of its height.

    The grasp stays below any shoulder from which the pads would slide.
    """
    top, layers = points[:, 2].max(), _Layers(points)
    heights = layers.heights
    pad, edge = layers.widths(_PAD_LAYERS).min(axis=1), layers.widths(1).min(axis=1)
    high_enough = (heights >= LOWEST_GRASP_M) & (heights < top) & (pad > 0)
    if not high_enough.any():
        raise Ungraspable(f"is {_mm(top)} tall, and the fingers cannot grasp below {_mm(LOWEST_GRASP_M)}")
    if not (fits := high_enough & (pad <= opening - SPARE_OPENING_M)).any():
        raise Ungraspable(_too_wide(pad[high_enough].min(), opening))
    # The pads' upper edge should find the object as wide as it is anywhere below.
    at_the_edge = np.append(edge[_EDGE_LAYERS:], np.zeros(_EDGE_LAYERS)).clip(0)
    narrowing = (np.maximum.accumulate(np.where(fits, pad, 0)) - at_the_edge - _NARROWING_FREE_M).clip(0)
    cost = np.abs(heights - _HEIGHT_FRACTION * top) + _NARROWING_COST * narrowing
    height = heights[np.where(fits, cost, np.inf).argmin()]

    section = _section(points, height)
    heading = _HEADINGS[np.ptp(section @ _ACROSS, axis=0).argmin()]
    local = rotate_z(np.c_[section, np.zeros(len(section))], np.array(-heading))
    (near, right, _), (far, left, _) = local.min(axis=0), local.max(axis=0)
    along = (near + far) / 2 if far - near <= 2 * _BEHIND_M else near + _END_M
    point = rotate_z(np.array([[along, (left + right) / 2, height]]), heading)[0]
    return _make_grasp_point(section, point, heading)


def grasp_point_at(points: Array, point: Array, opening: float = Gripper.opening) -> GraspPoint:
    """Return the grasp at `point`, across the narrowest side at that height and from the nearer end."""
    top = points[:, 2].max()
    if not LOWEST_GRASP_M <= point[2] <= top:
        raise Ungraspable(
            f"has its grasp point {_mm(point[2])} up; it must be from {_mm(LOWEST_GRASP_M)} to {_mm(top)}"
        )
    section = _section(points, point[2])
    spread = (section - point[:2]) @ _ACROSS
    if not len(section) or (spread.min(axis=0) > 0).any() or (spread.max(axis=0) < 0).any():
        raise Ungraspable("does not surround its grasp point")
    narrowest = np.ptp(spread, axis=0).argmin()
    if (width := np.ptp(spread[:, narrowest])) > opening - SPARE_OPENING_M:
        raise Ungraspable(_too_wide(width, opening))
    ahead = (section - point[:2]) @ [np.cos(_HEADINGS[narrowest]), np.sin(_HEADINGS[narrowest])]
    if (behind := min(-ahead.min(), ahead.max())) > _BEHIND_M:
        raise Ungraspable(f"has its grasp point {_mm(behind)} deep; the fingers reach {_mm(_BEHIND_M)}")
    return _make_grasp_point(section, point, _HEADINGS[narrowest] + np.pi * (-ahead.min() > _BEHIND_M))


class _Layers:
    """The shape's extent to the left and to the right of each heading, in thin horizontal layers."""

    def __init__(self, points: Array) -> None:
        layer = (points[:, 2].clip(0) / _LAYER_M).round().astype(int)
        order = layer.argsort()
        filled, firsts = np.unique(layer[order], return_index=True)
        self.heights = _LAYER_M * np.arange(max(filled[-1] + 1, _EDGE_LAYERS))
        self._reach = np.full((2, len(self.heights), len(_HEADINGS)), -1e3)
        across = points[order, :2] @ _ACROSS
        self._reach[:, filled] = np.maximum.reduceat(across, firsts), -np.minimum.reduceat(across, firsts)

    def widths(self, layers: int) -> Array:
        """Return the width by height and heading, over `layers` layers up and down.

        It is negative where the shape has no points.
        """
        padded = np.pad(self._reach, ((0, 0), (layers, layers), (0, 0)), "edge")
        return sliding_window_view(padded, 2 * layers + 1, axis=1).max(axis=-1).sum(axis=0)


def _section(points: Array, height: float) -> Array:
    return points[np.abs(points[:, 2] - height) <= (_PAD_LAYERS + 0.5) * _LAYER_M, :2]


def _make_grasp_point(section: Array, point: Array, heading: float) -> GraspPoint:
    local = rotate_z(np.c_[section - point[:2], np.zeros(len(section))], np.array(-heading))
    across = local[:, :2] @ _ACROSS
    widths = np.ptp(across, axis=0)
    easy = widths <= max(widths[0] + _EXTRA_WIDTH_M, _EASY_WIDTH_M)
    if easy.all():
        sides = GraspSides()
    else:
        crosswise = _yaw_tolerance(np.roll(easy, _QUARTER)) if easy[_QUARTER] else None
        sides = GraspSides(_yaw_tolerance(easy), crosswise, reversible=bool(local[:, 0].max() <= _BEHIND_M))
    corners = local[np.append(across[:, ::5].argmax(axis=0), across[:, ::5].argmin(axis=0))]
    return GraspPoint(
        point, float(heading), float(widths[0]), sides, np.c_[np.zeros((len(corners), 4)), corners]
    )


def _yaw_tolerance(easy: Array) -> float:
    """Return the angle to either side of the first heading within which every heading is easy."""
    return float(_HEADINGS[min(easy.argmin() - 1, easy[::-1].argmin())])


def _too_wide(width: float, opening: float) -> str:
    widest = opening - SPARE_OPENING_M
    return f"is {_mm(width)} across at its narrowest, and the fingers can grasp at most {_mm(widest)}"


def _mm(metres: float) -> str:
    return f"{1000 * metres:.0f} mm"
