"""Values that have the right type but cannot work, each refused in one line before any long work."""

import math
from dataclasses import asdict

from aerograsp.envs.cameras import BLACKOUT_PERIOD_STEPS
from aerograsp.envs.config import CAMERA_NAMES, CONTROL_PERIOD_S
from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.grasp import GRASP_MODELS
from aerograsp.envs.scene import HIGHEST_TABLE_M
from aerograsp.pipeline.errors import require, require_choice
from aerograsp.policies.policy import MEMORY

from .addresses import bucket_address
from .margins import check_margins
from .object_checks import check_objects
from .robots import checked_robot
from .schema import Settings, flatten
from .training_checks import check_curriculum, check_student, check_teacher

_LARGEST = 2**32

# By the last part of a key. Any other number, but a reward's or the robot's, may be anything from 0 up.
_POSITIVE = """
    batch_frames batch_sequences camera_hz checkpoints_per_validation clip count env_steps episodes epochs
    frames gate_distance_m gate_speed_m_s grace_stages height initial_std kl_target learner_cpus learners
    learning_rate mass minibatches port radius rate_alpha ready_within_m reward_scale rollout_steps samples
    sequence_steps table_height_m thrust_alpha thrust_to_weight time_limit_steps training_count updates
    updates_per_checkpoint worlds
""".split()  # noqa: SIM905
_SHARES = """
    bridge_reach consolidation_teacher_share dagger_teacher_shares focal_error forced_misses forced_slips
    frames_lost gae_lambda gamma hold_share points_lost rate_alpha stray_points thrust_alpha
""".split()  # noqa: SIM905
_CEILINGS = dict.fromkeys(_SHARES, 1) | {
    "blackout_s": BLACKOUT_PERIOD_STEPS * CONTROL_PERIOD_S,
    "camera_hz": 1 / CONTROL_PERIOD_S,
    "count": 2000,
    "delay_steps": 50,
    "episodes": 1_000_000,
    "height": 1,
    "latency_steps": 50,
    "learner_gpus": 1,
    "margin_pct": 100,
    "port": 65535,
    "slow_units": MEMORY,
    "table_height_m": HIGHEST_TABLE_M,
    "training_count": 2000,
    "worlds": 16384,
}


def check(settings: Settings) -> None:
    check_curriculum(settings)
    for key, value in flatten(asdict(settings)):
        for number in value if isinstance(value, list | tuple) else [value]:
            if isinstance(number, int | float):
                _check_number(key, number)
    _check_choices(settings)
    bucket_address(settings.storage)
    check_objects(settings, checked_robot(settings.robot))
    check_margins(settings)
    check_student(settings)
    check_teacher(settings)


def check_protocol(settings: Settings) -> None:
    longest = CRITERIA[settings.task].time_limit_steps
    require(
        settings.protocol != "paper" or settings.paper_protocol.steps >= longest,
        f"paper_protocol.steps must be at least {longest}, so that each world finishes an episode",
    )


def _check_number(key: str, number: float) -> None:
    name = "odds" if ".own." in key else key.rpartition(".")[2]
    require(
        abs(number) < _LARGEST and math.isfinite(number), f"{key} must be a number below 2^32, not {number}"
    )
    if ".reward." not in key and not key.startswith("robot.") and name not in ("yaws_deg", "grasp_point"):
        require(number > 0 or name not in _POSITIVE, f"{key} must be above 0, not {number}")
        require(number >= 0, f"{key} must be 0 or more, not {number}")
        ceiling = _CEILINGS.get(name, math.inf)
        require(number <= ceiling, f"{key} must be at most {ceiling}, not {number}")


def _check_choices(settings: Settings) -> None:
    require_choice("task", settings.task, CRITERIA)
    require_choice("condition", settings.condition, settings.conditions)
    require_choice("nightly.condition", settings.nightly.condition, settings.conditions)
    require_choice("grasp", settings.grasp, GRASP_MODELS)
    latched = "latch" in (settings.grasp, *settings.student.imitation.grasps)
    require(
        not (CRITERIA[settings.task].carry and latched),
        "task=carry needs grasp=contact, since the latch never lets go",
    )
    require_choice("protocol", settings.protocol, ["episodes", "paper"])
    require(
        1 <= settings.reproduce.seeds <= 5, f"reproduce.seeds must be 1 to 5, not {settings.reproduce.seeds}"
    )
    check_protocol(settings)
    for camera in settings.cameras:
        require_choice("camera", camera, CAMERA_NAMES)
    for key, seeds in (("seeds", settings.seeds), ("eval_seeds", settings.eval_seeds)):
        require(
            0 < len(seeds) == len(set(seeds)), f"{key} must list one or more different seeds, not {seeds}"
        )
    for key, value in flatten(asdict(settings)["conditions"], "conditions."):
        if isinstance(value, list | tuple):
            require(value[0] <= value[1], f"{key} must be [lowest, highest], not {list(value)}")
