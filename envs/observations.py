"""What the policies observe. Vectors are in the body frame, in SI units."""

import numpy as np
from gymnasium import spaces

from .arrays import EVERY_WORLD, Array, Worlds, into
from .cameras import SLOTS, Camera
from .conditions import Parameters
from .config import CAMERA_NAMES, CONTROL_PERIOD_S, EnvConfig
from .criteria import CRITERIA
from .flight import GRIPPER, hover_action
from .guidance import Guidance
from .items import SURFACE_POINTS
from .objects import Objects
from .randomness import Dice, Stream
from .robot import Robot
from .starts import Starts
from .world import State

Observation = dict[str, Array]

# The vector observations, as the parts that they are made of, in order.
LAYOUT = {
    "proprioception": {
        "velocity": 3,
        "body_rate": 3,
        "gravity": 3,
        "altitude": 1,
        "arm": 3,
        "fingers": 2,
        "tool": 3,
        "previous_action": 8,
    },
    "privileged": {"integrated_error": 3, "error": 3, "height_to_go": 1},
    "quality": {"velocity_quality": 2, **{f"{name}_quality": 4 for name in CAMERA_NAMES}},
}

_IMU_NOISES = ("velocity_noise_m_s", "rate_noise_rad_s", "gravity_noise")
_BIAS_TO_NOISE = 0.5
_INTEGRAL_LEAK, _INTEGRAL_LIMIT = 0.99, 0.3


def observation_space(config: EnvConfig) -> spaces.Dict:
    shapes: dict[str, tuple[int, ...]] = {name: (sum(parts.values()),) for name, parts in LAYOUT.items()}
    shapes["surface"] = (SURFACE_POINTS, 3)
    if config.direction:
        shapes["direction"] = (1,)
    if config.lean:
        shapes["lean"] = (2,)
    if CRITERIA[config.task].carry:
        shapes["goal"] = (3,)
    boxes: dict[str, spaces.Space] = {
        name: spaces.Box(-np.inf, np.inf, shape) for name, shape in shapes.items()
    }
    if config.cameras is not None:
        boxes["points"] = spaces.Box(-np.inf, np.inf, (SLOTS * len(CAMERA_NAMES), 3))
        boxes["valid"] = spaces.Box(0, 1, (SLOTS * len(CAMERA_NAMES),), np.bool_)  # type: ignore[arg-type]
    else:
        del boxes["quality"]
    return spaces.Dict(boxes)


class Observer:
    def __init__(
        self,
        config: EnvConfig,
        robot: Robot,
        objects: Objects,
        cameras: dict[str, Camera],
        parameters: Parameters,
        dice: Dice,
    ) -> None:
        self._working, self._cameras, self._parameters, self._dice = config.cameras, cameras, parameters, dice
        count = len(dice.step)
        self._objects, self._direction, self._lean = objects, config.direction, config.lean
        self._noise, self._bias = np.zeros((2, count, 9))
        self._integral = np.zeros((count, 3))
        self._drifts = not parameters.always_zero(["velocity_drift_m_s"])
        self._true_altitude = parameters.always_zero(["altitude_noise_m"])
        self._hover = hover_action(robot.thrust_to_weight)
        self.previous_action = np.zeros((count, len(self._hover)))

    @property
    def velocity_bias(self) -> Array:
        return self._bias[:, :3]

    def reset(self, worlds: Array, starts: Starts) -> None:
        noise = np.column_stack([self._parameters[name][worlds] for name in _IMU_NOISES]).repeat(3, axis=1)
        self._noise[worlds] = noise
        self._bias[worlds] = _BIAS_TO_NOISE * noise * self._dice.normal(worlds, Stream.BIAS, 9)
        self._integral[worlds] = 0
        # The nominal hover, since the true one would give the thrust-to-weight ratio away.
        self.previous_action[worlds] = self._hover
        self.previous_action[worlds[starts.holding], GRIPPER] = -1

    def remember(self, action: Array, close: Array, guidance: Guidance) -> None:
        self.previous_action[:] = action
        # Only the command matters, and in this form teacher and student report it alike.
        self.previous_action[:, GRIPPER] = np.where(close, -1, 1)
        integral = _INTEGRAL_LEAK * self._integral + guidance.base_error * CONTROL_PERIOD_S
        self._integral = integral.clip(-_INTEGRAL_LIMIT, _INTEGRAL_LIMIT)
        if self._drifts:
            spread = self._parameters["velocity_drift_m_s"][:, None] * CONTROL_PERIOD_S**0.5
            self._bias[:, :3] += spread * self._dice.normal(EVERY_WORLD, Stream.DRIFT, 3)

    def observe(self, worlds: Worlds, state: State, guidance: Guidance) -> Observation:
        frame, base = state.base_frame[worlds], state.base[worlds]
        imu = np.hstack([into(frame, state.base_velocity[worlds]), state.body_rate[worlds], -frame[:, 2]])
        imu += self._bias[worlds] + self._noise[worlds] * self._dice.normal(worlds, Stream.IMU, 9)
        altitude = base[:, 2:]
        if not self._true_altitude:
            spread = self._parameters["altitude_noise_m"][worlds, None]
            altitude = altitude + spread * self._dice.normal(worlds, Stream.ALTITUDE, 1)
        body = [altitude, state.arm[worlds], state.fingers[worlds], into(frame, state.tool[worlds] - base)]
        errors = [self._integral[worlds], guidance.error[worlds], guidance.height_to_go[worlds, None]]
        axes_and_origin = [
            state.object_frame[worlds].transpose(0, 2, 1),
            (state.object[worlds] - base)[:, None],
        ]
        object_to_body = (np.hstack(axes_and_origin) @ frame).astype(np.float32)
        observation = {
            "proprioception": np.hstack([imu, *body, self.previous_action[worlds]], dtype=np.float32),
            "privileged": np.hstack(errors, dtype=np.float32),
            "surface": self._objects.surface(worlds) @ object_to_body,
        }
        if self._direction:
            observation["direction"] = guidance.turn[worlds, None].astype(np.float32)
        if self._lean:
            off_upright = (state.object_frame[worlds, :, 2] - [0, 0, 1]) * ~self._objects.ball[worlds, None]
            observation["lean"] = into(frame, off_upright)[:, :2].astype(np.float32)
        if guidance.leg:
            observation["goal"] = into(frame, state.goal[worlds] - base).astype(np.float32)
        if self._working is not None:
            observation |= self._look(worlds, state, self._working, len(base))
        return observation

    def _look(self, worlds: Worlds, state: State, working: list[str], count: int) -> Observation:
        dark = (np.zeros((count, SLOTS, 3)), np.zeros((count, SLOTS), bool), np.zeros((count, 4)))
        views = [
            camera.read(worlds, state) if name in working else dark for name, camera in self._cameras.items()
        ]
        points, valid, quality = zip(*views, strict=True)
        # No condition withholds or delays the velocity estimate: it is always valid and of age 0.
        velocity_quality = np.broadcast_to([1, 0], (count, 2))
        return {
            "quality": np.hstack([velocity_quality, *quality], dtype=np.float32),
            "points": np.hstack(points, dtype=np.float32),
            "valid": np.hstack(valid),
        }
