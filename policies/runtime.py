"""Flies an exported student: depth images, masks and the robot's state in, a command out.

It needs NumPy and onnxruntime alone, and `aerograsp export` copies it beside the policy.
Vectors are in the body frame (forward, left, up), and all units are SI.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its makers, from its import on
import onnxruntime

MANIFEST_FORMAT = ("aerograsp.export", 1)
_FURTHEST_M = 6.0


@dataclass(frozen=True)
class State:
    velocity: ArrayLike
    body_rate: ArrayLike
    gravity: ArrayLike
    """A unit vector: (0, 0, -1) when level."""
    altitude: float
    arm: ArrayLike
    fingers: ArrayLike
    """How far each has closed."""
    goal: ArrayLike | None = None
    """For a policy that carries."""


@dataclass(frozen=True)
class Frame:
    depth: NDArray
    """Along the optical axis, top row first: metres as floats, or millimetres as 16-bit integers."""
    mask: NDArray
    """Not zero where the object is."""
    intrinsics: ArrayLike
    """fx, fy, cx and cy in pixels. The first pixel's centre is (0, 0)."""
    age_s: float = 0.0


@dataclass(frozen=True)
class Command:
    throttle: float
    """From 0 to 1, of the rated thrust."""
    thrust_n: float
    body_rate: NDArray
    joint_targets: NDArray
    close: bool
    """For a policy that was trained with the latch, it stays true until `reset`, as in its scores."""


@dataclass(frozen=True)
class _Cloud:
    points: NDArray
    depths: NDArray
    age_s: float


