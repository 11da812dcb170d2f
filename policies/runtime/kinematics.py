"""Poses, and the forward kinematics of the arm."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Pose(NamedTuple):
    position: NDArray
    rotation: NDArray

    def then(self, inner: "Pose") -> "Pose":
        """Return the pose of a part that has the pose `inner` in this frame."""
        return Pose(self.position + self.rotation @ inner.position, self.rotation @ inner.rotation)


def rotation_about(axis: ArrayLike, angle: float) -> NDArray:
    x, y, z = np.asarray(axis)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def pose_of(part: dict[str, Any], joints: list[dict[str, Any]], arm: NDArray) -> Pose:
    """Return the pose in the body frame of one of the manifest's parts.

    The part's pose with all joints at 0 is turned about each joint that moves it, the outermost first.
    """
    position, rotation = np.array(part["position_m"]), np.array(part["rotation"])
    for number in part["moved_by"]:
        turn, anchor = rotation_about(joints[number]["axis"], arm[number]), joints[number]["anchor_m"]
        position, rotation = turn @ (position - anchor) + anchor, turn @ rotation
    return Pose(position, rotation)
