"""Objects that are stacks of primitive parts, with the grasp point on their axis."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from aerograsp.conf import setting
from aerograsp.envs.sim.object_model import SURFACE_POINTS, ConvexPiece, GraspSides, ObjectModel
from aerograsp.envs.utils.arrays import Array

PART_KINDS = ("cylinder", "box")
GRASP_HEIGHT_M = 0.0675
_BOX_SIDES = GraspSides(yaw_tolerance_rad=np.radians(15))
_INSIDE_MARGIN_M = 1e-6


@dataclass
class Part:
    """A primitive in a stack, in metres."""

    kind: str
    """`cylinder` or `box`."""
    width: float = setting(at_least=0.001)
    """The size along y, between the fingers. It is a round part's diameter."""
    height: float = setting(at_least=0.001, at_most=1, unit="m")
    """The size along z."""
    depth: float = 0.0
    """A box's size along x."""
    density: float = setting(1.0, at_least=0.01, at_most=100)
    """The density relative to the other parts."""

    @property
    def footprint_m2(self) -> float:
        return self.width * (self.depth if self.kind == "box" else np.pi * self.width / 4)

    @property
    def size(self) -> Array:
        """The size in the convention of a MuJoCo geom."""
        sizes = {"box": [self.depth, self.width, self.height], "cylinder": [self.width, self.height, 0]}
        return np.divide(sizes.get(self.kind, [self.width, 0, 0]), 2)

    @property
    def volume_m3(self) -> float:
        return self.footprint_m2 * self.height * (2 / 3 if self.kind == "sphere" else 1)

    @property
    def area_m2(self) -> float:
        if self.kind == "sphere":
            return 4 * self.footprint_m2
        girth = 2 * (self.width + self.depth) if self.kind == "box" else np.pi * self.width
        return 2 * self.footprint_m2 + girth * self.height

    def surface_points(self, count: int) -> Array:
        """Return points on a golden spiral over the bottom, side and top, relative to the bottom's centre."""
        cap = self.footprint_m2 / self.area_m2
        fraction = (np.arange(count) + 0.5) / count
        outwards = np.sqrt(np.minimum(np.minimum(fraction, 1 - fraction) / cap, 1))
        angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
        rim = np.column_stack([np.cos(angle), np.sin(angle)])
        if self.kind == "sphere":
            return self.width * np.column_stack([np.sqrt(fraction * (1 - fraction))[:, None] * rim, fraction])
        if self.kind == "box":
            rim *= [self.depth, self.width] / np.abs(rim).max(axis=1, keepdims=True)
        else:
            rim *= self.width
        up = self.height * np.clip((fraction - cap) / (1 - 2 * cap), 0, 1)
        return np.column_stack([outwards[:, None] * rim / 2, up])

    def encloses(self, points: Array) -> Array:
        """Return whether points, given relative to the bottom's centre, lie inside the part."""
        x, y, z = np.abs(points - [0, 0, self.height / 2]).T
        if self.kind == "box":
            return (np.c_[x, y, z] < self.size - _INSIDE_MARGIN_M).all(axis=1)
        radius = np.sqrt(x**2 + y**2 + (z**2 if self.kind == "sphere" else 0))
        return (radius < self.width / 2 - _INSIDE_MARGIN_M) & (z < self.height / 2 - _INSIDE_MARGIN_M)


