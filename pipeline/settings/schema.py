"""Every setting, with its type, default, bounds, help and the commands that read it.

The training recipes, the conditions and the named shapes have their values in conf/. Validation and
docs/settings.md both follow these declarations.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol

from aerograsp.conf import declaration_of, setting
from aerograsp.envs.config import Rules, StartMix
from aerograsp.envs.objects.primitives import Cylinder, Solid, SolidRanges
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.parts import Parts
from aerograsp.envs.robot.rate_controller import RateController
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.utils.constants import CAMERA_NAMES
from aerograsp.policies.config import ImitationWeights, Widths

TEACHER_STAGES = ("approach", "closure", "bridge", "full")

# These are groups of commands. `check` validates everything that training would read.
_TABLES = ("pipeline", "reproduce", "check")
_STUDENT = (*_TABLES, "student", "search", "nightly")
_TRAINING = (*_STUDENT, "teacher")
_RUNNING_STAGES = tuple(command for command in _TRAINING if command != "check")
_RUNNING_POLICY = ("evaluate", "play", "promote")
_SIMULATING = (*_TRAINING, *_RUNNING_POLICY)
_WRITING = (*_SIMULATING, "export", "report", "bench")
COMMANDS = (*_WRITING, "ui", "runs", "clean")
_SWEEPS = ("pipeline", "teacher", "student")


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _option(default: Any, commands: tuple[str, ...], **properties: Any) -> Any:
    """Declare a setting that is no part of the experiment's name, such as where its results go."""
    return setting(default, commands=commands, names_experiment=False, **properties)


@dataclass
class Resources:
    """The resources that one trial requests."""

    learners: int = setting()
    """The processes that share a trial's worlds and minibatches. With 0, the number follows the cores."""
    learner_cpus: int = setting(above=0)
    """Each learner's threads, for PyTorch and the physics. An extra learner helps more than a thread."""
    learner_gpus: int = setting(at_most=1)
    """The GPUs of each learner, 0 or 1. Training on a GPU is untested."""
    runners: int = setting()
    """The remote env runners of each learner, with a core each. With 0, a learner samples for itself."""

    @property
    def cpus(self) -> int:
        return self.learners * (self.learner_cpus + self.runners)


class ResourceRequest(NamedTuple):
    """A kind of trial's resource settings, and the worlds that its processes will share."""

    resources: Resources
    worlds: int


@dataclass
class PerceptionFit:
    enabled: bool = setting()
    """Whether to fit the point encoder on single frames and then freeze it. If not, it trains throughout."""
    frames: int = setting(above=0)
    """The number of frames to fit the point encoder on."""
    updates: int = setting(above=0)
    """The number of gradient steps."""
    batch_frames: int = setting(above=0)
    """The number of frames in a gradient step."""
    learning_rate: float = setting(above=0)
    """The peak of the one-cycle learning rate schedule."""
    activity_weight: float = setting()
    """The weight of the penalty on hidden units' activity. A higher one leaves fewer units to compute."""


@dataclass
class Ppo:
    worlds: int = setting(above=0, at_most=16384)
    """The number of parallel worlds, over all learners."""
    rollout_steps: int = setting(above=0)
    """The number of steps that each world contributes to an update."""
    epochs: int = setting(above=0)
    """The number of passes over each update's samples."""
    minibatches: int = setting(above=0)
    """The number of gradient steps in an epoch."""
    gamma: float = setting(at_most=1)
    """The discount factor."""
    gae_lambda: float = setting(at_most=1)
    """The lambda of generalised advantage estimation."""
    clip: float = setting(above=0)
    """How far the probability ratio may move before it is clipped."""
    reward_scale: float = setting(above=0)
    """The factor on all rewards."""
    value_weight: float = setting()
    """The weight of the value loss."""
    entropy_weight: float = setting()
    """The weight of the entropy bonus."""
    learning_rate: float = setting(above=0)
    """The initial learning rate. It then adapts to each stage's `kl_target`."""
    muon_factor: float = setting()
    """Muon's learning rate for the hidden layers, as a multiple of Adam's. With 0, Adam trains them."""
    initial_std: list[float] = setting(above=0)
    """The initial standard deviation of each action. On another arm, every joint takes the first one's."""
    updates_per_checkpoint: int = setting(above=0)
    """The number of updates in an iteration, which ends with a checkpoint."""


