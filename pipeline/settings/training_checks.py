"""Checks that the teacher's and the student's training settings work together."""

import re

from aerograsp.envs.mdp.actions import JOINTS
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.mdp.rewards import term_names
from aerograsp.envs.plugins import functions
from aerograsp.envs.robot.dimensions import Arm
from aerograsp.envs.tasks import tasks_with
from aerograsp.pipeline.core.errors import require, require_choice
from aerograsp.policies.config import LOOK_AHEAD_STEPS, Widths

from .env_configs import EnvConfigs
from .plugins import reward_term_names, smoke_test_plugins
from .schema import TEACHER_STAGES, StudentSettings, TeacherSettings


def for_actions(values: list[float], actions: tuple[str, ...]) -> list[float]:
    """Return a value for each action. If the values are for the default arm, each joint takes its first."""
    joints, first = sum(name.startswith("arm") for name in actions), JOINTS.start
    default_joints = len(Arm().joints)
    if joints == default_joints or len(values) != len(actions) - joints + default_joints:
        return values
    return [*values[:first], *[values[first]] * joints, *values[first + default_joints :]]


def check_curriculum(teacher: TeacherSettings, last_stage: str | None) -> None:
    names, stages = teacher.curriculum, teacher.stages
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
    require_choice("stage", last_stage or names[-1], names)


def check_teacher(teacher: TeacherSettings, env_configs: EnvConfigs) -> None:
    plugins, run_task = env_configs.base.plugins, env_configs.task
    plugin_terms, start_names, tasks = (
        reward_term_names(plugins),
        list(functions(plugins, "start")),
        tasks_with(plugins),
    )
    for name in teacher.curriculum:
        key, stage = f"teacher.stages.{name}", teacher.stages[name]
        require_choice(f"{key}.task", stage.task or run_task.name, tasks)
        task = tasks[stage.task or run_task.name]
        observed = ", ".join(term.name for term in {*task.observations} ^ {*run_task.observations})
        require(
            not observed,
            f"{key}.task={task.name} does not suit task={run_task.name}: only one has {observed}",
        )
        weights = [*(getattr(stage.starts, kind) for kind in START_KINDS), *stage.starts.own.values()]
        require(any(weights), f"{key}.starts needs a weight above 0")
        carrying = " or ".join(f"task={other.name}" for other in tasks.values() if other.has_carrying_starts)
        require(
            task.has_carrying_starts or not stage.starts.carrying, f"{key}.starts.carrying needs {carrying}"
        )
        for kind in stage.starts.own:
            require(kind in start_names, f"{key}.starts.own names {kind!r}; the plugins offer {start_names}")
        for term in teacher.reward | stage.reward:
            require_choice("reward term", term, [*term_names(task), *plugin_terms])
        _check_conditions(key, stage.conditions, env_configs)
        if (env_config := env_configs.teacher_stage(stage, teacher.reward)).plugins:
            smoke_test_plugins(env_config)
    ppo, resources = teacher.ppo, teacher.resources
    actions = env_configs.robot.action_names
    require(
        len(for_actions(ppo.initial_std, actions)) == len(actions),
        f"teacher.ppo.initial_std needs {len(actions)} values, one per action",
    )
    require(ppo.minibatches <= ppo.worlds, f"teacher.ppo.minibatches must be at most worlds ({ppo.worlds})")
    require(
        max(resources.learners, 1) * max(resources.runners, 1) <= ppo.worlds,
        f"teacher.resources.learners times runners must be at most teacher.ppo.worlds ({ppo.worlds})",
    )


def check_student(student: StudentSettings, widths: Widths, env_configs: EnvConfigs) -> None:
    imitation = student.imitation
    for name in ("bc", "dagger", "consolidation"):
        _check_conditions(f"student.{name}", getattr(student, name).conditions, env_configs)
    actions = env_configs.robot.action_names[:-1]
    require(
        len(for_actions(imitation.loss.channels, actions)) == len(actions),
        f"student.imitation.loss.channels needs {len(actions)} values",
    )
    require(widths.suit_kernels(), "network.gru must be a multiple of 64, and the other widths of 32")
    require(
        imitation.slow_units <= widths.gru,
        f"student.imitation.slow_units must be at most {widths.gru}, which is network.gru",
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


def _check_conditions(key: str, weights: dict[str, float], env_configs: EnvConfigs) -> None:
    require(any(weights.values()), f"{key}.conditions needs a weight above 0")
    for name in weights:
        require_choice(f"{key}.conditions entry", name, env_configs.conditions)
