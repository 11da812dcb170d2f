"""One step of the policy: from the state and the frames to a command."""

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .checks import check_support, checked_intrinsics, checked_state, finite_numbers, metres, require_within
from .dead_reckoning import Displacement, Posture, with_next_posture
from .gripper_filter import GripperFilter
from .kinematics import Pose, pose_of
from .manifests import read_manifest
from .messages import Command, Frame, State, TargetLost
from .selection import Selection
from .tracker import Tracker
from .views import View

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # otherwise onnxruntime sends telemetry once imported
import onnxruntime

_COMPUTED_INPUTS = (
    "tool",
    "displacement",
    "previous_action",
    "velocity_quality",
    "points",
    "valid",
    "memory",
)
_REST_SPEED = 0.05  # in m/s and in rad/s
_DEAD_AFTER_S, _NEAR_GOAL_M = 0.2, 0.5


@dataclass(frozen=True)
class _Cloud:
    points: NDArray = field(default_factory=lambda: np.zeros((0, 3)))
    depths: NDArray = field(default_factory=lambda: np.zeros(0))
    age_s: float = 0.0
    image: NDArray | None = None
    """The depth image that the points came from. It is kept to detect a repeated frame."""
    pixels: NDArray = field(default_factory=lambda: np.zeros(0, int))
    """All the target's pixels in that image, of which the points are a sample."""


@dataclass(frozen=True)
class _Perception:
    """All that the runtime has learnt from its measurements so far."""

    clouds: dict[str, _Cloud]
    tracker: Tracker | None = None
    postures: tuple[Posture, ...] = ()
    displacement: Displacement | None = None
    unseen_s: float = 0.0
    support_seen: bool = False


