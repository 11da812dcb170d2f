"""Run an exported student, which turns depth images, masks and the robot's state into a command.

This file needs only NumPy and onnxruntime, and `aerograsp export` copies it beside the policy.
Vectors are in the body frame (forward, left, up), and all units are SI.
Input that the policy was not trained for raises ValueError and gives no command.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # otherwise onnxruntime sends telemetry once imported
import onnxruntime

MANIFEST_FORMAT = ("aerograsp.export", 2)
_MAX_DEPTH_M = 6.0
_DEFAULT_TABLE_M = 0.75
_COMPUTED_INPUTS = ("tool", "previous_action", "velocity_quality", "points", "valid", "memory")

# The envelope is the range of inputs that the policy was trained for. A measurement may lie this far outside
# it before it is refused.
_JOINT_TOLERANCE_RAD, _FINGER_TOLERANCE_M, _GRAVITY_TOLERANCE = 0.15, 0.01, 0.1
_FIELD_TOLERANCE_DEG, _CENTRE_TOLERANCE = 8.0, 0.05
# Noise in gravity and a camera's mounting error tilt the view, so this tolerance grows with the distance.
_SUPPORT_TOLERANCE_M, _SUPPORT_TOLERANCE_PER_M = 0.05, 0.06
# Latency adds to that once the aircraft moves.
_MOVING_TOLERANCE_M = 0.1

# A mask with fewer points may hold only what lies behind the target.
_MIN_POINTS_FOR_HEIGHT = 24
_TARGET_DEPTH_M = 0.1
_REST_SPEED = 0.05  # in m/s and in rad/s


class TargetLost(ValueError):
    """The policy has been blind for too long. Hand over to the autopilot; `reset` starts a new attempt."""


@dataclass(frozen=True)
class State:
    velocity: ArrayLike
    body_rate: ArrayLike
    gravity: ArrayLike
    """The direction of gravity as a unit vector. It is (0, 0, -1) when level."""
    altitude: float
    """The height of the base's origin above the floor that the table stands on."""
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
    mask: NDArray
    """The mask is nonzero where the object is."""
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


@dataclass(frozen=True)
class _Cloud:
    points: NDArray
    depths: NDArray
    age_s: float
    image: NDArray | None = None
    """The depth image that the points came from. It is kept to detect a repeated frame."""


def training_envelope(manifest: dict[str, Any], env_config: dict[str, Any]) -> dict[str, Any]:
    """Work out a manifest's `envelope` from the env config that the policy file records."""
    conditions = [condition for condition, _ in env_config.get("conditions", [])] or [{}]
    tables = [
        height for condition in conditions for height in condition.get("table_height_m", [_DEFAULT_TABLE_M])
    ]
    blackout_s = max(condition.get("blackout_s", 0) for condition in conditions)
    used = env_config.get("cameras", manifest["cameras"]) or []
    return {
        "support_height_m": [min(tables), max(tables)],
        "altitude_m": [max(round(min(tables) - 0.25, 6), 0), round(max(tables) + 1, 6)],
        "tilt_deg": 45.0,  # a training episode ends there
        "speed_m_s": 3.0,
        "body_rate_rad_s": 3 * max(manifest["action"]["body_rate_rad_s"]),
        "goal_distance_m": 5.0,
        "joint_limits_rad": manifest["action"]["joint_limits_rad"],
        "finger_travel_m": manifest["interface"]["finger_opening_m"][0] / 2,
        "cameras": {
            name: {
                "field_deg": _field_deg(camera["pixels"], camera["intrinsics"]).round(2).tolist(),
                "depth_m": [camera["blind_m"], _MAX_DEPTH_M],
            }
            for name, camera in manifest["cameras"].items()
            if name in used
        },
        # Latency and lost frames lengthen a blackout, and any policy must tolerate one of 0.3 s.
        "blind_spell_s": min(max(blackout_s + 0.2, 0.4), 0.5),
    }


