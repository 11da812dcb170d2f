"""Objects that are stacks of primitive parts, with the grasp point on their axis."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from .arrays import Array
from .items import SURFACE_POINTS, Item, Piece, Sides

PART_KINDS = ("cylinder", "box")
GRASP_HEIGHT_M = 0.0675
_BOX_SIDES = Sides(slack_rad=np.radians(15))
_SKIN_M = 1e-6


@dataclass
class Part:
    """In metres. `width` lies along y, between the fingers, and is a round part's diameter."""

    kind: str
    width: float
    height: float
    depth: float = 0.0
    """Of a box, along x."""
    density: float = 1.0
    """Relative to the other parts."""

    @property
    def footprint_m2(self) -> float:
        return self.width * (self.depth if self.kind == "box" else np.pi * self.width / 4)

    @property
    def size(self) -> Array:
        """As MuJoCo gives it."""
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
        """On a golden spiral over the foot, the side and the top, from the middle of the foot."""
        cap = self.footprint_m2 / self.area_m2
        share = (np.arange(count) + 0.5) / count
        outwards = np.sqrt(np.minimum(np.minimum(share, 1 - share) / cap, 1))
        angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
        rim = np.column_stack([np.cos(angle), np.sin(angle)])
        if self.kind == "sphere":
            return self.width * np.column_stack([np.sqrt(share * (1 - share))[:, None] * rim, share])
        if self.kind == "box":
            rim *= [self.depth, self.width] / np.abs(rim).max(axis=1, keepdims=True)
        else:
            rim *= self.width
        up = self.height * np.clip((share - cap) / (1 - 2 * cap), 0, 1)
        return np.column_stack([outwards[:, None] * rim / 2, up])

    def encloses(self, points: Array) -> Array:
        """Whether points, given from the middle of its foot, lie under its surface."""
        x, y, z = np.abs(points - [0, 0, self.height / 2]).T
        if self.kind == "box":
            return (np.c_[x, y, z] < self.size - _SKIN_M).all(axis=1)
        radius = np.sqrt(x**2 + y**2 + (self.kind == "sphere") * z**2)
        return (radius < self.width / 2 - _SKIN_M) & (z < self.height / 2 - _SKIN_M)


@dataclass
class Solid:
    """Parts stacked on one axis, from the table up. The fingers take the first."""

    parts: list[Part]
    mass: float
    grasp_height: float = GRASP_HEIGHT_M

    def items(self) -> list[Item]:
        weights = np.array([part.density * part.footprint_m2 * part.height for part in self.parts])
        middles = self.feet_m + [part.height / 2 for part in self.parts]
        pieces, outline = [], []
        for part, middle, share in zip(self.parts, middles, weights / weights.sum(), strict=True):
            pieces.append(Piece(part.kind, part.size, np.array([0, 0, middle]), share * self.mass))
            across = [0, part.depth, part.width] if part.kind == "box" else [part.width, 0, 0]
            outline.append([*across, part.height, 0, 0, middle - middles[0]])
        sides = _BOX_SIDES if self.parts[0].kind == "box" else Sides()
        surface = self.surface_points(SURFACE_POINTS)
        return [Item(pieces, self.mass, self.grasp_height, surface, np.array(outline), sides)]

    def size_m(self) -> list[float]:
        depth, width = (
            max(part.depth or part.width for part in self.parts),
            max(part.width for part in self.parts),
        )
        return [depth, width, sum(part.height for part in self.parts)]

    @property
    def feet_m(self) -> Array:
        """The z at which each part begins."""
        return np.cumsum([0, *(part.height for part in self.parts[:-1])]) - self.grasp_height

    def surface_points(self, count: int) -> Array:
        areas = np.cumsum([0, *(part.area_m2 for part in self.parts)])
        counts = np.diff(np.round(count * areas / areas[-1])).astype(int)
        return np.vstack(
            [
                part.surface_points(share) + np.array([0, 0, foot])
                for part, share, foot in zip(self.parts, counts, self.feet_m, strict=True)
            ]
        )


@dataclass
class SolidRanges:
    """In metres and kilograms."""

    count: int
    seed: int
    width: tuple[float, float]
    height: tuple[float, float]
    mass: tuple[float, float]


@dataclass
class RandomSolids(SolidRanges):
    """Boxes and cylinders, some with a thinner cylinder on top."""

    unlike: list[Solid]
    """No first part comes within a tenth of one of theirs in every dimension."""

    def items(self) -> list[Item]:
        return [item for solid in self.solids() for item in solid.items()]

    def solids(self) -> list[Solid]:
        """Fewer than `count` only if nearly all that the ranges allow are ruled out."""
        dice = np.random.default_rng(self.seed)
        draws = (self._draw(dice) for _ in range(10 * self.count))
        new = (s for s in draws if not any(_alike(s.parts[0], other.parts[0]) for other in self.unlike))
        return list(islice(new, self.count))

    def _draw(self, dice: np.random.Generator) -> Solid:
        width, height, mass = (dice.uniform(*limits) for limits in (self.width, self.height, self.mass))
        if dice.random() < 0.5:
            parts = [Part("cylinder", width, min(height, 6 * width))]
        else:
            # Clearly oblong, so that a camera can tell which side to take, and short of the palm.
            width = min(width, 0.06)
            parts = [Part("box", width, min(height, 6 * width), depth=dice.uniform(1.5 * width, 0.1))]
        if dice.random() < 0.35:
            top = width * dice.uniform(0.12, 0.6)
            parts.append(Part("cylinder", top, dice.uniform(0.02, 0.13), density=dice.uniform(1, 4)))
        return Solid(parts, mass)


def _alike(one: Part, other: Part) -> bool:
    ours, theirs = ([part.width, part.depth, part.height] for part in (one, other))
    return one.kind == other.kind and np.allclose(ours, theirs, rtol=0.1, atol=0)
