"""What the runtime takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from numpy.typing import ArrayLike, NDArray


class TargetLost(ValueError):
    """The policy has been blind for too long. Hand over to the autopilot; `reset` starts a new attempt."""


@dataclass(frozen=True)
class State:
    velocity: ArrayLike
    body_rate: ArrayLike
    gravity: ArrayLike
    """The direction of gravity as a unit vector. It is (0, 0, -1) when level."""
    altitude: float
    """The height of the base's origin. If the envelope has `altitude_m`, the zero must be the floor."""
    arm: ArrayLike
    fingers: ArrayLike
    """How far each finger has closed."""
    goal: ArrayLike | None = None
    """The goal's position. Only a policy for `task=carry` needs it."""
    extra: Mapping[str, ArrayLike] = field(default_factory=dict)
    """The value of each observation term that a plugin added to the policy, by its name."""


@dataclass(frozen=True)
class Frame:
    depth: NDArray
    """The distance along the optical axis from the camera's optical centre, top row first."""
    mask: NDArray | None
    """The mask is nonzero where the object is. After `Runtime.select` it may be None."""
    intrinsics: ArrayLike
    """The values fx, fy, cx and cy in pixels. The first pixel's centre is (0, 0)."""
    age_s: float = 0.0
    depth_scale_m: float | None = None
    """The length of one unit of `depth`. Integers need it, and floats without it are metres."""


@dataclass(frozen=True)
class Command:
    throttle: float
    """The fraction of the rated thrust, from 0 to 1."""
    thrust_n: float
    body_rate: NDArray
    joint_targets: NDArray
    close: bool
    """Whether to close the gripper.

    For a policy trained with the latch, it stays true until `reset`, as it did in evaluation.
    """