@dataclass
class Solid:
    """Parts stacked on one axis, from the table up."""

    parts: list[Part]
    """One to eight parts, from the table up. The fingers grasp the first."""
    mass: float = setting(above=0)
    """The mass in kilograms."""
    grasp_height: float = GRASP_HEIGHT_M
    """The height of the grasp point in metres."""

    def items(self) -> list[ObjectModel]:
        weights = np.array([part.density * part.footprint_m2 * part.height for part in self.parts])
        middles = self.bottoms_m + [part.height / 2 for part in self.parts]
        pieces, outline = [], []
        for part, middle, fraction in zip(self.parts, middles, weights / weights.sum(), strict=True):
            pieces.append(ConvexPiece(part.kind, part.size, np.array([0, 0, middle]), fraction * self.mass))
            across = [0, part.depth, part.width] if part.kind == "box" else [part.width, 0, 0]
            outline.append([*across, part.height, 0, 0, middle - middles[0]])
        sides = _BOX_SIDES if self.parts[0].kind == "box" else GraspSides()
        surface = self.surface_points(SURFACE_POINTS)
        return [ObjectModel(pieces, self.mass, self.grasp_height, surface, np.array(outline), sides)]

    def size_m(self) -> list[float]:
        depth, width = (
            max(part.depth or part.width for part in self.parts),
            max(part.width for part in self.parts),
        )
        return [depth, width, sum(part.height for part in self.parts)]

    @property
    def bottoms_m(self) -> Array:
        """The z at which each part begins."""
        return np.cumsum([0, *(part.height for part in self.parts[:-1])]) - self.grasp_height

    def surface_points(self, count: int) -> Array:
        areas = np.cumsum([0, *(part.area_m2 for part in self.parts)])
        counts = np.diff(np.round(count * areas / areas[-1])).astype(int)
        return np.vstack(
            [
                part.surface_points(count) + np.array([0, 0, bottom])
                for part, count, bottom in zip(self.parts, counts, self.bottoms_m, strict=True)
            ]
        )


@dataclass
class Cylinder:
    """The default object, in metres and kilograms. `grasp_height` is measured from its bottom."""

    radius: float = 0.02
    height: float = 0.095
    mass: float = 0.1
    grasp_height: float = GRASP_HEIGHT_M

    def size_m(self) -> list[float]:
        return [2 * self.radius, 2 * self.radius, self.height]

    def items(self) -> list[ObjectModel]:
        return Solid([Part("cylinder", 2 * self.radius, self.height)], self.mass, self.grasp_height).items()


@dataclass
class SolidRanges:
    count: int = setting(above=0, at_most=2000)
    """The number of random shapes."""
    seed: int = setting()
    """The seed from which they are drawn."""
    width: tuple[float, float] = setting(is_range=True)
    """The range of their widths in metres."""
    height: tuple[float, float] = setting(above=0, at_most=1, is_range=True)
    """The range of their heights in metres."""
    mass: tuple[float, float] = setting(above=0, is_range=True)
    """The range of their masses in kilograms."""


@dataclass
class RandomSolids(SolidRanges):
    """Boxes and cylinders, some with a thinner cylinder on top."""

    unlike: list[Solid] = setting()
    """No solid's first part comes within 10% of the first part of one of these in every dimension."""

    def items(self) -> list[ObjectModel]:
        return [item for solid in self.solids() for item in solid.items()]

    def solids(self) -> list[Solid]:
        """Draw the solids. There are fewer than `count` only if `unlike` rules out nearly all draws."""
        rng = np.random.default_rng(self.seed)
        draws = (self._draw(rng) for _ in range(10 * self.count))
        new = (s for s in draws if not any(_alike(s.parts[0], other.parts[0]) for other in self.unlike))
        return list(islice(new, self.count))

    def _draw(self, rng: np.random.Generator) -> Solid:
        width, height, mass = (rng.uniform(*limits) for limits in (self.width, self.height, self.mass))
        if rng.random() < 0.5:
            parts = [Part("cylinder", width, min(height, 6 * width))]
        else:
            # A box is clearly oblong, so that a camera can tell which side to grasp, and does not reach the
            # palm.
            width = min(width, 0.06)
            parts = [Part("box", width, min(height, 6 * width), depth=rng.uniform(1.5 * width, 0.1))]
        if rng.random() < 0.35:
            top = width * rng.uniform(0.12, 0.6)
            parts.append(Part("cylinder", top, rng.uniform(0.02, 0.13), density=rng.uniform(1, 4)))
        return Solid(parts, mass)


def _alike(one: Part, other: Part) -> bool:
    ours, theirs = ([part.width, part.depth, part.height] for part in (one, other))
    return one.kind == other.kind and np.allclose(ours, theirs, rtol=0.1, atol=0)
