"""Boxes, cylinders, balls, bottles and unions of convex parts, each with a hidden weight off its centre."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from aerograsp.envs.sim.object_model import SURFACE_POINTS, ConvexPiece, ObjectModel
from aerograsp.envs.utils.arrays import Array, turned

from .grasp_points import Ungraspable, find_grasp_point
from .primitives import Part

WIDTH_M, HEIGHT_M, SLENDEREST, MASS_KG = (0.02, 0.07), (0.045, 0.25), 6, (0.02, 0.35)
_DEEPEST_M = 0.1
_WEIGHT = Part("sphere", 0.004, 0.004)
_WEIGHT_SHARE, _WEIGHT_REACH = (0.1, 0.3), 0.6
_DENSE_POINTS = 4000


@dataclass(frozen=True)
class _Placed:
    part: Part
    foot: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw: float = 0.0

    @property
    def centre(self) -> Array:
        return np.add(self.foot, [0, 0, self.part.height / 2])

    def surface_points(self, count: int) -> Array:
        return turned(self.part.surface_points(count), np.array(self.yaw)) + self.foot

    def encloses(self, points: Array) -> Array:
        return self.part.encloses(turned(points - self.foot, np.array(-self.yaw)))


def _box(rng: Generator, width: float, height: float) -> list[_Placed]:
    return [_Placed(Part("box", width, height, depth=rng.uniform(width, _DEEPEST_M)))]


def _cylinder(rng: Generator, width: float, height: float) -> list[_Placed]:
    return [_Placed(Part("cylinder", width, height))]


def _ball(rng: Generator, width: float, height: float) -> list[_Placed]:
    diameter = rng.uniform(HEIGHT_M[0], WIDTH_M[1])
    return [_Placed(Part("sphere", diameter, diameter))]


def _bottle(rng: Generator, width: float, height: float) -> list[_Placed]:
    body = height * rng.uniform(0.55, 0.8)
    shoulder = min(width * rng.uniform(0.7, 1), 2 * (height - body))
    return [
        *(_cylinder if rng.random() < 0.6 else _box)(rng, width, body),
        _Placed(Part("sphere", shoulder, shoulder), (0, 0, body - shoulder / 2)),
        _Placed(Part("cylinder", width * rng.uniform(0.25, 0.55), height - body), (0, 0, body)),
    ]


def _union(rng: Generator, width: float, height: float) -> list[_Placed]:
    """A column, with one to three smaller parts that stick out of it."""
    (column,) = (_cylinder if rng.random() < 0.5 else _box)(rng, width, height * rng.uniform(0.6, 1))
    parts, half = [column], np.array([column.part.depth or width, width]) / 2
    for _ in range(rng.integers(1, 4)):
        kind, size = str(rng.choice(["box", "cylinder", "sphere"])), width * rng.uniform(0.4, 1.1)
        tall = size if kind == "sphere" else height * rng.uniform(0.15, 0.6)
        x, y = 0.7 * half * rng.uniform(-1, 1, 2)
        foot = rng.uniform(0, max(min(height - tall, column.part.height - 0.3 * tall), 0))
        part = Part(kind, size, tall, depth=(kind == "box") * size * rng.uniform(1, 2))
        parts.append(_Placed(part, (x, y, foot), rng.uniform(0, np.pi)))
    return parts


FAMILIES: dict[str, Callable[[Generator, float, float], list[_Placed]]] = {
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
    """In place of each one's own."""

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
            item = _attempt(rng, families[number % len(families)], source.mass or mass)
        items.append(item)
    return items


def _attempt(rng: Generator, family: str, mass: float) -> ObjectModel | None:
    """None if it is out of the ranges, or would not stand."""
    width = rng.uniform(*WIDTH_M)
    parts = FAMILIES[family](rng, width, rng.uniform(HEIGHT_M[0], min(HEIGHT_M[1], SLENDEREST * width)))
    points = _exposed_points(parts)
    try:
        grip = find_grasp_point(points)
    except Ungraspable:
        return None

    share, volumes = rng.uniform(*_WEIGHT_SHARE), np.array([each.part.volume_m3 for each in parts])
    masses = mass * np.append((1 - share) * volumes / volumes.sum(), share)
    parts.append(_hidden_weight(rng, parts[0]))
    centres, foot = np.array([each.centre for each in parts]), parts[0].part
    top = max(each.foot[2] + each.part.height for each in parts)
    stands = (
        np.abs(masses @ centres / mass)[:2] <= np.array([foot.depth or foot.width, foot.width]) / 5
    ).all()
    fits = WIDTH_M[0] <= grip.width <= WIDTH_M[1] and grip.sides.reversible
    if not (stands and fits and HEIGHT_M[0] <= top <= min(HEIGHT_M[1], SLENDEREST * grip.width)):
        return None
    pieces = [
        ConvexPiece(each.part.kind, each.part.size, centre, weight, each.yaw - grip.heading)
        for each, centre, weight in zip(parts, grip.seen_from_it(centres), masses, strict=True)
    ]
    surface = grip.seen_from_it(points[rng.choice(len(points), SURFACE_POINTS, replace=False)])
    return ObjectModel(pieces, mass, grip.point[2], surface, grip.outline, grip.sides, ball=family == "ball")


def _exposed_points(parts: list[_Placed]) -> Array:
    areas = np.array([each.part.area_m2 for each in parts])
    counts = np.ceil(_DENSE_POINTS * areas / areas.sum()).astype(int)
    points = np.vstack([each.surface_points(count) for each, count in zip(parts, counts, strict=True)])
    return points[~np.logical_or.reduce([each.encloses(points) for each in parts])]


def _hidden_weight(rng: Generator, host: _Placed) -> _Placed:
    part, offset = host.part, _WEIGHT_REACH * rng.uniform(-1, 1, 3)
    if part.kind == "sphere":  # anywhere but straight below the centre, it would roll the ball
        offset = np.array([0, 0, -abs(offset[2])])
    x, y, z = host.centre + offset * [part.depth or part.width, part.width, part.height] / 2
    return _Placed(_WEIGHT, (x, y, z - _WEIGHT.height / 2))