@dataclass
class TeacherStage:
    env_steps: int = setting(0, above=0)
    """The length of the stage in env steps."""
    starts: StartMix = setting(StartMix())
    conditions: dict[str, float] = setting({})
    """The relative weight of each condition."""
    rules: Rules = setting(Rules(truncate_at_success=True))
    reward: dict[str, float] = setting({}, at_least=None)
    """The reward weights that differ from `teacher.reward` in this stage."""
    kl_target: tuple[float, float] = setting((0.02, 0.002), above=0)
    """The first and last target of the KL divergence that steers the learning rate."""
    task: str | None = None
    """The task to train for, in place of `task`."""


@dataclass
class TeacherSettings:
    resources: Resources = setting()
    perception: PerceptionFit = setting()
    direction: bool = setting()
    """Whether the teacher observes the yaw still to turn, which boxes need. Its student estimates it."""
    lean: bool = setting()
    """Whether the teacher observes how the object leans. Its student estimates it."""
    checkpoints_per_validation: int = setting(above=0)
    """The number of checkpoints between the validation scores that a stage logs while it trains."""
    ppo: Ppo = setting()
    reward: dict[str, float] = setting(at_least=None)
    """The weight of each reward term, from envs/terms.py, the task or a plugin."""
    curriculum: list[str] = setting()
    """The names of the stages, in order."""
    stages: dict[str, TeacherStage] = setting()


@dataclass
class Imitation:
    feed_estimate: bool = setting()
    """Whether the student reads its own estimate of the teacher's errors. It needs `perception.enabled`."""
    start_from_teacher: bool = setting()
    """Whether the student starts from the teacher's weights."""
    memory: bool = setting()
    """Whether the student's GRU keeps its hidden state from step to step."""
    slow_units: int = setting()
    """How many of the GRU's units start as running means over 0.25 to 1.5 s."""
    look_ahead: bool = setting()
    """Whether a closure label depends on the next three steps, and not on the present one."""
    teacher_closures: bool = setting()
    """Whether a closure label is also positive wherever the teacher would close."""
    grasps: list[str] = setting()
    """The grasp models that a stage's shards (files of rollouts) use in turn, in place of `grasp`."""
    worlds: int = setting(above=0, at_most=16384)
    """The number of worlds in a shard."""
    rollout_steps: int = setting(above=0)
    """The number of steps in a shard."""
    sequence_steps: int = setting(above=0)
    """The length of the sequences that the GRU is trained on."""
    batch_sequences: int = setting(above=0)
    """The number of sequences in a gradient step."""
    muon_factor: float = setting()
    """Muon's learning rate for the hidden layers, as a multiple of Adam's. With 0, Adam trains them."""
    action_noise: float = setting()
    """The standard deviation of the noise on the executed actions. The labels have no noise."""
    ready_within_m: float = setting(above=0)
    """The distance from the grasp point within which a closure label may be positive."""
    near_m: float = setting()
    """The distance from the current waypoint within which a sample has `near_weight`."""
    near_weight: float = setting()
    """The weight of a sample near the object."""
    acquired_weight: float = setting()
    """The weight of a sample after acquisition."""
    loss: ImitationWeights = setting()


@dataclass
class StudentStage:
    frames: int = setting(above=0)
    """The number of new frames, rounded up to whole shards."""
    conditions: dict[str, float] = setting()
    """The relative weight of each condition."""
    epochs: int = setting(above=0)
    """The number of passes over all the frames collected so far."""
    learning_rate: tuple[float, float] = setting(above=0)
    """The first and last learning rate, joined by a cosine."""
    error_cutoff_m: float = setting()
    """The distance within which the auxiliary outputs are supervised."""


@dataclass
class StudentSettings:
    resources: Resources = setting()
    perception: PerceptionFit = setting()
    imitation: Imitation = setting()
    starts: StartMix = setting()
    rules: Rules = setting()
    bc: StudentStage = setting()
    dagger: StudentStage = setting()
    dagger_teacher_shares: list[float] = setting(at_most=1)
    """The probability that the teacher's action is executed at a step, with one entry per DAgger round."""
    consolidation: StudentStage = setting()
    consolidation_teacher_share: float = setting(at_most=1)
    """The probability that the teacher's action is executed at a step of the last stage."""


@dataclass
class Bench:
    rows: list[str] = setting([])
    """The rows to time. By default they are all but `pipeline` and `train_generalist`."""
    against: str = setting("779606e", is_text=True)
    """The commit whose whole commands are timed as the peer. The default is release 0.7.0."""


@dataclass
class Validation:
    seed: int = 1
    """The seed of the validation that ends each stage. It should differ from all of `eval_seeds`."""
    episodes: int = setting(64, above=0, at_most=1_000_000)
    """The number of validation episodes. A change validates finished stages again, and trains nothing."""


