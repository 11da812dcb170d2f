"""Each episode's own physical and sensor parameters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np

from aerograsp.conf import setting
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT, TABLE_HEIGHT_M
from aerograsp.envs.utils.rng import EpisodeRng, Stream, choose

from .scene import HIGHEST_TABLE_M

BLACKOUT_PERIOD_STEPS = 100


@dataclass
class Condition:
    """The physics and sensor faults of an episode. A range is drawn uniformly once an episode."""

    thrust_to_weight: tuple[float, float] = setting((NOMINAL_THRUST_TO_WEIGHT,) * 2, above=0, is_range=True)
    """The default robot's thrust-to-weight ratio. Another robot's scales with its rotors' rating."""
    thrust_alpha: tuple[float, float] = setting((0.36, 0.36), above=0, at_most=1, is_range=True)
    """The fraction of the gap to the commanded thrust that is closed in each step."""
    rate_alpha: tuple[float, float] = setting((0.48, 0.48), above=0, at_most=1, is_range=True)
    """The fraction of the gap to the commanded body rate that the set-point closes in each step."""
    delay_steps: tuple[int, int] = setting((1, 1), at_most=50, is_range=True)
    """The delay of every action."""
    friction: tuple[float, float] = setting((0.8, 0.8), is_range=True)
    """The object's coefficient of friction."""
    thrust_noise: float = 0.0
    """The standard deviation of the thrust at each step, as a fraction of it."""
    velocity_noise_m_s: float = 0.0
    """The standard deviation of the measured velocity. Each episode also has a bias of half that spread."""
    rate_noise_rad_s: float = 0.0
    """The standard deviation of the measured body rate, with a bias likewise."""
    gravity_noise: float = 0.0
    """The standard deviation of the measured gravity vector, with a bias likewise."""
    mount_error_m: float = 0.0
    """The greatest error in a camera's position along each axis."""
    mount_error_deg: float = 0.0
    """The greatest error in a camera's direction about each axis."""
    focal_error: float = setting(0.0, at_most=1)
    """The greatest error in a camera's focal length, as a fraction of it."""
    depth_noise_m: float = 0.0
    """The constant part of the standard deviation of depth."""
    depth_noise_per_m2: float = 0.0
    """The part of that standard deviation that grows with the square of the depth."""
    points_lost: float = setting(0.0, at_most=1)
    """The fraction of points that are lost."""
    frames_lost: float = setting(0.0, at_most=1)
    """The fraction of frames that are lost."""
    latency_steps: tuple[int, int] = setting((0, 0), at_most=50, is_range=True)
    """The delay of each frame."""
    stray_points: float = setting(0.0, at_most=1)
    """The fraction of points that lie on the table or on another object."""
    mask_shift_px: float = 0.0
    """How far each frame's mask is shifted, in a random direction."""
    camera_hz: float = setting(1 / CONTROL_PERIOD_S, above=0, at_most=1 / CONTROL_PERIOD_S)
    """The cameras' frame rate."""
    blackout_s: float = setting(0.0, at_most=BLACKOUT_PERIOD_STEPS * CONTROL_PERIOD_S)
    """How long both cameras give empty frames, once in every 2 s."""
    gust_n: float = 0.0
    """The force that pushes the base for half of every second."""
    velocity_drift_m_s: float = 0.0
    """The standard deviation, after one second, of the random walk of the velocity's bias."""
    altitude_noise_m: float = 0.0
    """The standard deviation of the measured altitude."""
    table_height_m: tuple[float, float] = setting(
        (TABLE_HEIGHT_M,) * 2, above=0, at_most=HIGHEST_TABLE_M, is_range=True
    )
    """The height of the table."""
    forced_misses: float = setting(0.0, at_most=1)
    """The fraction of episodes in which the gripper is forced to close short of the object."""
    forced_slips: float = setting(0.0, at_most=1)
    """The fraction of episodes in which the object has no friction from its acquisition until it is lost."""
    # New fields go last, since a field's place chooses its random draw.
    px4_rate_loop: bool = False
    """Whether PX4's rate law flies the robot, whatever `robot.rate_controller.law` is."""
    rate_gain_factor: tuple[float, float] = setting((1.0, 1.0), above=0, at_most=10, is_range=True)
    """The factor on all the gains of PX4's rate law."""
    integral_gain_factor: tuple[float, float] = setting((1.0, 1.0), at_most=20, is_range=True)
    """A further factor on its integral gains."""
    rotor_lag_s: tuple[float, float] = setting((0.0, 0.0), at_most=1, is_range=True)
    """The time constant with which each rotor's thrust follows its command."""
    rotor_strength_error: float = setting(0.0, at_most=0.5)
    """The greatest error in each rotor's strength, as a fraction of it."""
    thrust_curve: tuple[float, float] = setting((0.0, 0.0), at_most=1, is_range=True)
    """The c in a rotor's thrust, (1 - c)u + cu², at the throttle u. No rate loop undoes it."""
    battery_sag_per_s: tuple[float, float] = setting((0.0, 0.0), at_most=0.1, is_range=True)
    """The fraction of the first thrust that is lost in each second."""
    rotor_drag_per_s: tuple[float, float] = setting((0.0, 0.0), at_most=10, is_range=True)
    """The deceleration for each m/s of speed in the plane of the rotors."""
    ground_effect: float = setting(0.0, at_most=10)
    """The k in the factor 1 / (1 - k (R / 4z)²) on a rotor of radius R at a height z over a surface."""
    joint_lag_s: tuple[float, float] = setting((0.0, 0.0), at_most=1, is_range=True)
    """The time constant with which the arm's servos follow their targets."""
    joint_play_deg: tuple[float, float] = setting((0.0, 0.0), at_most=10, is_range=True)
    """How far a joint's target moves after a reversal before the joint follows."""
    centre_of_mass_error_m: float = setting(0.0, at_most=0.05)
    """The greatest error in the centre of mass along each axis."""
    altitude_offset_m: float = setting(0.0, at_most=1000)
    """The greatest distance of the altitude's zero from the floor."""
    body_blind_m: tuple[float, float] = setting((0.0, 0.0), at_most=2, is_range=True)
    """The least depth that the body camera measures, if that is more than its own blind range."""
    outline_holes_px: int = setting(0, at_most=10)
    """How many pixels inside the object's outline have no depth, as with a stereo camera."""
    dead_body_camera: float = setting(0.0, at_most=1)
    """The fraction of episodes in which the body camera gives no points."""
    dead_wrist_camera: float = setting(0.0, at_most=1)
    """The fraction of episodes in which the wrist camera gives none. They are other episodes, if possible."""


