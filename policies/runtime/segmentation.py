"""Finding the surface that objects stand on, and splitting what is above it into objects."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .views import Points

_SAMPLE, _LEAST_INLIERS = 400, 40
_LEAST_CLEARANCE_M, _CLEARANCE_SIGMAS, _FLAT_M = 0.01, 4.0, 0.025
_SMALLEST_CELL_M, _FRAGMENT_M, _FAR_M = 0.006, 0.04, 1.1


class Plane(NamedTuple):
    """A surface, whose height is `slope @ (x, y) + height_m`."""

    slope: NDArray
    height_m: float
    clearance_m: float
    """A point that is at least this far above the plane is not noise."""

    def heights_of(self, xyz: NDArray) -> NDArray:
        """Return how far the points lie above the plane, along its normal."""
        above = xyz[2] - (float(self.slope[0]) * xyz[0] + float(self.slope[1]) * xyz[1] + self.height_m)
        return above / float(np.sqrt(1 + self.slope @ self.slope))


def depth_noise_m(distance_m: float) -> float:
    """Return the standard deviation of a stereo camera's depth that the thresholds allow for."""
    return 0.001 + 0.01 * distance_m**2


def fit_plane(
    xyz: NDArray, distance_m: float, max_slope: float, guesses: int, rng: np.random.Generator
) -> Plane | None:
    """Find the plane with the most points by RANSAC, and refine it by least squares."""
    if xyz.shape[1] < _LEAST_INLIERS:
        return None
    points = xyz[:, :: max(xyz.shape[1] // _SAMPLE, 1)].T.astype(float)
    first, second, third = points[rng.integers(len(points), size=(3, guesses))]
    normals = np.cross(second - first, third - first)
    is_level = np.hypot(normals[:, 0], normals[:, 1]) < max_slope * np.abs(normals[:, 2])
    if not is_level.any():
        return None
    normals, tolerance = normals[is_level] / normals[is_level, 2:], 0.003 + 0.4 * depth_noise_m(distance_m)
    fits = np.abs(normals @ points.T - (normals * first[is_level]).sum(axis=1)[:, None]) < tolerance
    inliers, design = fits[fits.sum(axis=1).argmax()], np.column_stack([points[:, :2], np.ones(len(points))])
    for _ in range(2):
        if inliers.sum() < _LEAST_INLIERS:
            return None
        solution = np.linalg.lstsq(design[inliers], points[inliers, 2], rcond=None)[0]
        residuals = points[:, 2] - design @ solution
        noise, inliers = residuals[inliers].std(), np.abs(residuals) < 1.5 * tolerance
    return Plane(solution[:2], float(solution[2]), max(_LEAST_CLEARANCE_M, _CLEARANCE_SIGMAS * noise))


def standing_on(plane: Plane, points: Points, distance_m: float) -> Points:
    """Return the points above the plane. Flat things are left out, since a book could join two objects."""
    heights = plane.heights_of(points.xyz)
    is_above = heights > plane.clearance_m
    points, heights = points.where(is_above), heights[is_above]
    if not len(points.pixels):
        return points
    rows, columns = _padded(_cells_under(points, heights, plane, distance_m))
    is_tall = heights > _FLAT_M
    tall = np.zeros((rows.max() + 2, columns.max() + 2), bool)
    tall[rows[is_tall], columns[is_tall]] = True
    return points.where(_neighbourhood_maximum(tall)[rows, columns])


class Clusters:
    """Groups of points that touch when they are seen from above.

    Far away, noise in depth would join neighbours, so the points must then touch in the image too.
    """

    def __init__(self, points: Points, plane: Plane, distance_m: float, image_width: int) -> None:
        parts = _parts_of(_cells_under(points, plane.heights_of(points.xyz), plane, distance_m))
        if distance_m > _FAR_M:
            parts += _parts_of(np.array(np.divmod(points.pixels, image_width))) * (parts.max() + 1)
        self.labels = np.unique(parts).searchsorted(parts)
        """Each point's cluster."""
        self.sizes = np.bincount(self.labels)
        self.centres = np.column_stack([np.bincount(self.labels, axis) / self.sizes for axis in points.xyz])

    def distances_to(self, point: NDArray) -> NDArray:
        return np.linalg.norm(self.centres[:, :2] - point[:2], axis=1)

    def members_of(self, cluster: int) -> NDArray:
        """Return which points belong to a cluster's object. A bottle's neck may be a cluster of its own."""
        return (self.distances_to(self.centres[cluster]) < _FRAGMENT_M)[self.labels]


def _cells_under(points: Points, heights: NDArray, plane: Plane, distance_m: float) -> NDArray:
    """Return the cell of the plane that lies under each point, with a row for each of the two axes."""
    towards_plane = plane.slope / np.sqrt(1 + plane.slope @ plane.slope)
    projected = points.xyz[:2] + heights * towards_plane[:, None]
    return np.floor(projected / max(_SMALLEST_CELL_M, 1.2 * depth_noise_m(distance_m))).astype(int)


def _padded(cells: NDArray) -> NDArray:
    """Return the cells' indices in a grid whose border is empty."""
    return cells - cells.min(axis=1, keepdims=True) + 1


def _neighbourhood_maximum(grid: NDArray) -> NDArray:
    """Return the greatest value among each cell and its eight neighbours. The border stays as it is."""
    across = np.maximum(np.maximum(grid[:, :-2], grid[:, 2:]), grid[:, 1:-1])
    grown = grid.copy()
    grown[1:-1, 1:-1] = np.maximum(np.maximum(across[:-2], across[2:]), across[1:-1])
    return grown


def _parts_of(cells: NDArray) -> NDArray:
    """Return the number of each cell's connected part."""
    rows, columns = _padded(cells)
    occupied = np.zeros((rows.max() + 2, columns.max() + 2), bool)
    occupied[rows, columns] = True
    return _connected_parts(occupied)[rows, columns].astype(int)


def _connected_parts(occupied: NDArray) -> NDArray:
    """Give the cells of each connected part one number. The grid's border must be empty."""
    grid = np.arange(occupied.size, dtype=np.int32).reshape(occupied.shape) * occupied
    while True:
        grown = _neighbourhood_maximum(grid)
        grown = grown.ravel()[grown * occupied]  # A cell also takes the number of the cell that it names.
        if (grown == grid).all():
            return grid
        grid = grown