class Runtime:
    """Call `step` once every `period_s`, and `reset` before each attempt."""

    def __init__(self, folder: str | Path, seed: int = 0) -> None:
        self.manifest = manifest = _read_manifest(Path(folder))
        if manifest["policy"] != "student":
            raise ValueError(f"{folder} holds a teacher, which needs values that only a simulator has")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(
            Path(folder, "policy.onnx").read_bytes(), options, ["CPUExecutionProvider"]
        )
        self.period_s: float = 1 / manifest["rate_hz"]
        self._envelope = manifest["envelope"]
        self._inputs = {spec["name"]: spec for spec in manifest["inputs"]}
        sizes = {"arm": 0}  # A robot with no joint has no such input.
        for spec in manifest["inputs"]:
            sizes |= {part["name"]: part.get("size", spec["shape"][1]) for part in spec.get("parts", [spec])}
        computed = (*_COMPUTED_INPUTS, *(f"{camera}_quality" for camera in manifest["cameras"]))
        self._state_sizes = {name: size for name, size in sizes.items() if name not in computed}
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        self._hidden_state = np.zeros(self._inputs["memory"]["shape"], np.float32)
        self._previous_action = np.array(self.manifest["action"]["hover"])
        self._joint_targets: NDArray | None = None
        self._closed = self._has_closed = self._support_seen = False
        self._clouds = dict.fromkeys(self.manifest["cameras"], _Cloud(np.zeros((0, 3)), np.zeros(0), 0))
        self._unseen_s, self._lost = 0.0, ""

    def step(self, state: State, frames: Mapping[str, Frame | None]) -> Command:
        """Compute one command. A camera with no new frame keeps its last.

        Bad input raises ValueError and changes nothing. After TargetLost, every step raises it until `reset`.
        """
        if self._lost:
            raise TargetLost(self._lost)
        measured = self._checked_state(state)
        fresh = {
            name: self._cloud(name, frame, measured["arm"])
            for name, frame in frames.items()
            if frame is not None and not self._is_stale(name, frame, measured)
        }
        # Once the gripper has closed, the target may have left its support.
        support_seen = self._support_seen
        if not self._has_closed:
            support_seen |= self._check_support(fresh, measured)
        aged = {name: replace(last, age_s=last.age_s + self.period_s) for name, last in self._clouds.items()}
        clouds = aged | fresh
        unseen_s = self._check_visibility(clouds)

        tool = self._pose(self.manifest["tool"], measured["arm"])[0]
        values = (
            measured | self._camera_values(clouds) | {"tool": tool, "previous_action": self._previous_action}
        )
        inputs = {
            name: np.concatenate([values[part["name"]] for part in spec.get("parts", [spec])])
            for name, spec in self._inputs.items()
            if name != "memory"
        }
        batch = {name: values.astype(self._inputs[name]["type"])[None] for name, values in inputs.items()}
        (action,), hidden_state = self._session.run(None, batch | {"memory": self._hidden_state})
        if not (np.isfinite(action).all() and np.isfinite(hidden_state).all()):
            raise ValueError("the policy's output is not finite")
        self._hidden_state, self._previous_action, self._clouds = hidden_state, action, clouds
        self._unseen_s, self._support_seen = unseen_s, support_seen
        return self._command(action, measured["arm"])

    def _command(self, action: NDArray, arm: NDArray) -> Command:
        scales = self.manifest["action"]
        targets = arm if self._joint_targets is None else self._joint_targets
        targets = targets + action[4:-1] * scales["joint_speed_rad_s"] * self.period_s
        self._joint_targets = np.clip(targets, *np.reshape(scales["joint_limits_rad"], (-1, 2)).T)
        stays = self._closed and scales["first_close_is_final"]
        self._closed = stays or bool(action[-1] < scales["gripper_closes_below"])
        self._has_closed |= self._closed
        throttle = (float(action[0]) + 1) / 2
        return Command(
            throttle,
            throttle * scales["full_thrust_n"],
            action[1:4] * scales["body_rate_rad_s"],
            self._joint_targets.copy(),
            self._closed,
        )

    def _checked_state(self, state: State) -> dict[str, NDArray]:
        """Return the state's values by name, once each is known to lie within the envelope."""
        given = {**state.extra, **vars(state)}
        values = {
            name: _finite_numbers(name, given.get(name), size) for name, size in self._state_sizes.items()
        }
        envelope, gravity = self._envelope, values["gravity"]
        length = float(np.linalg.norm(gravity))
        if abs(length - 1) > _GRAVITY_TOLERANCE:
            raise ValueError(f"gravity must be a unit vector, but {gravity} has the length {length:.3g}")
        tilt_deg = np.degrees(np.arccos(np.clip(-gravity[2] / length, -1, 1)))
        _require_within("the tilt of gravity from (0, 0, -1)", tilt_deg, 0, envelope["tilt_deg"], "degrees")
        low, high = envelope["altitude_m"]
        _require_within("altitude above the floor", values["altitude"][0], low, high, "m")
        for name, limit, unit in (
            ("velocity", "speed_m_s", "m/s"),
            ("body_rate", "body_rate_rad_s", "rad/s"),
            ("goal", "goal_distance_m", "m"),
        ):
            if name in values:
                _require_within(f"the size of {name}", np.linalg.norm(values[name]), 0, envelope[limit], unit)
        for i, (low, high) in enumerate(envelope["joint_limits_rad"]):
            _require_within(f"arm[{i}]", values["arm"][i], low, high, "rad", _JOINT_TOLERANCE_RAD)
        for i, travel in enumerate(values["fingers"]):
            _require_within(f"fingers[{i}]", travel, 0, envelope["finger_travel_m"], "m", _FINGER_TOLERANCE_M)
        return values

    def _cloud(self, name: str, frame: Frame, arm: NDArray) -> _Cloud:
        if name not in self._envelope["cameras"]:
            known = ", ".join(self._envelope["cameras"])
            raise ValueError(f"the policy was trained with no camera called {name!r}; choose from: {known}")
        trained, camera = self._envelope["cameras"][name], self.manifest["cameras"][name]
        depth = np.asarray(frame.depth)
        if depth.ndim != 2 or depth.shape != np.shape(frame.mask) or not depth.size:
            raise ValueError(f"the {name} camera needs a depth image and a mask of one size")
        fx, fy, cx, cy = _checked_intrinsics(name, frame.intrinsics, depth.shape, trained["field_deg"])
        (age_s,) = _finite_numbers("age_s", frame.age_s, 1)
        _require_within(f"the {name} frame's age_s", age_s, 0, self._envelope["blind_spell_s"], "s")

        pixels = np.flatnonzero(frame.mask)
        z = _metres(name, depth.ravel()[pixels], frame.depth_scale_m)
        blind_m, max_depth_m = trained["depth_m"]
        if (z > 0).any() and (nearest := z[z > 0].min()) > max_depth_m:
            raise ValueError(
                f"the {name} camera's nearest masked depth is {nearest:.4g} m, and the policy was trained for"
                f" {blind_m:g} to {max_depth_m:g} m; is depth_scale_m right?"
            )
        (usable,) = np.nonzero((z > blind_m) & (z <= max_depth_m))
        chosen = self._rng.choice(usable, min(len(usable), camera["slots"]), replace=False)
        (row, column), z = np.divmod(pixels[chosen], depth.shape[1]), z[chosen]
        position, rotation = self._pose(camera, arm)
        points = np.column_stack([(column - cx) / fx * z, (row - cy) / fy * z, z]) @ rotation.T + position
        return _Cloud(points, z, age_s, depth.copy() if len(z) else None)

    def _is_stale(self, name: str, frame: Frame, measured: dict[str, NDArray]) -> bool:
        """Return whether the frame repeats the last one while the robot moves, as a stalled stream's does.

        The only other camera that repeats an image is a simulated one at rest.
        """
        last = self._clouds.get(name)
        if last is None or last.image is None or not np.array_equal(frame.depth, last.image, equal_nan=True):
            return False
        return any(np.linalg.norm(measured[key]) > _REST_SPEED for key in ("velocity", "body_rate"))

    def _check_support(self, clouds: dict[str, _Cloud], measured: dict[str, NDArray]) -> bool:
        """Refuse a target whose bottom is not at a trained table height. Return whether a camera could tell.

        The gripper hides the bottom as it comes near, so only the first view can show that it is too high.
        """
        low, high = self._envelope["support_height_m"]
        up = -measured["gravity"] / np.linalg.norm(measured["gravity"])
        bottoms = []
        for cloud in clouds.values():
            if len(cloud.depths) >= _MIN_POINTS_FOR_HEIGHT:
                distance = np.quantile(cloud.depths, 0.25)
                on_target = cloud.points[np.abs(cloud.depths - distance) < _TARGET_DEPTH_M]
                if len(on_target) >= _MIN_POINTS_FOR_HEIGHT:
                    bottom = measured["altitude"][0] + np.quantile(on_target @ up, 0.05)
                    bottoms.append((bottom, _SUPPORT_TOLERANCE_M + _SUPPORT_TOLERANCE_PER_M * distance))
        if not bottoms:
            return False
        bottom, tolerance = min(bottoms)
        if self._support_seen:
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

    def _check_visibility(self, clouds: dict[str, _Cloud]) -> float:
        """Return how long ago the target was last seen, or raise TargetLost."""
        limit_s = self._envelope["blind_spell_s"]
        sightings = [cloud.age_s for cloud in clouds.values() if len(cloud.depths)]
        unseen_s = min([self._unseen_s + self.period_s, *sightings])
        gaps = {"no camera has seen the target": unseen_s}
        gaps |= {
            f"the {name} camera has given no frame": clouds[name].age_s for name in self._envelope["cameras"]
        }
        for what, seconds in gaps.items():
            if round(seconds, 6) >= limit_s:
                self._lost = f"{what} for {seconds:.2f} s, and the policy allows under {limit_s:g} s"
                raise TargetLost(self._lost)
        return unseen_s

    def _camera_values(self, clouds: dict[str, _Cloud]) -> dict[str, NDArray]:
        points, valid, quality = [], [], {"velocity_quality": np.array([1.0, 0.0])}  # it is valid and fresh
        for name, cloud in clouds.items():
            slots, count = self.manifest["cameras"][name]["slots"], len(cloud.depths)
            points += [cloud.points, np.zeros((slots - count, 3))]
            valid.append(np.arange(slots) < count)
            seen = [1, cloud.age_s, count / slots, cloud.depths.std()] if count else [0, 0, 0, 0]
            quality[f"{name}_quality"] = np.array(seen)
        return quality | {"points": np.vstack(points), "valid": np.concatenate(valid)}

    def _pose(self, part: dict[str, Any], arm: NDArray) -> tuple[NDArray, NDArray]:
        """Return a part's position and rotation by forward kinematics.

        The part's pose with all joints at 0 is turned about each joint that moves it, the outermost first.
        """
        position, rotation = np.array(part["position_m"]), np.array(part["rotation"])
        for number in part["moved_by"]:
            joint, angle = self.manifest["joints"][number], arm[number]
            x, y, z = joint["axis"]
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            turn = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
            position, rotation = turn @ (position - joint["anchor_m"]) + joint["anchor_m"], turn @ rotation
        return position, rotation


