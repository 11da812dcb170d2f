"""Values that have the right type but cannot work, each refused in one line before any long work."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from aerograsp.envs.cameras import BLACKOUT_PERIOD_STEPS
from aerograsp.envs.config import CAMERA_NAMES, CONTROL_PERIOD_S
from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.flight import ACTIONS
from aerograsp.envs.grasp import GRASP_MODELS
from aerograsp.envs.scene import HIGHEST_TABLE_M
from aerograsp.envs.starts import START_KINDS
from aerograsp.envs.terms import POTENTIALS, TERMS
from aerograsp.pipeline.errors import require, require_choice
from aerograsp.policies.imitation import LOOK_AHEAD_STEPS

from .addresses import bucket_address
from .object_checks import check_objects
from .schema import TEACHER_STAGES, Settings

_LARGEST = 2**32

# By the last part of a key. Every other number, reward weights aside, may be anything from 0 up.
_POSITIVE = """
    batch_frames batch_sequences camera_hz checkpoints_per_validation clip count env_steps episodes epochs
    frames gate_distance_m gate_speed_m_s height initial_std kl_target learner_cpus learners learning_rate
    mass minibatches port radius rate_alpha ready_within_m reward_scale rollout_steps sequence_steps
    table_height_m thrust_alpha thrust_to_weight time_limit_steps training_count updates
    updates_per_checkpoint worlds
""".split()  # noqa: SIM905
_SHARES = """
    bridge_reach consolidation_teacher_share dagger_teacher_shares focal_error frames_lost gae_lambda gamma
    hold_share points_lost rate_alpha stray_points thrust_alpha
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
    "table_height_m": HIGHEST_TABLE_M,
    "training_count": 2000,
    "worlds": 16384,
}


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def check(settings: Settings) -> None:
    for key, value in flatten(asdict(settings)):
        for number in value if isinstance(value, list | tuple) else [value]:
            if isinstance(number, int | float):
                _check_number(key, number)
    _check_choices(settings)
    bucket_address(settings.storage)
    _check_training(settings)
    _check_carrying(settings)
    check_objects(settings)


def check_protocol(settings: Settings) -> None:
    longest = CRITERIA[settings.task].time_limit_steps
    require(
        settings.protocol != "paper" or settings.paper_protocol.steps >= longest,
        f"paper_protocol.steps must be at least {longest}, so that each world finishes an episode",
    )


def _check_number(key: str, number: float) -> None:
    name = key.rpartition(".")[2]
    require(
        abs(number) < _LARGEST and math.isfinite(number), f"{key} must be a number below 2^32, not {number}"
    )
    if ".reward." not in key and name not in ("yaws_deg", "grasp_point"):
        require(number > 0 or name not in _POSITIVE, f"{key} must be above 0, not {number}")
        require(number >= 0, f"{key} must be 0 or more, not {number}")
        ceiling = _CEILINGS.get(name, math.inf)
        require(number <= ceiling, f"{key} must be at most {ceiling}, not {number}")


def _check_choices(settings: Settings) -> None:
    require_choice("stage", settings.stage, TEACHER_STAGES)
    require_choice("task", settings.task, CRITERIA)
    require_choice("condition", settings.condition, settings.conditions)
    require_choice("nightly.condition", settings.nightly.condition, settings.conditions)
    require_choice("grasp", settings.grasp, GRASP_MODELS)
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


def _check_carrying(settings: Settings) -> None:
    carry = CRITERIA[settings.task].carry
    latched = "latch" in (settings.grasp, *settings.student.imitation.grasps)
    require(not (carry and latched), "task=carry needs grasp=contact, since the latch never lets go")
    for name in TEACHER_STAGES:
        key, stage = f"teacher.stages.{name}", getattr(settings.teacher.stages, name)
        require(carry or not stage.starts.carrying, f"{key}.starts.carrying needs task=carry")
        require(
            CRITERIA[stage.task or settings.task].carry == carry,
            f"{key}.task={stage.task} does not suit task={settings.task}: all stages have a goal, or none",
        )


def _check_training(settings: Settings) -> None:
    ppo, student = settings.teacher.ppo, settings.student
    imitation = student.imitation
    stages = {f"teacher.stages.{name}": getattr(settings.teacher.stages, name) for name in TEACHER_STAGES}
    for key, stage in stages.items():
        require(any(getattr(stage.starts, kind) for kind in START_KINDS), f"{key}.starts needs odds above 0")
        require_choice(f"{key}.task", stage.task or settings.task, CRITERIA)
        for name in settings.teacher.reward | stage.reward:
            require_choice("reward term", name, [*TERMS, *POTENTIALS])
    stages |= {f"student.{name}": getattr(student, name) for name in ("bc", "dagger", "consolidation")}
    for key, stage in stages.items():
        require(any(stage.conditions.values()), f"{key}.conditions needs odds above 0")
        for name in stage.conditions:
            require_choice(f"{key}.conditions entry", name, settings.conditions)

    for grasp in imitation.grasps:
        require_choice("student.imitation.grasps entry", grasp, GRASP_MODELS)
    require(len(ppo.initial_std) == ACTIONS, f"teacher.ppo.initial_std needs {ACTIONS} values, one an action")
    require(
        len(imitation.loss.channels) == ACTIONS - 1,
        f"student.imitation.loss.channels needs {ACTIONS - 1} values",
    )
    require(ppo.minibatches <= ppo.worlds, f"teacher.ppo.minibatches must be at most worlds ({ppo.worlds})")
    require(
        imitation.rollout_steps >= LOOK_AHEAD_STEPS,
        f"student.imitation.rollout_steps must be at least {LOOK_AHEAD_STEPS}, which a closure label spans",
    )
    require(
        imitation.rollout_steps % imitation.sequence_steps == 0,
        f"student.imitation.rollout_steps must be a multiple of sequence_steps ({imitation.sequence_steps})",
    )
    require(
        student.perception.enabled or not imitation.feed_estimate,
        "student.imitation.feed_estimate needs student.perception.enabled=true, which fits the estimate",
    )
    sampling = settings.teacher.resources
    require(
        sampling.learners * max(sampling.runners, 1) <= ppo.worlds,
        f"teacher.resources.learners times runners must be at most teacher.ppo.worlds ({ppo.worlds})",
    )
    require(
        student.resources.learners <= imitation.worlds,
        f"student.resources.learners must be at most student.imitation.worlds ({imitation.worlds})",
    )
