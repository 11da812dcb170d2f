"""Checks that the measurements lie within the envelope. Each ValueError gives the value and its range."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .manifests import field_deg
from .messages import State

# A measurement may lie this far outside the envelope before it is refused.
_JOINT_TOLERANCE_RAD, _FINGER_TOLERANCE_M, _GRAVITY_TOLERANCE = 0.15, 0.01, 0.1
_FIELD_TOLERANCE_DEG, _CENTRE_TOLERANCE = 8.0, 0.05
# Noise in gravity and a camera's mounting error tilt the view, so this tolerance grows with the distance.
_SUPPORT_TOLERANCE_M, _SUPPORT_TOLERANCE_PER_M = 0.05, 0.06
# Latency adds to that once the aircraft moves.
_MOVING_TOLERANCE_M = 0.1

# A mask with fewer points may hold only what lies behind the target.
_MIN_POINTS_FOR_HEIGHT = 24
_TARGET_DEPTH_M = 0.1


def checked_state(state: State, sizes: dict[str, int], envelope: dict[str, Any]) -> dict[str, NDArray]:
    """Return the state's values by name."""
    given = {**state.extra, **vars(state)}
    values = {name: finite_numbers(name, given.get(name), size) for name, size in sizes.items()}
    gravity = values["gravity"]
    length = float(np.linalg.norm(gravity))
    if abs(length - 1) > _GRAVITY_TOLERANCE:
        raise ValueError(f"gravity must be a unit vector, but {gravity} has the length {length:.3g}")
    tilt_deg = np.degrees(np.arccos(np.clip(-gravity[2] / length, -1, 1)))
    require_within("the tilt of gravity from (0, 0, -1)", tilt_deg, 0, envelope["tilt_deg"], "degrees")
    if envelope["altitude_m"]:
        low, high = envelope["altitude_m"]
        require_within("altitude above the floor", values["altitude"][0], low, high, "m")
    for name, limit, unit in (
        ("velocity", "speed_m_s", "m/s"),
        ("body_rate", "body_rate_rad_s", "rad/s"),
        ("goal", "goal_distance_m", "m"),
    ):
        if name in values:
            require_within(f"the size of {name}", np.linalg.norm(values[name]), 0, envelope[limit], unit)
    for i, (low, high) in enumerate(envelope["joint_limits_rad"]):
        require_within(f"arm[{i}]", values["arm"][i], low, high, "rad", _JOINT_TOLERANCE_RAD)
    for i, travel in enumerate(values["fingers"]):
        require_within(f"fingers[{i}]", travel, 0, envelope["finger_travel_m"], "m", _FINGER_TOLERANCE_M)
    return values


def check_support(
    clouds: list[tuple[NDArray, NDArray]],
    measured: dict[str, NDArray],
    heights_m: list[float],
    seen_before: bool,
) -> bool:
    """Refuse a target whose bottom is not at a trained table height. Return whether a camera could tell.

    A cloud is its points and their depths. The gripper hides the bottom as it comes near, so only the first
    view can show that it is too high.
    """
    low, high = heights_m
    up = -measured["gravity"] / np.linalg.norm(measured["gravity"])
    bottoms = []
    for points, depths in clouds:
        if len(depths) >= _MIN_POINTS_FOR_HEIGHT:
            distance = np.quantile(depths, 0.25)
            on_target = points[np.abs(depths - distance) < _TARGET_DEPTH_M]
            if len(on_target) >= _MIN_POINTS_FOR_HEIGHT:
                bottom = measured["altitude"][0] + np.quantile(on_target @ up, 0.05)
                bottoms.append((bottom, _SUPPORT_TOLERANCE_M + _SUPPORT_TOLERANCE_PER_M * distance))
    if not bottoms:
        return False
    bottom, tolerance = min(bottoms)
    if seen_before:
        plausible = bottom >= low - tolerance - _MOVING_TOLERANCE_M
    else:
        plausible = low - tolerance <= bottom <= high + tolerance
    if not plausible:
        raise ValueError(
            f"by the altitude and the depth, the target's support is {bottom:.2f} m above the altitude's"
            f" zero, and the policy was trained for {low:g} to {high:g} m; measure altitude from the"
            " floor"
        )
    return True


def metres(camera: str, depths: NDArray, scale_m: float | None) -> NDArray:
    """Convert depths to metres. A pixel in which the camera measured nothing gets 0."""
    if depths.dtype.kind not in "fiu" or depths.dtype.itemsize < 2:
        raise ValueError(f"the {camera} camera's depth must have 16 bits or more, not {depths.dtype}")
    if depths.dtype.kind == "f":
        missing = ~np.isfinite(depths)
    elif scale_m is None:
        raise ValueError(
            f"the {camera} camera's depth is {depths.dtype}, so it needs Frame(depth_scale_m=...): the"
            " device's own scale, such as 0.001 on a D435 and 0.0001 on a D405"
        )
    else:
        missing = depths == np.iinfo(depths.dtype).max
    (scale,) = finite_numbers("depth_scale_m", 1.0 if scale_m is None else scale_m, 1)
    if not 0 < scale <= 1:
        raise ValueError(f"depth_scale_m must be above 0 and at most 1 m, not {scale:g}")
    return np.where(missing, 0, depths).astype(np.float32) * np.float32(scale)


def checked_intrinsics(
    camera: str, values: ArrayLike, shape: tuple[int, ...], trained_deg: list[float]
) -> NDArray:
    intrinsics, pixels = finite_numbers("intrinsics", values, 4), shape[::-1]
    given = f"with the intrinsics (fx, fy, cx, cy) = {tuple(intrinsics.round(1).tolist())}"
    given += f" and {pixels[0]} x {pixels[1]} pixels, the {camera} camera's"
    fields = field_deg(pixels, intrinsics)
    for i, (side, centre) in enumerate((("horizontal", "cx"), ("vertical", "cy"))):
        low, high = trained_deg[i] - _FIELD_TOLERANCE_DEG, trained_deg[i] + _FIELD_TOLERANCE_DEG
        require_within(f"{given} {side} field of view", fields[i], low, high, "degrees")
        low, high = pixels[i] * (0.5 - _CENTRE_TOLERANCE), pixels[i] * (0.5 + _CENTRE_TOLERANCE)
        require_within(f"{given} {centre}", intrinsics[2 + i], low, high, "pixels")
    return intrinsics


def require_within(what: str, value: Any, low: float, high: float, unit: str, tolerance: float = 0) -> None:
    if not low - tolerance <= value <= high + tolerance:
        raise ValueError(f"{what} is {value:.4g} {unit}, and the policy needs {low:.4g} to {high:.4g} {unit}")


def finite_numbers(name: str, values: Any, size: int) -> NDArray:
    numbers = np.ravel(np.asarray(values, float))
    # A number too large for the network's 32 bits would turn infinite inside it.
    if len(numbers) != size or not (np.abs(numbers) < 1e6).all():
        raise ValueError(f"{name} must be {size} finite numbers, not {values}")
    return numbers
