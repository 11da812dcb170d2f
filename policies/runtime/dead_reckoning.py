"""What follows from the robot's measurements over time: its recent poses, and its displacement."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .kinematics import Pose, rotation_about

ALTITUDE_SMOOTHING = 0.3
_GRAVITY_WEIGHT, _KEPT_STEPS = 0.1, 26


@dataclass(frozen=True)
class Posture:
    """The robot at one step. The base's pose is in a level frame that is fixed where the attempt began."""

    base: Pose
    arm: NDArray
    fingers: NDArray


def with_next_posture(
    past: tuple[Posture, ...], measured: dict[str, NDArray], period_s: float
) -> tuple[Posture, ...]:
    """Return the latest postures, the newest first. The gyro turns the base, and gravity slowly levels it."""
    position, rotation = past[0].base if past else Pose(np.zeros(3), np.eye(3))
    rotation = rotation @ _rotation_by(measured["body_rate"] * period_s)
    up = -rotation @ measured["gravity"] / np.linalg.norm(measured["gravity"])
    tilt = np.arccos(min(up[2], 1)) * np.array([up[1], -up[0], 0]) / max(np.hypot(up[0], up[1]), 1e-12)
    rotation = _rotation_by(tilt * (_GRAVITY_WEIGHT if past else 1)) @ rotation
    base = Pose(position + rotation @ measured["velocity"] * period_s, rotation)
    return Posture(base, measured["arm"], measured["fingers"]), *past[: _KEPT_STEPS - 1]


def _rotation_by(vector: NDArray) -> NDArray:
    angle = float(np.linalg.norm(vector))
    return rotation_about(vector / max(angle, 1e-12), angle)


@dataclass(frozen=True)
class Displacement:
    """How far the base has moved since the gripper was told to close, as training computes it."""

    closing_altitude: float
    travel: NDArray = field(default_factory=lambda: np.zeros(3))
    rise: float = 0.0

    def after(self, measured: dict[str, NDArray], close: bool, period_s: float) -> "Displacement":
        rise = float(measured["altitude"][0]) - self.closing_altitude
        if not close:
            return Displacement(self.closing_altitude + ALTITUDE_SMOOTHING * rise)
        gravity, turning = measured["gravity"], np.cross(measured["body_rate"], self.travel)
        travel = self.travel + period_s * (measured["velocity"] - turning)
        return replace(self, travel=travel - gravity * (gravity @ travel), rise=rise)

    def as_vector(self) -> NDArray:
        return np.array([*self.travel[:2], self.rise])
