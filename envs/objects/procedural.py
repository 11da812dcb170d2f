"""Boxes, cylinders, balls, bottles and unions of convex parts, each with a hidden weight off its centre."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from aerograsp.envs.sim.object_model import SURFACE_POINTS, ConvexPiece, ObjectModel
from aerograsp.envs.utils.arrays import Array, rotate_z

from .grasp_points import Ungraspable, find_grasp_point
from .primitives import Part

WIDTH_M, HEIGHT_M, MAX_ASPECT_RATIO, MASS_KG = (0.02, 0.07), (0.045, 0.25), 6, (0.02, 0.35)
_MAX_DEPTH_M = 0.1
_WEIGHT = Part("sphere", 0.004, 0.004)
_WEIGHT_FRACTION, _WEIGHT_REACH = (0.1, 0.3), 0.6
_DENSE_POINTS = 4000


@dataclass(frozen=True)
class _PlacedPart:
    part: Part
    bottom: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw: float = 0.0

    @property
    def centre(self) -> Array:
        return np.add(self.bottom, [0, 0, self.part.height / 2])

    def surface_points(self, count: int) -> Array:
        return rotate_z(self.part.surface_points(count), np.array(self.yaw)) + self.bottom

    def encloses(self, points: Array) -> Array:
        return self.part.encloses(rotate_z(points - self.bottom, np.array(-self.yaw)))


def _box(rng: Generator, width: float, height: float) -> list[_PlacedPart]:
    return [_PlacedPart(Part("box", width, height, depth=rng.uniform(width, _MAX_DEPTH_M)))]


def _cylinder(rng: Generator, width: float, height: float) -> list[_PlacedPart]:
    return [_PlacedPart(Part("cylinder", width, height))]


def _ball(rng: Generator, width: float, height: float) -> list[_PlacedPart]:
    diameter = rng.uniform(HEIGHT_M[0], WIDTH_M[1])
    return [_PlacedPart(Part("sphere", diameter, diameter))]


def _bottle(rng: Generator, width: float, height: float) -> list[_PlacedPart]:
    body = height * rng.uniform(0.55, 0.8)
    shoulder = min(width * rng.uniform(0.7, 1), 2 * (height - body))
    return [
        *(_cylinder if rng.random() < 0.6 else _box)(rng, width, body),
        _PlacedPart(Part("sphere", shoulder, shoulder), (0, 0, body - shoulder / 2)),
        _PlacedPart(Part("cylinder", width * rng.uniform(0.25, 0.55), height - body), (0, 0, body)),
    ]


def _union(rng: Generator, width: float, height: float) -> list[_PlacedPart]:
    """Draw a column with one to three smaller parts that stick out of it."""
    (column,) = (_cylinder if rng.random() < 0.5 else _box)(rng, width, height * rng.uniform(0.6, 1))
    parts, half = [column], np.array([column.part.depth or width, width]) / 2
    for _ in range(rng.integers(1, 4)):
        kind, size = str(rng.choice(["box", "cylinder", "sphere"])), width * rng.uniform(0.4, 1.1)
        tall = size if kind == "sphere" else height * rng.uniform(0.15, 0.6)
        x, y = 0.7 * half * rng.uniform(-1, 1, 2)
        bottom = rng.uniform(0, max(min(height - tall, column.part.height - 0.3 * tall), 0))
        depth = size * rng.uniform(1, 2)  # every kind draws this, so that a seed keeps its objects
        part = Part(kind, size, tall, depth=depth if kind == "box" else 0.0)
        parts.append(_PlacedPart(part, (x, y, bottom), rng.uniform(0, np.pi)))
    return parts


FAMILIES: dict[str, Callable[[Generator, float, float], list[_PlacedPart]]] = {
    "box": _box,
    "cylinder": _cylinder,
    "bottle": _bottle,
    "union": _union,
    "ball": _ball,
}


@dataclass(frozen=True)
class Procedural:
    """The families take turns. An item depends on the seed, the families and its place in the list."""

    count: int
    seed: int
    balls: bool = True
    mass: float | None = None
    """If set, this mass overrides each object's own."""

    def items(self) -> list[ObjectModel]:
        return _items(self)


@cache
def _items(source: Procedural) -> list[ObjectModel]:
    families = [name for name in FAMILIES if source.balls or name != "ball"]
    items = []
    for number in range(source.count):
        rng, item = np.random.default_rng([source.seed, number]), None
        mass = rng.uniform(*MASS_KG)
        while item is None:
            item = _draw_object(rng, families[number % len(families)], source.mass or mass)
        items.append(item)
    return items


def _draw_object(rng: Generator, family: str, mass: float) -> ObjectModel | None:
    """Draw one object. Return None if it is outside the ranges or would not stand."""
    width = rng.uniform(*WIDTH_M)
    parts = FAMILIES[family](rng, width, rng.uniform(HEIGHT_M[0], min(HEIGHT_M[1], MAX_ASPECT_RATIO * width)))
    points = _exposed_points(parts)
    try:
        grasp = find_grasp_point(points)
    except Ungraspable:
        return None

    fraction, volumes = rng.uniform(*_WEIGHT_FRACTION), np.array([placed.part.volume_m3 for placed in parts])
    masses = mass * np.append((1 - fraction) * volumes / volumes.sum(), fraction)
    parts.append(_hidden_weight(rng, parts[0]))
    centres, lowest = np.array([placed.centre for placed in parts]), parts[0].part
    top = max(placed.bottom[2] + placed.part.height for placed in parts)
    stands = (
        np.abs(masses @ centres / mass)[:2] <= np.array([lowest.depth or lowest.width, lowest.width]) / 5
    ).all()
    fits = WIDTH_M[0] <= grasp.width <= WIDTH_M[1] and grasp.sides.reversible
    if not (stands and fits and HEIGHT_M[0] <= top <= min(HEIGHT_M[1], MAX_ASPECT_RATIO * grasp.width)):
        return None
    pieces = [
        ConvexPiece(placed.part.kind, placed.part.size, centre, weight, placed.yaw - grasp.heading)
        for placed, centre, weight in zip(parts, grasp.to_grasp_frame(centres), masses, strict=True)
    ]
    surface = grasp.to_grasp_frame(points[rng.choice(len(points), SURFACE_POINTS, replace=False)])
    return ObjectModel(pieces, mass, grasp.point[2], surface, grasp.outline, grasp.sides, family == "ball")


def _exposed_points(parts: list[_PlacedPart]) -> Array:
    areas = np.array([placed.part.area_m2 for placed in parts])
    counts = np.ceil(_DENSE_POINTS * areas / areas.sum()).astype(int)
    points = np.vstack([placed.surface_points(count) for placed, count in zip(parts, counts, strict=True)])
    return points[~np.logical_or.reduce([placed.encloses(points) for placed in parts])]


def _hidden_weight(rng: Generator, host: _PlacedPart) -> _PlacedPart:
    part, offset = host.part, _WEIGHT_REACH * rng.uniform(-1, 1, 3)
    if part.kind == "sphere":  # anywhere but straight below the centre, it would roll the ball
        offset = np.array([0, 0, -abs(offset[2])])
    x, y, z = host.centre + offset * [part.depth or part.width, part.width, part.height] / 2
    return _PlacedPart(_WEIGHT, (x, y, z - _WEIGHT.height / 2))