class Runtime:
    """Call `step` once every `period_s`, and `reset` before each attempt."""

    def __init__(self, folder: str | Path, seed: int = 0) -> None:
        self.manifest = manifest = json.loads(Path(folder, "policy.json").read_bytes())
        if (manifest.get("format"), manifest.get("version")) != MANIFEST_FORMAT:
            raise ValueError(f"{folder} is not an export of format version {MANIFEST_FORMAT[1]}")
        if manifest["policy"] != "student":
            raise ValueError(f"{folder} holds a teacher, which needs values that only a simulator has")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(
            Path(folder, "policy.onnx").read_bytes(), options, ["CPUExecutionProvider"]
        )
        self.period_s: float = 1 / manifest["rate_hz"]
        self._inputs = {each["name"]: each for each in manifest["inputs"]}
        self._random = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        self._memory = np.zeros(self._inputs["memory"]["shape"], np.float32)
        self._previous = np.array(self.manifest["action"]["hover"])
        self._targets: NDArray | None = None
        self._closed = False
        self._clouds = dict.fromkeys(self.manifest["cameras"], _Cloud(np.zeros((0, 3)), np.zeros(0), 0))

    def step(self, state: State, frames: Mapping[str, Frame | None]) -> Command:
        """A camera with no new frame keeps its last. Bad input raises ValueError and changes nothing."""
        if unknown := set(frames) - set(self._clouds):
            raise ValueError(f"no camera is called {min(unknown)!r}; choose from: {', '.join(self._clouds)}")
        arm = _checked("arm", state.arm, 3)
        clouds = {}
        for name, last in self._clouds.items():
            frame = frames.get(name)
            clouds[name] = (
                self._cloud(name, frame, arm)
                if frame
                else _Cloud(last.points, last.depths, last.age_s + self.period_s)
            )
        inputs = {"proprioception": self._proprioception(state, arm), **self._seen(clouds)}
        if "goal" in self._inputs:
            inputs["goal"] = _checked("goal", state.goal, 3)
        batch = {name: values.astype(self._inputs[name]["type"])[None] for name, values in inputs.items()}
        (action,), memory = self._session.run(None, batch | {"memory": self._memory})
        if not (np.isfinite(action).all() and np.isfinite(memory).all()):
            raise ValueError("the policy's output is not finite")

        scales = self.manifest["action"]
        moved = (arm if self._targets is None else self._targets) + action[4:7] * scales[
            "joint_speed_rad_s"
        ] * self.period_s
        self._targets = np.clip(moved, *np.transpose(scales["joint_limits_rad"]))
        self._memory, self._previous, self._clouds = memory, action, clouds
        stays = self._closed and scales["first_close_is_final"]
        self._closed = stays or bool(action[7] < scales["gripper_closes_below"])
        throttle = (float(action[0]) + 1) / 2
        return Command(
            throttle,
            throttle * scales["full_thrust_n"],
            action[1:4] * scales["body_rate_rad_s"],
            self._targets.copy(),
            self._closed,
        )

    def _proprioception(self, state: State, arm: NDArray) -> NDArray:
        if abs(np.linalg.norm(_checked("gravity", state.gravity, 3)) - 1) > 0.5:
            raise ValueError(f"gravity must be a unit vector, not {state.gravity!r}")
        known = {"tool": self._pose(self.manifest["tool"], arm)[0], "previous_action": self._previous}
        parts = self._inputs["proprioception"]["parts"]
        values = vars(state) | known
        return np.concatenate([_checked(part["name"], values[part["name"]], part["size"]) for part in parts])

    def _cloud(self, name: str, frame: Frame, arm: NDArray) -> _Cloud:
        camera, depth = self.manifest["cameras"][name], np.asarray(frame.depth)
        fx, fy, cx, cy = _checked("intrinsics", frame.intrinsics, 4)
        if depth.ndim != 2 or depth.shape != np.shape(frame.mask) or min(fx, fy) <= 0:
            raise ValueError(
                f"the {name} camera needs a depth image and a mask of one size, and fx and fy above 0"
            )
        if depth.dtype.kind != "f" and depth.dtype.itemsize != 2:
            raise ValueError(f"depth must be metres as floats or millimetres in 16 bits, not {depth.dtype}")
        pixels = np.flatnonzero(frame.mask)
        z = depth.ravel()[pixels] * (1.0 if depth.dtype.kind == "f" else 0.001)
        (usable,) = np.nonzero((z > camera["blind_m"]) & (z <= _FURTHEST_M))  # NaN is neither
        chosen = self._random.choice(usable, min(len(usable), camera["slots"]), replace=False)
        (row, column), z = np.divmod(pixels[chosen], depth.shape[1]), z[chosen]
        position, rotation = self._pose(camera, arm)
        points = np.column_stack([(column - cx) / fx * z, (row - cy) / fy * z, z]) @ rotation.T + position
        return _Cloud(points, z, _checked("age_s", frame.age_s, 1)[0])

    def _seen(self, clouds: dict[str, _Cloud]) -> dict[str, NDArray]:
        points, valid, quality = [], [], [1.0, 0.0]  # the velocity is valid and fresh
        for name, cloud in clouds.items():
            slots, count = self.manifest["cameras"][name]["slots"], len(cloud.depths)
            points += [cloud.points, np.zeros((slots - count, 3))]
            valid.append(np.arange(slots) < count)
            quality += [1, cloud.age_s, count / slots, cloud.depths.std()] if count else [0, 0, 0, 0]
        return {"quality": np.array(quality), "points": np.vstack(points), "valid": np.concatenate(valid)}

    def _pose(self, part: dict[str, Any], arm: NDArray) -> tuple[NDArray, NDArray]:
        """Its pose with all joints at 0, turned about each joint that carries it, the outermost first."""
        position, rotation = np.array(part["position_m"]), np.array(part["rotation"])
        for number in part["moved_by"]:
            joint, angle = self.manifest["joints"][number], arm[number]
            x, y, z = joint["axis"]
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            turn = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
            position, rotation = turn @ (position - joint["anchor_m"]) + joint["anchor_m"], turn @ rotation
        return position, rotation


def _checked(name: str, values: Any, size: int) -> NDArray:
    numbers = np.ravel(np.asarray(values, float))
    # A number too large for the network's 32 bits would turn infinite inside it.
    if len(numbers) != size or not (np.abs(numbers) < 1e6).all():
        raise ValueError(f"{name} must be {size} finite numbers, not {values}")
    return numbers