def _read_manifest(folder: Path) -> dict[str, Any]:
    manifest = json.loads((folder / "policy.json").read_bytes())
    name, version = MANIFEST_FORMAT
    if manifest.get("format") != name or manifest.get("version") not in range(1, version + 1):
        raise ValueError(f"{folder} is not an export of format version 1 to {version}")
    if manifest["version"] == 1:
        # Version 1 has no envelope. The training config is in the policy file's JSON header, after its 8-byte
        # length.
        with (folder / "policy.safetensors").open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        provenance = json.loads(header["__metadata__"]["aerograsp"])["provenance"]
        manifest["envelope"] = training_envelope(manifest, provenance.get("recipe", {}).get("world", {}))
    return manifest


def _metres(camera: str, depths: NDArray, scale_m: float | None) -> NDArray:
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
    (scale,) = _finite_numbers("depth_scale_m", 1.0 if scale_m is None else scale_m, 1)
    if not 0 < scale <= 1:
        raise ValueError(f"depth_scale_m must be above 0 and at most 1 m, not {scale:g}")
    return np.where(missing, 0, depths).astype(float) * scale


def _field_deg(pixels: ArrayLike, intrinsics: ArrayLike) -> NDArray:
    focal, centre = np.split(np.asarray(intrinsics), 2)
    return np.degrees(np.arctan2(centre + 0.5, focal) + np.arctan2(pixels - centre - 0.5, focal))


