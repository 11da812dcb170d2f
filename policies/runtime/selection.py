"""Finding the object under a click."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .gripper_filter import GripperFilter
from .segmentation import Clusters, Plane, fit_plane, standing_on
from .views import Points, View

_REGION_M, _MAX_SLOPE, _CONTEXT_PX = 0.25, 1.2, 12
_FIRST_PLANE_GUESSES = 400  # Nothing is known of the plane yet, and a wall may hold most of the points.
_ON_PIXEL_PX, _ON_RAY_M, _BESIDE_RAY_M, _IN_FRONT_M = 1.5, 0.02, 0.04, 0.06


@dataclass(frozen=True)
class Selection:
    """A click, as a ray in the level frame.

    A thin object far away has no depth at first, since a stereo camera gives none near an outline. The ray
    then waits for something to appear on it, in front of anything that was beside it already.
    """

    camera: str
    column: int
    row: int
    ray: tuple[NDArray, NDArray] | None = None
    """The ray's origin and its unit direction."""
    range_m: float = 0.0
    """The distance along the ray of the surroundings that were seen at the click."""
    limit_m: float = np.inf

    def search(
        self, view: View, gripper: GripperFilter, rng: np.random.Generator
    ) -> "tuple[Points, Plane] | Selection":
        """Return the object's points and its support, or else the selection to try in the next view."""
        aimed = self if self.ray else self._aimed(view)
        assert aimed.ray
        (origin, direction), distance_m = aimed.ray, aimed.range_m
        centre = origin + distance_m * direction
        points = gripper.without_gripper(view.points_in(centre - _REGION_M, centre + _REGION_M, np.inf), view)
        if not (plane := fit_plane(points.xyz, distance_m, _MAX_SLOPE, _FIRST_PLANE_GUESSES, rng)):
            return aimed if self.ray else replace(aimed, limit_m=0)
        points = standing_on(plane, points, distance_m)
        ranges = direction @ (points.xyz - origin[:, None])
        off_ray = np.linalg.norm(points.xyz - origin[:, None] - np.outer(direction, ranges), axis=0)
        if self.ray:
            hits = (off_ray < _ON_RAY_M) & (ranges < self.limit_m)
        else:
            hits = self._pixel_distances(points, view) <= _ON_PIXEL_PX
            aimed = replace(aimed, limit_m=ranges[off_ray < _BESIDE_RAY_M].min(initial=np.inf) - _IN_FRONT_M)
        if not hits.any():
            return aimed
        clusters = Clusters(points, plane, distance_m, view.frame.depth.shape[1])
        first = np.flatnonzero(hits)[(ranges if self.ray else off_ray)[hits].argmin()]
        return points.where(clusters.members_of(clusters.labels[first])), plane

    def _aimed(self, view: View) -> "Selection":
        rows, columns = (
            slice(max(at - _CONTEXT_PX, 0), at + _CONTEXT_PX + 1) for at in (self.row, self.column)
        )
        context, direction = view.points_of(rows, columns), view.ray(self.column, self.row)
        ray = view.camera.position, direction / np.linalg.norm(direction)
        if not len(context.pixels):
            return replace(self, ray=ray)
        ranges, distances = ray[1] @ (context.xyz - ray[0][:, None]), self._pixel_distances(context, view)
        has_depth = distances.min() <= _ON_PIXEL_PX
        range_m = ranges[distances.argmin()] if has_depth else np.quantile(ranges, 0.1)
        return replace(self, ray=ray, range_m=float(range_m))

    def _pixel_distances(self, points: Points, view: View) -> NDArray:
        rows, columns = np.divmod(points.pixels, view.frame.depth.shape[1])
        return np.hypot(rows - self.row, columns - self.column)