@dataclass
class ProceduralSets:
    count: int = setting(200, above=0, at_most=2000, commands=(*_TABLES, *_RUNNING_POLICY, "nightly"))
    """The number of procedural objects that evaluation uses."""
    seed: int = setting(1893, commands=(*_TABLES, *_RUNNING_POLICY, "nightly"))
    """The seed of the evaluation objects."""
    training_count: int = setting(500, above=0, at_most=2000, commands=_TRAINING)
    """The number of procedural objects that training and validation use."""
    training_seed: int = 0
    """The seed of the training objects. It must differ from `seed`."""


@dataclass
class MeshEntry:
    """One entry of `object.meshes`. A value that it leaves out is that of `object`."""

    file: str
    mass: float | None = setting(None, above=0)
    units: str | None = None
    up: str | None = None
    grasp_point: list[float] = setting([], at_least=None)


@dataclass
class ObjectSettings:
    shape: str = setting("cylinder", is_text=True)
    """The object's shape: `cylinder`, `random`, `procedural`, or a name under `shapes`."""
    mass: float | None = setting(None, above=0)
    """The mass in kilograms. By default it is the shape's own, and 0.1 for the cylinder or a mesh."""
    yaws_deg: list[float] = setting([], at_least=None)
    """The yaws that episodes take in turn. With none the yaw is 0, or drawn for a mesh or `procedural`."""
    radius: float = setting(Cylinder.radius, above=0)
    """The cylinder's radius in metres."""
    height: float = setting(Cylinder.height, above=0, at_most=1)
    """The cylinder's height in metres."""
    grasp_height: float = Cylinder.grasp_height
    """The height of the cylinder's grasp point in metres."""
    random: SolidRanges = setting(SolidRanges(200, 0, (0.024, 0.072), (0.08, 0.2), (0.04, 0.25)))
    procedural: ProceduralSets = setting(ProceduralSets())
    mesh: str | None = setting(None, is_path=True)
    """An OBJ, STL, PLY or GLB file, in place of the shape."""
    meshes: Any = None
    """A folder of meshes, or a list of folders, files and entries such as `{file: a.obj, mass: 0.2}`."""
    mesh_share: float = setting(0.85, above=0, at_most=1, commands=_TRAINING)
    """The share of training episodes with one of `meshes`, if `shape` is `procedural` or `random` too."""
    units: str = "m"
    """The mesh's unit: `m`, `cm`, `mm` or `in`."""
    up: str | None = None
    """The mesh's axis that points up, such as `y` or `-z`."""
    grasp_point: list[float] = setting([], at_least=None)
    """The mesh's grasp point, in the file's coordinates. By default it is found from the shape."""


@dataclass
class PaperProtocol:
    worlds: int = setting(64, above=0, at_most=16384)
    """The number of worlds with `protocol=paper`."""
    steps: int = 2000
    """The number of steps that each world runs for with `protocol=paper`."""


@dataclass
class Reproduction:
    studies: list[str] = setting([])
    """The studies to run, as `study`, `study/variant` or `study/variant/seed`. By default all are run."""
    seeds: int = setting(5, at_least=1, at_most=5)
    """The number of training seeds. If `seeds` lists fewer, more are added."""
    scans: str | None = setting(None, is_path=True)
    """The folder with the meshes of the study `scans`."""
    controller: str | None = setting(None, is_path=True)
    """The file that the study `controller` scores, such as `examples/scripted_controller.py`."""
    other_policy: str | None = setting(None, is_path=True)
    """The file of a student that the study `other_policy` scores with each effect of `field`."""


@dataclass
class Nightly:
    train: bool = setting(True, commands=("nightly", "check"))
    """Whether to train a policy afresh and compare it with the champion."""
    condition: str = "dr_camera"
    """The condition of the comparison."""
    seed: int = 11
    """The seed of the comparison. It should differ from `eval_seeds`, since it selects the champion."""
    episodes: int = setting(3000, above=0, at_most=1_000_000)
    """The number of episodes in the comparison."""
    margin_pct: float = setting(0.75, at_most=100, commands=("nightly", "check"))
    """The change in percentage points beyond which a result counts as a regression."""


@dataclass
class RobotSettings(Design):
    mjcf: str | None = setting(None, is_path=True)
    """An MJCF file of the robot. Its parts have our names, or else `robot.parts` names them."""
    urdf: str | None = setting(None, is_path=True)
    """A URDF file of the robot, whose parts `robot.parts` names."""
    parts: Parts = setting(Parts())
    rate_controller: RateController = setting(RateController())


