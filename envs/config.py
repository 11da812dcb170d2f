"""What can be set about the world. The defaults are the scored task under the nominal condition."""

from dataclasses import dataclass, field
from typing import Protocol

import mujoco

from .design import Design
from .items import Item, Source
from .plugins import Plugin
from .solids import GRASP_HEIGHT_M, Part, Solid

CONTROL_PERIOD_S = 0.02
CAMERA_NAMES = ("body", "wrist")
TABLE_HEIGHT_M = 0.75
NOMINAL_THRUST_TO_WEIGHT = 2.6


@dataclass
class Condition:
    """Ranges are drawn uniformly once an episode; noise is a standard deviation per step."""

    thrust_to_weight: tuple[float, float] = (NOMINAL_THRUST_TO_WEIGHT, NOMINAL_THRUST_TO_WEIGHT)
    """Of the default robot. Another one's is in proportion to its rotors' rating."""
    thrust_alpha: tuple[float, float] = (0.36, 0.36)
    rate_alpha: tuple[float, float] = (0.48, 0.48)
    delay_steps: tuple[int, int] = (1, 1)
    friction: tuple[float, float] = (0.8, 0.8)
    thrust_noise: float = 0.0
    velocity_noise_m_s: float = 0.0
    rate_noise_rad_s: float = 0.0
    gravity_noise: float = 0.0
    mount_error_m: float = 0.0
    mount_error_deg: float = 0.0
    focal_error: float = 0.0
    depth_noise_m: float = 0.0
    depth_noise_per_m2: float = 0.0
    points_lost: float = 0.0
    frames_lost: float = 0.0
    latency_steps: tuple[int, int] = (0, 0)
    stray_points: float = 0.0
    mask_shift_px: float = 0.0
    camera_hz: float = 1 / CONTROL_PERIOD_S
    blackout_s: float = 0.0
    gust_n: float = 0.0
    velocity_drift_m_s: float = 0.0
    """The spread of a random walk after one second."""
    altitude_noise_m: float = 0.0
    table_height_m: tuple[float, float] = (TABLE_HEIGHT_M, TABLE_HEIGHT_M)
    forced_misses: float = 0.0
    """The share of episodes in which the gripper is made to shut short of the object."""
    forced_slips: float = 0.0
    """The share in which the object has no friction from its first acquisition until it is lost."""


@dataclass
class Cylinder:
    """The object, in metres and kilograms. `grasp_height` is measured up its axis from its foot."""

    radius: float = 0.02
    height: float = 0.095
    mass: float = 0.1
    grasp_height: float = GRASP_HEIGHT_M

    def size_m(self) -> list[float]:
        return [2 * self.radius, 2 * self.radius, self.height]

    def items(self) -> list[Item]:
        return Solid([Part("cylinder", 2 * self.radius, self.height)], self.mass, self.grasp_height).items()


@dataclass
class StartMix:
    """Relative odds of the kinds of start, and how far bridge starts reach towards normal ones."""

    normal: float = 1.0
    near: float = 0.0
    bridge: float = 0.0
    lifting: float = 0.0
    bridge_reach: float = 1.0
    carrying: float = 0.0
    own: dict[str, float] = field(default_factory=dict)
    """Of a plugin's kinds."""


@dataclass
class Rules:
    """The few rules that training may change. Every score uses these defaults."""

    gate_distance_m: float = 0.015
    gate_speed_m_s: float = 0.15
    reopen: bool = False
    time_limit_steps: int | None = None
    """In place of the task's."""
    hold_steps: int = 0
    """Steps that an episode runs on after `success`, in a share `hold_share` of the episodes."""
    hold_share: float = 1.0
    gated_contact: bool = False
    """Fingers that press acquire the object only if the latch would have taken it as they closed."""
    approach_only: bool = False
    """Being ready to close counts as `success`."""


class RobotSource(Protocol):
    """A dataclass whose fields decide its model."""

    def spec(self) -> mujoco.MjSpec: ...


@dataclass
class EnvConfig:
    conditions: list[tuple[Condition, float]] = field(default_factory=lambda: [(Condition(), 1.0)])
    """Each episode draws one condition, by these odds."""
    object: Source = field(default_factory=Cylinder)
    """Each episode draws one of its items."""
    grasp: str = "latch"
    starts: StartMix = field(default_factory=StartMix)
    rules: Rules = field(default_factory=Rules)
    reward: dict[str, float] = field(default_factory=lambda: {"hold": 1.0})
    """Weights by term name."""
    cameras: list[str] | None = None
    """The cameras that work. None leaves the student's observations out, which saves their cost."""
    task: str = "lift"
    """The criterion of success, from CRITERIA."""
    yaws_deg: list[float] = field(default_factory=lambda: [0.0])
    """Of the object, in turn. With none, each episode draws any that leaves a side to take within 60°."""
    direction: bool = False
    """Whether to add the `direction` observation."""
    lean: bool = False
    """Whether to add the `lean` observation."""
    timestep_s: float | None = None
    """Of the physics, in place of the grasp model's. It must divide the control period."""
    robot: RobotSource = field(default_factory=Design)
    plugins: list[Plugin] = field(default_factory=list)
