"""The description of an object that the scene is built from, whatever its source.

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
    """The vertices of a piece whose kind is `mesh`."""


@dataclass(frozen=True)
class GraspSides:
    """The headings from which the fingers can grasp the object. The default allows every heading."""

    yaw_tolerance_rad: float = np.pi / 2
    """How far the heading may lie to either side of x."""
    crosswise_tolerance_rad: float | None = None
    """How far the heading may lie to either side of y, or None if the object cannot be grasped along y."""
    reversible: bool = True
    """Whether the object can be grasped along -x as well as along x."""


@dataclass(frozen=True)
class ObjectModel:
    pieces: list[ConvexPiece]
    mass: float
    grasp_height: float
    surface: Array
    """A sample of SURFACE_POINTS points on the surface."""
    outline: Array
    """The shapes that must fit between the fingers, as rows of diameter, depth, width, height and centre."""
    sides: GraspSides
    ball: bool = False
    visual_mesh: tuple[Array, Array] | None = None
    """The vertices and triangles that cameras see, if the convex pieces only approximate the shape."""
    name: str = ""
    """The episode table gives this name, if any item of the source has one."""


class ObjectSource(Protocol):
    """A dataclass whose fields determine its items, which are the objects that an episode can draw."""

    def items(self) -> list[ObjectModel]: ...


def size_in_mm(sides_m: Iterable[float]) -> str:
    return " x ".join(f"{1000 * side:.0f}" for side in sides_m) + " mm"
