"""An object as the world takes it, whatever made it.

Its frame has the origin at the grasp point and z up. The fingers come along x and close along y.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from aerograsp.envs.utils.arrays import Array

SURFACE_POINTS = 64


@dataclass(frozen=True)
class ConvexPiece:
    """A convex part, in the terms of a MuJoCo geom."""

    kind: str
    size: Array
    centre: Array
    mass: float
    yaw: float = 0.0
    corners: Array | None = None
    """Of the kind `mesh`."""


@dataclass(frozen=True)
class GraspSides:
    """The headings from which the fingers can take it. By default, all."""

    slack_rad: float = np.pi / 2
    """To either side of x."""
    crosswise_slack_rad: float | None = None
    """To either side of y, if it can be taken along y at all."""
    reversible: bool = True
    """Whether -x does as well as x."""


@dataclass(frozen=True)
class ObjectModel:
    pieces: list[ConvexPiece]
    mass: float
    grasp_height: float
    surface: Array
    """SURFACE_POINTS points."""
    outline: Array
    """What must fit between the fingers, as rows of diameter, depth, width, height and centre."""
    sides: GraspSides
    ball: bool = False
    skin: tuple[Array, Array] | None = None
    """The vertices and triangles that cameras see, where the pieces only come close."""


class ObjectSource(Protocol):
    """A dataclass whose fields decide its items."""

    def items(self) -> list[ObjectModel]: ...


def size_in_mm(sides_m: Iterable[float]) -> str:
    return " x ".join(f"{1000 * side:.0f}" for side in sides_m) + " mm"
