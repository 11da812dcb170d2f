"""The type of every setting. The values are in conf/, and docs/configuration.md explains them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from aerograsp.envs.config import Condition, Rules, StartMix
from aerograsp.envs.design import Design
from aerograsp.envs.solids import Solid, SolidRanges
from aerograsp.policies.imitation import ImitationWeights

TEACHER_STAGES = ("approach", "closure", "bridge", "full")
# These choose what a command does with an experiment, not which experiment it is.
NOT_IDENTITY = (
    "stage",
    "policy",
    "candidate",
    "episode",
    "condition",
    "out",
    "overwrite",
    "home",
    "storage",
    "patience_s",
    "detach",
    "port",
    "reproduce",
    "export",
    "nightly",
    "search",
    "viewer",
)


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


@dataclass
class Resources:
    """What one trial asks for. A learner with no runners samples for itself."""

    learners: int
    learner_cpus: int
    learner_gpus: int
    runners: int
    """For each learner."""

    @property
    def cpus(self) -> int:
        return self.learners * (self.learner_cpus + self.runners)


@dataclass
class PerceptionFit:
    """Fitting the point encoder on single frames, after which it is frozen."""

    enabled: bool
    frames: int
    updates: int
    batch_frames: int
    learning_rate: float
    activity_weight: float


@dataclass
class Ppo:
    worlds: int
    rollout_steps: int
    epochs: int
    minibatches: int
    gamma: float
    gae_lambda: float
    clip: float
    reward_scale: float
    value_weight: float
    entropy_weight: float
    learning_rate: float
    initial_std: list[float]
    updates_per_checkpoint: int


@dataclass
class TeacherStage:
    env_steps: int = 0
    starts: StartMix = field(default_factory=StartMix)
    conditions: dict[str, float] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    reward: dict[str, float] = field(default_factory=dict)
    kl_target: tuple[float, float] = (0.02, 0.002)
    task: str | None = None
    """In place of the run's."""


@dataclass
class TeacherSettings:
    resources: Resources
    perception: PerceptionFit
    direction: bool
    lean: bool
    checkpoints_per_validation: int
    ppo: Ppo
    reward: dict[str, float]
    curriculum: list[str]
    stages: dict[str, TeacherStage]


@dataclass
class Imitation:
    feed_estimate: bool
    start_from_teacher: bool
    memory: bool
    slow_units: int
    """Of its memory. With any, it also learns the bias of its velocity estimate."""
    look_ahead: bool
    grasps: list[str]
    """Shards take these in turn, in place of the run's."""
    worlds: int
    rollout_steps: int
    sequence_steps: int
    batch_sequences: int
    action_noise: float
    ready_within_m: float
    near_m: float
    near_weight: float
    acquired_weight: float
    loss: ImitationWeights


@dataclass
class StudentStage:
    frames: int
    conditions: dict[str, float]
    epochs: int
    learning_rate: tuple[float, float]
    error_cutoff_m: float


@dataclass
class StudentSettings:
    resources: Resources
    perception: PerceptionFit
    imitation: Imitation
    rules: Rules
    bc: StudentStage
    dagger: StudentStage
    dagger_teacher_shares: list[float]
    consolidation: StudentStage
    consolidation_teacher_share: float


@dataclass
class Validation:
    seed: int
    episodes: int


@dataclass
class ProceduralSets:
    """Scores use the first set, and training and validation the second."""

    count: int
    seed: int
    training_count: int
    training_seed: int


@dataclass
class ObjectSettings:
    shape: str
    """`cylinder`, `random`, `procedural`, or a name under `shapes`."""
    mass: float | None
    """None leaves the shape its own."""
    yaws_deg: list[float]
    radius: float
    height: float
    grasp_height: float
    """These three are the cylinder's."""
    random: SolidRanges
    procedural: ProceduralSets
    mesh: str | None
    """A file, in place of the shape."""
    units: str
    up: str | None
    grasp_point: list[float]
    """These three are the mesh's."""


@dataclass
class PaperProtocol:
    worlds: int
    steps: int


@dataclass
class Reproduction:
    studies: list[str]
    seeds: int
    """`seeds` is topped up to this many."""
    scans: str | None
    """The folder with the meshes of that study."""


@dataclass
class Nightly:
    train: bool
    condition: str
    seed: int
    episodes: int
    margin_pct: float


@dataclass
class RobotSettings(Design):
    mjcf: str | None = None
    """A file, in place of all the rest."""


@dataclass
class Dimension:
    """One key, and one of Tune's ways to draw it."""

    key: str
    uniform: list[float] = field(default_factory=list)
    loguniform: list[float] = field(default_factory=list)
    randint: list[int] = field(default_factory=list)
    choice: list[Any] = field(default_factory=list)
    grid: list[Any] = field(default_factory=list)


@dataclass
class Search:
    space: list[Dimension]
    samples: int
    seed: int
    policy: str
    metric: str
    grace_stages: int
    reduction_factor: float


@dataclass
class Settings:
    profile: str
    seeds: list[int]
    stage: str | None
    """None is the last of the curriculum."""
    policy: str
    candidate: str | None
    eval_seeds: list[int]
    episodes: int
    episode: int
    task: str
    condition: str
    grasp: str
    protocol: str
    paper_protocol: PaperProtocol
    cameras: list[str]
    object: ObjectSettings
    robot: RobotSettings
    plugins: list[str]
    viewer: bool
    search: Search
    out: str | None
    overwrite: bool
    home: str
    storage: str | None
    patience_s: float
    detach: bool
    port: int
    export: str | None
    reproduce: Reproduction
    nightly: Nightly
    validation: Validation
    conditions: dict[str, Condition]
    shapes: dict[str, Solid]
    teacher: TeacherSettings
    student: StudentSettings
