"""Training settings that cannot work together, each refused in one line."""

import re

from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.flight import ACTIONS
from aerograsp.envs.grasp import GRASP_MODELS
from aerograsp.envs.starts import START_KINDS
from aerograsp.envs.terms import POTENTIALS, TERMS
from aerograsp.pipeline.errors import require, require_choice
from aerograsp.policies.imitation import LOOK_AHEAD_STEPS

from .plugins import offered, read_plugins, try_out
from .schema import TEACHER_STAGES, Settings
from .worlds import stage_world


def check_curriculum(settings: Settings) -> None:
    names, stages = settings.teacher.curriculum, settings.teacher.stages
    require(0 < len(names) == len(set(names)), f"teacher.curriculum must list different stages, not {names}")
    for name in names:
        require_choice("teacher.curriculum entry", name, stages)
        require(
            bool(re.fullmatch(r"\w{1,40}", name, re.ASCII)),
            f"the stage {name!r} needs a name of letters, digits and _",
        )
    for name in stages:
        require(
            name in (*names, *TEACHER_STAGES),
            f"teacher.stages.{name} is not in teacher.curriculum, which has {', '.join(names)}",
        )
    require_choice("stage", settings.stage or names[-1], names)


def check_teacher(settings: Settings) -> None:
    teacher, carry = settings.teacher, CRITERIA[settings.task].carry
    own_terms, own_starts = offered(read_plugins(settings.plugins))
    for name in teacher.curriculum:
        key, stage = f"teacher.stages.{name}", teacher.stages[name]
        odds = [*(getattr(stage.starts, kind) for kind in START_KINDS), *stage.starts.own.values()]
        require(any(odds), f"{key}.starts needs odds above 0")
        require(carry or not stage.starts.carrying, f"{key}.starts.carrying needs task=carry")
        for kind in stage.starts.own:
            require(kind in own_starts, f"{key}.starts.own names {kind!r}; the plugins offer {own_starts}")
        require_choice(f"{key}.task", stage.task or settings.task, CRITERIA)
        require(
            CRITERIA[stage.task or settings.task].carry == carry,
            f"{key}.task={stage.task} does not suit task={settings.task}: all stages have a goal, or none",
        )
        for term in teacher.reward | stage.reward:
            require_choice("reward term", term, [*TERMS, *POTENTIALS, *own_terms])
        _check_conditions(key, stage.conditions, settings)
        if (world := stage_world(settings, name)).plugins:
            try_out(world)

    ppo, sampling = teacher.ppo, teacher.resources
    require(len(ppo.initial_std) == ACTIONS, f"teacher.ppo.initial_std needs {ACTIONS} values, one an action")
    require(ppo.minibatches <= ppo.worlds, f"teacher.ppo.minibatches must be at most worlds ({ppo.worlds})")
    require(
        sampling.learners * max(sampling.runners, 1) <= ppo.worlds,
        f"teacher.resources.learners times runners must be at most teacher.ppo.worlds ({ppo.worlds})",
    )


def check_student(settings: Settings) -> None:
    student, imitation = settings.student, settings.student.imitation
    for name in ("bc", "dagger", "consolidation"):
        _check_conditions(f"student.{name}", getattr(student, name).conditions, settings)
    for grasp in imitation.grasps:
        require_choice("student.imitation.grasps entry", grasp, GRASP_MODELS)
    require(
        len(imitation.loss.channels) == ACTIONS - 1,
        f"student.imitation.loss.channels needs {ACTIONS - 1} values",
    )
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
    require(
        imitation.memory or not imitation.slow_units,
        "student.imitation.slow_units needs student.imitation.memory=true",
    )
    require(
        student.resources.learners <= imitation.worlds,
        f"student.resources.learners must be at most student.imitation.worlds ({imitation.worlds})",
    )


def _check_conditions(key: str, odds: dict[str, float], settings: Settings) -> None:
    require(any(odds.values()), f"{key}.conditions needs odds above 0")
    for name in odds:
        require_choice(f"{key}.conditions entry", name, settings.conditions)