@dataclass
class Dimension:
    """One key of a search space, with the Tune distribution that it is sampled from."""

    key: str = setting()
    uniform: list[float] = setting([], at_least=None)
    loguniform: list[float] = setting([], at_least=None)
    randint: list[int] = setting([], at_least=None)
    choice: list[Any] = setting([], at_least=None)
    grid: list[Any] = setting([], at_least=None)


@dataclass
class Search:
    space: list[Dimension] = setting([])
    """Each entry has a `key` and one of `uniform`, `loguniform`, `randint`, `choice` and `grid`."""
    samples: int = setting(8, above=0)
    """The number of samples, as in Tune's `num_samples`. Each covers the whole grid."""
    seed: int = 0
    """The seed of the search's samples."""
    policy: str = "teacher"
    """Whether to search for a `teacher` or a `student`."""
    metric: str = "validation/success"
    """What to maximise: `validation/success` or `train/success`."""
    grace_stages: int = setting(2, above=0)
    """The number of stages that every trial runs before it may be stopped."""
    reduction_factor: float = 2.0
    """At each rung, one trial in this many goes on."""


@dataclass(kw_only=True)
class Settings:
    profile: str = setting("fast", commands=COMMANDS)
    """The profile of defaults: `fast`, `paper` or `smoke`."""
    seeds: list[int] = setting([0], commands=_TRAINING)
    """The training seeds, which run side by side as a Tune sweep."""
    name: str | None = _option(None, (*_SWEEPS, "search", "reproduce", "evaluate", "check"), is_text=True)
    """The name of the run in MLflow. By default it is made from the settings that were changed."""
    default_name: str = _option(
        "default", (*_SWEEPS, "search", "reproduce", "evaluate", "check"), is_text=True
    )
    """The name without `name`. A command fills it in, and a number is added if other settings have it."""
    extend: bool = setting(True, commands=(*_SWEEPS, "check"))
    """Whether a teacher stage with more `env_steps` goes on from the end of a finished, shorter one."""
    dry_run: bool = _option(False, (*_SWEEPS, "search", "reproduce", "clean"))
    """Whether only to list what the command would do, and why."""
    debug: bool = _option(False, _RUNNING_STAGES)
    """Whether to run the stages in this process with no Ray, for `print`, `breakpoint()` or a profiler."""
    dashboard: bool = _option(False, _RUNNING_STAGES)
    """Whether to start Ray's dashboard on 127.0.0.1 while the stages run."""
    stage: str | None = _option(None, ("teacher", "check"))
    """The stage of the curriculum to stop after. By default it is the last."""
    policy: str = _option("student", (*_RUNNING_POLICY, "export"), is_path=True)
    """A shipped policy, `latest`, a run's name, a file, `runs:/ID/policy.safetensors` or `models:/NAME/N`."""
    controller: str | None = _option(None, ("evaluate", "play"), is_path=True)
    """A Python file with a controller class of your own, in place of `policy`."""
    init: str | None = setting(None, commands=_SWEEPS, is_path=True)
    """A policy to fine-tune, named as for `policy`. Its own settings become the defaults."""
    init_teacher: str | None = setting(None, commands=_SWEEPS, is_path=True)
    """The teacher that labels the data of an `init` student. By default it is that student's own."""
    other_robot: bool = _option(False, ("evaluate", "play"))
    """Whether to run a policy on a robot that differs from its own. The result lists the differences."""
    start: str = _option("normal", ("evaluate", "play"), is_text=True)
    """The kind of start: `normal`, `near`, `bridge`, `lifting`, `carrying`, `wide` or a plugin's."""
    candidate: str | None = _option(None, ("nightly",), is_path=True)
    """A policy to compare with the champion, named as for `policy`."""
    eval_seeds: list[int] = setting([1893, 2893, 3893], commands=(*_TABLES, "evaluate", "play"))
    """The seeds of the scored episodes. `play` takes the first."""
    episodes: int = setting(1000, above=0, at_most=1_000_000, commands=(*_TABLES, "evaluate"))
    """The number of scored episodes for each seed."""
    episode: int = _option(0, ("play",))
    """The index of the episode to play."""
    task: str = setting("lift", commands=(*_SIMULATING, "export"))
    """The task: `lift`, `hold`, `long_hold`, `carry` or a plugin's."""
    condition: str = _option("nominal", ("evaluate", "play"), is_text=True)
    """The condition to score under: a name under `conditions`."""
    grasp: str = setting("latch", commands=(*_SIMULATING, "export"))
    """`latch` welds the object to the gripper. `contact`, the default for `carry`, uses friction."""
    position_input: str = setting("altitude", commands=(*_SIMULATING, "export"))
    """What policies observe: `altitude` above the floor, or `displacement` since the gripper closed."""
    protocol: str = setting("episodes", commands=(*_TABLES, "evaluate"))
    """`episodes` runs each episode to its end. `paper` counts those that end within a set number of steps."""
    paper_protocol: PaperProtocol = setting(PaperProtocol(), commands=(*_TABLES, "evaluate"))
    """The size of a score with `protocol=paper`."""
    cameras: list[str] = setting(list(CAMERA_NAMES), commands=(*_STUDENT, *_RUNNING_POLICY))
    """Those of the robot's cameras that are switched on: any subset, even none."""
    object: ObjectSettings = setting(ObjectSettings(), commands=_SIMULATING)
    """The object to grasp: a shape or a mesh, and its mass."""
    robot: RobotSettings = setting(RobotSettings(), commands=(*_SIMULATING, "export"))
    """The aircraft, its arm, its gripper and its cameras."""
    plugins: list[str] = setting([], commands=(*_SIMULATING, "export"))
    """Python files with your own reward terms, starts, observation terms and tasks."""
    viewer: bool = _option(False, ("play",))
    """Whether to show the episode in MuJoCo's window, where the space bar pauses."""
    search: Search = _option(Search(), ("search", "check"))
    """The search space, and when weak trials are stopped."""
    out: str | None = _option(None, _WRITING, is_path=True)
    """The folder for the command's results. By default it is under `results` in the storage or the home."""
    overwrite: bool = _option(False, _WRITING)
    """Whether the command may replace another policy, or a file of yours, in `out`."""
    home: str = _option("runs", COMMANDS, is_path=True)
    """The folder of the MLflow store, unless `MLFLOW_TRACKING_URI` names a server."""
    storage: str | None = _option(None, COMMANDS, is_path=True)
    """A folder or `s3://BUCKET/PREFIX` for stages and results. By default it is the home."""
    patience_s: float = _option(900.0, COMMANDS)
    """How many seconds to wait for a service that is unreachable."""
    detach: bool = _option(False, _TRAINING)
    """Whether to submit a job to the cluster and return at once."""
    port: int = _option(5000, ("ui", "report", "reproduce"), above=0, at_most=65535)
    """The port of `ui`, and of the report's links to it."""
    export: str | None = _option(None, ("report", "reproduce"), is_path=True)
    """A `.json` file, of at most 10 MB, that the report merges its findings into."""
    reproduce: Reproduction = _option(Reproduction(), ("reproduce", "check"))
    """The studies to run, and their number of seeds."""
    nightly: Nightly = _option(Nightly(), ("nightly", "promote", "check"))
    """The comparison with the champion."""
    bench: Bench = _option(Bench(), ("bench",))
    """The benchmarks to run."""
    network: Widths = setting(Widths(), commands=_TRAINING)
    """The widths of the networks' layers."""
    validation: Validation = setting(Validation(), commands=_TRAINING)
    """The episodes that score a stage while it trains."""
    conditions: dict[str, Condition] = setting(commands=_SIMULATING)
    """Named ranges of physics and sensor faults, such as `dr`."""
    shapes: dict[str, Solid] = setting(commands=_SIMULATING)
    """Named objects, built from boxes, cylinders and other primitives."""
    teacher: TeacherSettings = setting(commands=_TRAINING)
    """The teacher's reward weights, PPO settings and curriculum."""
    student: StudentSettings = setting(commands=_STUDENT)
    """The student's losses, data and rounds of DAgger."""

    def requested_resources(self) -> dict[str, ResourceRequest]:
        return {
            "teacher": ResourceRequest(self.teacher.resources, self.teacher.ppo.worlds),
            "student": ResourceRequest(self.student.resources, self.student.imitation.worlds),
        }


class Locations(Protocol):
    """The only settings that storage and tracking read."""

    home: str
    storage: str | None
    out: str | None
    overwrite: bool
    patience_s: float
    port: int


class EpisodeCounts(Protocol):
    """The only settings that choose the episodes of a score."""

    eval_seeds: list[int]
    episodes: int
    protocol: str
    paper_protocol: PaperProtocol


OPTIONS = tuple(field.name for field in fields(Settings) if not declaration_of(field).names_experiment)
