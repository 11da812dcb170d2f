"""The tracker follows a selected object through the depth images of all the cameras.

Each camera has a track of its own, since two cameras' mounts can disagree by several centimetres. A camera
with no track is handed the other's. The tracker gives no pixels where it is unsure.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .gripper_filter import GripperFilter
from .segmentation import Clusters, Plane, depth_noise_m, fit_plane, standing_on
from .selection import Selection
from .views import Points, View

_BELOW_AND_BEHIND_M, _ABOVE_AND_AHEAD_M = np.array([0.16, 0.16, 0.25]), np.array([0.16, 0.16, 0.16])
_MAX_PIXELS, _LEVEL_SLOPE, _FOOTPRINT_M, _UNSEEN_CLEARANCE_M = 14_000, 0.2, 0.06, 0.012
_GATE_M, _MOUNT_ERROR_PER_M, _HAND_OVER_WITHIN_M = 0.035, 0.05, 1.3
_RIVAL_SHARE, _LEAST_RIVAL_POINTS, _RIVAL_APART_M, _WIDEST_M = 0.05, 4, 0.07, 0.22
_PLANE_GUESSES = 48
_FORGET_AFTER_S, _CLEAR_OF_FINGERS_M, _HELD_WITHIN_M = 0.2, 0.25, 0.12


@dataclass(frozen=True)
class Track:
    centre: NDArray
    support: Plane
    unseen_s: float = 0.0


@dataclass
class Tracker:
    """No member is changed in place, so a shallow copy can take a step that may yet be refused."""

    gripper: GripperFilter
    selection: Selection | None
    rng: np.random.Generator
    tracks: dict[str, Track] = field(default_factory=dict)
    """The first track is the oldest, and decides if two disagree."""

    @property
    def centre(self) -> NDArray | None:
        """The middle of the target's visible points in the level frame, once it has been found."""
        return min(self.tracks.values(), key=lambda track: track.unseen_s).centre if self.tracks else None

    def advance(self, period_s: float, tool: NDArray, carried_by: NDArray) -> None:
        """Age the tracks. One that lies between the fingers moves by `carried_by`."""
        tracks = {}
        for name, track in self.tracks.items():
            is_held = np.linalg.norm(track.centre - tool) < _HELD_WITHIN_M
            tracks[name] = Track(
                track.centre + is_held * carried_by, track.support, track.unseen_s + period_s
            )
        self.tracks = {
            name: each for name, each in tracks.items() if each.unseen_s < _FORGET_AFTER_S
        } or tracks

    def find(self, view: View) -> NDArray:
        """Return the target's pixels in the flattened image. Near the target, they are an even sample."""
        if self.centre is None or np.linalg.norm(self.centre - view.tool.position) > _CLEAR_OF_FINGERS_M:
            self.gripper = self.gripper.measured_in(view)
        if not (found := self._select(view) if self.selection else self._follow(view)):
            return np.zeros(0, int)
        points, support = found
        centre = points.xyz.mean(axis=1, dtype=float)
        if np.ptp(points.xyz[:2], axis=1).max() > _WIDEST_M + 6 * depth_noise_m(view.distance_to(centre)):
            return np.zeros(0, int)  # The target cannot be told from something that it touches.
        self.selection, self.tracks = None, self.tracks | {view.name: Track(centre, support)}
        return points.pixels

    def _select(self, view: View) -> tuple[Points, Plane] | None:
        assert self.selection
        if view.name != self.selection.camera:
            return None
        if isinstance(result := self.selection.search(view, self.gripper, self.rng), Selection):
            self.selection = result
            return None
        return result

    def _follow(self, view: View) -> tuple[Points, Plane] | None:
        oldest, own = next(iter(self.tracks.values())), self.tracks.get(view.name)
        distance_m = view.distance_to(oldest.centre)
        between_cameras_m = _GATE_M + _MOUNT_ERROR_PER_M * distance_m
        if own and np.linalg.norm((own.centre - oldest.centre)[:2]) > between_cameras_m + _GATE_M:
            self.tracks, own = {name: each for name, each in self.tracks.items() if name != view.name}, None
        if not own and distance_m > _HAND_OVER_WITHIN_M:
            return None  # The mounts could disagree by the gap to a neighbour.
        track, gate_m = (own, _GATE_M + depth_noise_m(distance_m)) if own else (oldest, between_cameras_m)

        points = view.points_in(
            track.centre - _BELOW_AND_BEHIND_M, track.centre + _ABOVE_AND_AHEAD_M, _MAX_PIXELS
        )
        support = self._support(points, track, distance_m, between_cameras_m)
        if not (support or own):  # Another camera's plane could leave the table in the target.
            support = track.support._replace(clearance_m=between_cameras_m / 2)
        support = support or track.support._replace(clearance_m=_UNSEEN_CLEARANCE_M)
        points = self.gripper.without_gripper(standing_on(support, points, distance_m), view)
        if not len(points.pixels):
            return None

        clusters = Clusters(points, support, distance_m, view.frame.depth.shape[1])
        sizes = clusters.sizes * (clusters.distances_to(track.centre) < gate_m)
        best = int(sizes.argmax())
        rivals = sizes[clusters.distances_to(clusters.centres[best]) > _RIVAL_APART_M]
        if not sizes[best] or (rivals >= max(_RIVAL_SHARE * sizes[best], _LEAST_RIVAL_POINTS)).any():
            return None
        return points.where(clusters.members_of(best)), support

    def _support(self, points: Points, track: Track, distance_m: float, tolerance_m: float) -> Plane | None:
        """Fit the supporting surface around the target, near the height at which it was last seen."""
        beside = np.hypot(points.xyz[0] - track.centre[0], points.xyz[1] - track.centre[1]) > _FOOTPRINT_M
        level = np.abs(track.support.heights_of(points.xyz)) < tolerance_m
        max_slope = float(np.linalg.norm(track.support.slope)) + _LEVEL_SLOPE
        return fit_plane(points.xyz[:, beside & level], distance_m, max_slope, _PLANE_GUESSES, self.rng)