class Runtime:
    """Call `step` once every `period_s`, and `reset` before each attempt."""

    def __init__(self, folder: str | Path, seed: int = 0) -> None:
        self.manifest = manifest = read_manifest(Path(folder))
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
        sizes = {"arm": 0, "altitude": 1}  # Not every policy has these two as inputs.
        for spec in manifest["inputs"]:
            sizes |= {part["name"]: part.get("size", spec["shape"][1]) for part in spec.get("parts", [spec])}
        computed = (*_COMPUTED_INPUTS, *(f"{camera}_quality" for camera in manifest["cameras"]))
        self._state_sizes = {name: size for name, size in sizes.items() if name not in computed}
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the last attempt and its selected target."""
        self._hidden_state = np.zeros(self._inputs["memory"]["shape"], np.float32)
        self._previous_action = np.array(self.manifest["action"]["hover"])
        self._joint_targets: NDArray | None = None
        self._closed = self._has_closed = False
        self._perception, self._lost = _Perception(dict.fromkeys(self.manifest["cameras"], _Cloud())), ""

    def select(self, camera: str, column: int, row: int) -> None:
        """Make the object at this pixel of the camera's next frame the target. Frames then need no mask."""
        self._require_camera(camera)
        if "gripper" not in self.manifest:
            raise ValueError(
                "this export does not describe the gripper, which tracking needs; export it again"
            )
        selection = Selection(camera, *finite_numbers("column and row", (column, row), 2).round().astype(int))
        tracker = Tracker(GripperFilter(self.manifest["gripper"]), selection, self._rng)
        clouds = dict.fromkeys(self._perception.clouds, _Cloud())
        self._perception = replace(self._perception, clouds=clouds, tracker=tracker, unseen_s=0.0)
        self._lost = ""

    @property
    def target(self) -> NDArray | None:
        """The middle of the selected target's visible points in the body frame, once it has been found."""
        tracker, postures = self._perception.tracker, self._perception.postures
        if tracker is None or tracker.centre is None:
            return None
        return (tracker.centre - postures[0].base.position) @ postures[0].base.rotation

    @property
    def masks(self) -> dict[str, NDArray]:
        """The target's pixels in the latest frame of each camera that sees it."""
        masks = {}
        for name, cloud in self._perception.clouds.items():
            if cloud.image is not None:
                masks[name] = np.zeros(cloud.image.shape, bool)
                masks[name].flat[cloud.pixels] = True
        return masks

    def watch(self, state: State, frames: Mapping[str, Frame | None]) -> None:
        """Follow the target for one period, as `step` does, while something else flies the aircraft."""
        self._perception = self._perceive(
            checked_state(state, self._state_sizes, self._envelope), frames, self.period_s
        )

    def step(
        self, state: State, frames: Mapping[str, Frame | None], elapsed_s: float | None = None
    ) -> Command:
        """Compute one command. A camera with no new frame keeps its last.

        `elapsed_s` is the real time since the last step, over which the joint targets move. By default it is
        one period. Bad input raises ValueError and changes nothing. After TargetLost, every step raises it
        until `reset` or `select`.
        """
        measured = checked_state(state, self._state_sizes, self._envelope)
        elapsed_s = self.period_s if elapsed_s is None else elapsed_s
        require_within("elapsed_s", elapsed_s, 0, self._envelope["blind_spell_s"], "s")
        perception = self._perceive(measured, frames, elapsed_s)
        assert perception.displacement
        values = {
            **measured,
            **self._camera_values(perception.clouds),
            "tool": self._pose(self.manifest["tool"], measured["arm"]).position,
            "displacement": perception.displacement.as_vector(),
            "previous_action": self._previous_action,
        }
        inputs = {
            name: np.concatenate([values[part["name"]] for part in spec.get("parts", [spec])])
            for name, spec in self._inputs.items()
            if name != "memory"
        }
        batch = {name: values.astype(self._inputs[name]["type"])[None] for name, values in inputs.items()}
        (action,), hidden_state = self._session.run(None, batch | {"memory": self._hidden_state})
        if not (np.isfinite(action).all() and np.isfinite(hidden_state).all()):
            raise ValueError("the policy's output is not finite")
        self._hidden_state, self._previous_action, self._perception = hidden_state, action, perception
        return self._command(action, measured["arm"], elapsed_s)

    def _command(self, action: NDArray, arm: NDArray, elapsed_s: float) -> Command:
        scales = self.manifest["action"]
        targets = arm if self._joint_targets is None else self._joint_targets
        targets = targets + action[4:-1] * scales["joint_speed_rad_s"] * elapsed_s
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

    def _perceive(
        self, measured: dict[str, NDArray], frames: Mapping[str, Frame | None], elapsed_s: float
    ) -> _Perception:
        if self._lost:
            raise TargetLost(self._lost)
        last = self._perception
        postures, tracker = with_next_posture(last.postures, measured, elapsed_s), copy(last.tracker)
        if tracker and last.postures:
            tool, before = (self._level_pose(self.manifest["tool"], each).position for each in postures[:2])
            tracker.advance(elapsed_s, tool, tool - before if self._closed else np.zeros(3))
        fresh = {
            name: self._cloud(name, frame, postures, tracker)
            for name, frame in frames.items()
            if frame is not None and not self._is_stale(name, frame, measured)
        }
        support_seen, heights_m = last.support_seen, self._envelope["support_height_m"]
        if heights_m and not self._has_closed:  # Once the gripper has closed, the target may have left it.
            seen = [(cloud.points, cloud.depths) for cloud in fresh.values()]
            support_seen |= check_support(seen, measured, heights_m, support_seen)
        clouds = {name: self._aged(name, cloud, elapsed_s) for name, cloud in last.clouds.items()} | fresh
        displacement = last.displacement or Displacement(float(measured["altitude"][0]))
        displacement = displacement.after(measured, self._closed, elapsed_s)
        unseen_s = 0.0 if self._has_delivered(measured) else self._check_visibility(clouds, elapsed_s)
        return _Perception(clouds, tracker, postures, displacement, unseen_s, support_seen)

    def _has_delivered(self, measured: dict[str, NDArray]) -> bool:
        """Return whether the gripper has let go at the goal. The object may then leave the view."""
        if "goal" not in measured or self._closed or not self._has_closed:
            return False
        from_tool = measured["goal"] - self.manifest["interface"]["tool_point_m"]
        return bool(np.linalg.norm(from_tool) < _NEAR_GOAL_M)

    def _aged(self, name: str, cloud: _Cloud, elapsed_s: float) -> _Cloud:
        """Age a cloud. If the policy can do without its camera, an old one is emptied."""
        age_s = cloud.age_s + elapsed_s
        if name in self._envelope["optional_cameras"] and age_s >= _DEAD_AFTER_S:
            return _Cloud(age_s=age_s, image=cloud.image)
        return replace(cloud, age_s=age_s)

    def _require_camera(self, name: str) -> None:
        if name not in self._envelope["cameras"]:
            known = ", ".join(self._envelope["cameras"])
            raise ValueError(f"the policy was trained with no camera called {name!r}; choose from: {known}")

    def _cloud(
        self, name: str, frame: Frame, postures: tuple[Posture, ...], tracker: Tracker | None
    ) -> _Cloud:
        self._require_camera(name)
        trained, camera = self._envelope["cameras"][name], self.manifest["cameras"][name]
        depth = np.asarray(frame.depth)
        if (
            depth.ndim != 2
            or not depth.size
            or (frame.mask is not None and depth.shape != np.shape(frame.mask))
        ):
            raise ValueError(f"the {name} camera needs a depth image and a mask of one size")
        intrinsics = checked_intrinsics(name, frame.intrinsics, depth.shape, trained["field_deg"])
        (age_s,) = finite_numbers("age_s", frame.age_s, 1)
        require_within(f"the {name} frame's age_s", age_s, 0, self._envelope["blind_spell_s"], "s")
        then = postures[min(round(age_s / self.period_s), len(postures) - 1)]

        if frame.mask is not None:
            pixels = np.flatnonzero(frame.mask)
        elif tracker is None:
            raise ValueError(f"the {name} frame needs a mask, since no target has been selected")
        else:
            if (click := tracker.selection) and click.camera == name:
                require_within("the selected row", click.row, 0, depth.shape[0] - 1, "pixels")
                require_within("the selected column", click.column, 0, depth.shape[1] - 1, "pixels")
            lens, tool = (self._level_pose(part, then) for part in (camera, self.manifest["tool"]))
            pixels = tracker.find(
                View(
                    name,
                    replace(frame, depth=depth),
                    intrinsics,
                    trained["depth_m"],
                    lens,
                    tool,
                    then.fingers,
                )
            )
        z = metres(name, depth.ravel()[pixels], frame.depth_scale_m)
        blind_m, max_depth_m = trained["depth_m"]
        if (z > 0).any() and (nearest := z[z > 0].min()) > max_depth_m:
            raise ValueError(
                f"the {name} camera's nearest masked depth is {nearest:.4g} m, and the policy was trained for"
                f" {blind_m:g} to {max_depth_m:g} m; is depth_scale_m right?"
            )
        (usable,) = np.nonzero((z > blind_m) & (z <= max_depth_m))
        chosen = self._rng.choice(usable, min(len(usable), camera["slots"]), replace=False)
        (row, column), z = np.divmod(pixels[chosen], depth.shape[1]), z[chosen]
        (position, rotation), (fx, fy, cx, cy) = self._pose(camera, then.arm), intrinsics
        points = np.column_stack([(column - cx) / fx * z, (row - cy) / fy * z, z]) @ rotation.T + position
        return _Cloud(points, z, age_s, depth.copy() if len(z) else None, pixels)

    def _is_stale(self, name: str, frame: Frame, measured: dict[str, NDArray]) -> bool:
        """Return whether the frame repeats the last one while the robot moves, as a stalled stream's does.

        The only other camera that repeats an image is a simulated one at rest.
        """
        last = self._perception.clouds.get(name)
        if last is None or last.image is None or not np.array_equal(frame.depth, last.image, equal_nan=True):
            return False
        return any(np.linalg.norm(measured[key]) > _REST_SPEED for key in ("velocity", "body_rate"))

    def _check_visibility(self, clouds: dict[str, _Cloud], elapsed_s: float) -> float:
        """Return how long ago the target was last seen, or raise TargetLost."""
        limit_s = self._envelope["blind_spell_s"]
        sightings = [cloud.age_s for cloud in clouds.values() if len(cloud.depths)]
        unseen_s = min([self._perception.unseen_s + elapsed_s, *sightings])
        gaps = {"no camera has seen the target": unseen_s}
        for name in self._envelope["cameras"]:
            if name not in self._envelope["optional_cameras"]:
                gaps[f"the {name} camera has given no frame"] = clouds[name].age_s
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

    def _pose(self, part: dict, arm: NDArray) -> Pose:
        return pose_of(part, self.manifest["joints"], arm)

    def _level_pose(self, part: dict, posture: Posture) -> Pose:
        return posture.base.then(self._pose(part, posture.arm))