def _checked_intrinsics(
    camera: str, values: ArrayLike, shape: tuple[int, ...], field_deg: list[float]
) -> NDArray:
    intrinsics, pixels = _finite_numbers("intrinsics", values, 4), shape[::-1]
    given = f"with the intrinsics (fx, fy, cx, cy) = {tuple(intrinsics.round(1).tolist())}"
    given += f" and {pixels[0]} x {pixels[1]} pixels, the {camera} camera's"
    fields = _field_deg(pixels, intrinsics)
    for i, (side, centre) in enumerate((("horizontal", "cx"), ("vertical", "cy"))):
        low, high = field_deg[i] - _FIELD_TOLERANCE_DEG, field_deg[i] + _FIELD_TOLERANCE_DEG
        _require_within(f"{given} {side} field of view", fields[i], low, high, "degrees")
        low, high = pixels[i] * (0.5 - _CENTRE_TOLERANCE), pixels[i] * (0.5 + _CENTRE_TOLERANCE)
        _require_within(f"{given} {centre}", intrinsics[2 + i], low, high, "pixels")
    return intrinsics


def _require_within(what: str, value: Any, low: float, high: float, unit: str, tolerance: float = 0) -> None:
    if not low - tolerance <= value <= high + tolerance:
        raise ValueError(f"{what} is {value:.4g} {unit}, and the policy needs {low:.4g} to {high:.4g} {unit}")


def _finite_numbers(name: str, values: Any, size: int) -> NDArray:
    numbers = np.ravel(np.asarray(values, float))
    # A number too large for the network's 32 bits would turn infinite inside it.
    if len(numbers) != size or not (np.abs(numbers) < 1e6).all():
        raise ValueError(f"{name} must be {size} finite numbers, not {values}")
    return numbers
