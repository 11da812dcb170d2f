"""The env's configuration. The defaults are the scored task under the nominal condition."""

from dataclasses import dataclass, field

from aerograsp.conf import setting

from .objects.primitives import Cylinder
from .plugins import Plugin
from .robot.design import Design
from .robot.model import RobotSource
from .robot.rate_controller import RateController
from .sim.conditions import Condition
from .sim.object_model import ObjectSource

POSITION_INPUTS = ("altitude", "displacement")


@dataclass
class StartMix:
    """The relative weight of each kind of start, which is a distribution of initial states."""

    normal: float = 1.0
    """The weight of the start that every score uses, about 0.7 m from the object."""
    near: float = 0.0
    """The weight of a start with the tool point within 4 cm of the grasp point."""
    bridge: float = 0.0
    """The weight of a start on the line from a near start to a normal one."""
    lifting: float = 0.0
    """The weight of a start with the object held above the table."""
    bridge_reach: float = setting(1.0, at_most=1)
    """How far along that line a bridge start may be."""
    carrying: float = 0.0
    """The weight of a start with the object held and on its way to the goal, for a task that has one."""
    wide: float = 0.0
    """The weight of a start 0.5 to 2.5 m from the object and up to 45° off heading. It has 4 s more."""
    own: dict[str, float] = setting({})
    """The weight of each kind of start that a plugin defines."""


@dataclass
class Rules:
    """The few rules that training may change. Every score uses these defaults."""

    gate_distance_m: float = setting(0.015, above=0)
    """The greatest distance from the tool point to the grasp point at which the gripper is ready to close."""
    gate_speed_m_s: float = setting(0.15, above=0)
    """The greatest speed, relative to the object, at which the gripper is ready to close."""
    reopen: bool = False
    """Whether the gripper may open again after closing on nothing, under the latch grasp model."""
    time_limit_steps: int | None = setting(None, above=0)
    """The time limit in steps. It overrides the task's own."""
    hold_steps: int = 0
    """How many steps an episode goes on after its success."""
    hold_share: float = setting(1.0, at_most=1)
    """The fraction of episodes that go on for `hold_steps`."""
    gated_contact: bool = False
    """Whether a grasp by friction counts only if the latch would have taken the object too."""
    approach_only: bool = False
    """Whether being ready to close counts as success."""
    truncate_at_success: bool = False
    """Whether success truncates the episode as a timeout does, so that finishing early loses no value."""
    extra_lift_m: float = setting(0.0, at_most=0.5)
    """How far above the task's own lift target the teacher is sent. The criterion of success stays."""
    failure_repeats: int = setting(0, at_most=20)
    """How many more times an episode is run if it fails, so that training dwells on the hard ones."""


@dataclass
class EnvConfig:
    conditions: list[tuple[Condition, float]] = field(default_factory=lambda: [(Condition(), 1.0)])
    """Each episode draws one condition, with the weight that is paired with it."""
    object: ObjectSource = field(default_factory=Cylinder)
    """Each episode draws one of this source's items, which are the objects to grasp."""
    grasp: str = "latch"
    starts: StartMix = field(default_factory=StartMix)
    rules: Rules = field(default_factory=Rules)
    reward: dict[str, float] = field(default_factory=lambda: {"hold": 1.0})
    """The weight of each reward term, by its name."""
    cameras: list[str] | None = None
    """The enabled cameras. None leaves the student's observations out, which saves their cost."""
    task: str = "lift"
    """The name of one of the tasks in envs/tasks or in a plugin."""
    yaws_deg: list[float] = field(default_factory=lambda: [0.0])
    """Episodes take these object yaws in turn.

    If the list is empty, each episode draws a yaw that leaves a graspable side within 60°.
    """
    optional_observations: list[str] = field(default_factory=list)
    """The optional observation terms to compute, such as `direction` and `lean`."""
    timestep_s: float | None = None
    """The physics time step. It overrides the grasp model's, and must divide the control period."""
    robot: RobotSource = field(default_factory=Design)
    plugins: list[Plugin] = field(default_factory=list)
    rate_controller: RateController = field(default_factory=RateController)
    position_input: str = "altitude"
    """Which of the observation terms in POSITION_INPUTS the policies get."""
    clutter: bool = False
    """Whether other objects stand near the target."""

    @property
    def uses_px4(self) -> bool:
        return self.rate_controller.law == "px4" or any(each.px4_rate_loop for each, _ in self.conditions)
