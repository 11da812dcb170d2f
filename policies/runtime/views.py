"""A view is a checked depth image with the pose that its camera had."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .checks import metres
from .kinematics import Pose
from .messages import Frame

_CORNERS = np.array(list(product((0, 1), repeat=3)))


class Points(NamedTuple):
    pixels: NDArray
    """Each point's index in the flattened image."""
    xyz: NDArray
    """The coordinates in the level frame, with a row for each axis."""

    def where(self, kept: NDArray) -> "Points":
        indices = np.flatnonzero(kept)
        return Points(self.pixels[indices], self.xyz.take(indices, axis=1))


@dataclass(frozen=True)
class View:
    name: str
    frame: Frame
    intrinsics: NDArray
    depth_range_m: list[float]
    camera: Pose
    tool: Pose
    fingers: NDArray
    """The poses are in the level frame. Like the fingers' travel, they are those at the capture."""

    def ray(self, column: float, row: float) -> NDArray:
        """Return the direction through a pixel, with a length of one unit of depth."""
        fx, fy, cx, cy = self.intrinsics
        return self.camera.rotation @ [(column - cx) / fx, (row - cy) / fy, 1]

    def distance_to(self, point: NDArray) -> float:
        return float(np.linalg.norm(point - self.camera.position))

    def points_in(self, low: NDArray, high: NDArray, max_pixels: float) -> Points:
        """Return the points within a box. Rows and columns are skipped to stay within `max_pixels`."""
        corners = (low + _CORNERS * (high - low) - self.camera.position) @ self.camera.rotation
        size = np.array(self.frame.depth.shape[::-1])
        outline = (
            corners[:, :2] / np.maximum(corners[:, 2:], 1e-3) * self.intrinsics[:2] + self.intrinsics[2:]
        )
        first, end = (
            edge.clip(0, size).astype(int) for edge in (outline.min(axis=0), outline.max(axis=0) + 1)
        )
        stride = max(int(np.ceil(np.sqrt(np.prod(end - first) / max_pixels))), 1)
        points = self.points_of(slice(first[1], end[1], stride), slice(first[0], end[0], stride))
        return points.where(
            np.logical_and.reduce((points.xyz >= low[:, None]) & (points.xyz <= high[:, None]))
        )

    def points_of(self, rows: slice, columns: slice) -> Points:
        """Return the points of those pixels in a window that have a usable depth."""
        (height, width), (fx, fy, cx, cy) = self.frame.depth.shape, self.intrinsics
        z = metres(self.name, self.frame.depth[rows, columns], self.frame.depth_scale_m)
        row, column = np.arange(height)[rows, None], np.arange(width)[columns]
        usable = np.flatnonzero((z > self.depth_range_m[0]) & (z <= self.depth_range_m[1]))
        right, down = ((column - cx) / fx).astype(np.float32), ((row - cy) / fy).astype(np.float32)
        optical = np.stack([right * z, down * z, z]).reshape(3, -1).take(usable, axis=1)
        position, rotation = (part.astype(np.float32) for part in self.camera)
        return Points((row * width + column).ravel()[usable], rotation @ optical + position[:, None])