_NAMES = [field.name for field in fields(Condition)]
_IS_INTEGER = np.array([name.endswith("_steps") for name in _NAMES])


class EpisodeParameters:
    """`parameters["thrust_alpha"]` is every world's current value of that field of Condition."""

    def __init__(self, conditions: list[tuple[Condition, float]], rng: EpisodeRng) -> None:
        self._rng = rng
        self._weights = [weight for _, weight in conditions]
        rows = [asdict(condition).values() for condition, _ in conditions]
        ranges = np.array([[np.broadcast_to(value, 2) for value in row] for row in rows], float)
        self._low = ranges[..., 0]
        self._span = ranges[..., 1] - self._low + _IS_INTEGER
        self._values = np.zeros((len(_NAMES), len(rng.step)))
        self._rows = dict(zip(_NAMES, self._values, strict=True))

    def __getitem__(self, name: str) -> Array:
        return self._rows[name]

    def always_zero(self, names: Sequence[str]) -> bool:
        columns = [_NAMES.index(name) for name in names]
        return not (self._low[:, columns].any() or self._span[:, columns].any())

    def reset(self, worlds: Array) -> None:
        draws = self._rng.uniform(worlds, Stream.CONDITION, 1 + len(_NAMES))
        chosen = choose(self._weights, draws[:, 0])
        values = self._low[chosen] + self._span[chosen] * draws[:, 1:]
        self._values[:, worlds] = np.where(_IS_INTEGER, np.floor(values), values).T
