"""Validation of the settings. A value that cannot work is refused in one line, before any long work."""

import re

from aerograsp.envs.config import POSITION_INPUTS
from aerograsp.envs.mdp.grasp import GRASP_MODELS, reopening_grasp_model
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.plugins import Plugin, functions
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.tasks import tasks_with
from aerograsp.envs.utils.constants import CAMERA_NAMES
from aerograsp.pipeline.core.errors import require, require_choice
from aerograsp.policies.config import shipped_policies

from .addresses import bucket_address
from .declarations import check_bounds
from .env_configs import EnvConfigs
from .margins import check_margins
from .object_checks import check_objects
from .plugins import check_plugin_names, read_plugins, smoke_test_plugins
from .robots import checked_robot
from .schema import REHEARSED_FAULTS, Settings
from .training_checks import check_curriculum, check_student, check_teacher

LATEST = "latest"
_MAX_NAME_LENGTH = 100


def check(settings: Settings) -> EnvConfigs:
    """Raise BadInput for settings that cannot work. Return the env configs that were built to check them."""
    check_curriculum(settings.teacher, settings.stage)
    check_bounds(settings)
    robot, plugins = checked_robot(settings.robot), read_plugins(settings.plugins)
    check_plugin_names(plugins, robot)
    _check_choices(settings, plugins, robot)
    _check_name(settings.name)
    bucket_address(settings.storage)
    check_objects(settings.object, settings.shapes, robot)
    check_margins(env_configs := EnvConfigs.of(settings))
    if (scored := env_configs.scored(settings.condition, with_cameras=True)).plugins:
        smoke_test_plugins(scored)
    check_student(settings.student, settings.network, env_configs)
    check_teacher(settings.teacher, env_configs)
    return env_configs


def check_protocol(settings: Settings) -> None:
    time_limit = tasks_with(read_plugins(settings.plugins))[settings.task].time_limit_steps
    require(
        settings.protocol != "paper" or settings.paper_protocol.steps >= time_limit,
        f"paper_protocol.steps must be at least {time_limit}, so that each world finishes an episode",
    )


def _check_name(name: str | None) -> None:
    """Refuse a run's name that `policy=` would take for something else."""
    if name is None:
        return
    require(
        0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable() and name == name.strip(),
        f"name must be 1 to {_MAX_NAME_LENGTH} printable characters with no space at an end, not {name!r}",
    )
    require(
        name not in (LATEST, *shipped_policies())
        and not re.search(r"^(runs|models):/|\.safetensors$|/seed\d+$", name),
        f"choose another name than {name!r}, which already has a meaning in policy=",
    )


def _check_choices(settings: Settings, plugins: list[Plugin], robot: Robot) -> None:
    require_choice("task", settings.task, tasks := tasks_with(plugins))
    starts = [kind for kind in START_KINDS if kind != "carrying" or tasks[settings.task].has_carrying_starts]
    require_choice("start", settings.start, [*starts, *functions(plugins, "start")])
    require_choice("condition", settings.condition, settings.conditions)
    require_choice("nightly.condition", settings.nightly.condition, settings.conditions)
    require_choice("position_input", settings.position_input, POSITION_INPUTS)
    require_choice("grasp", settings.grasp, GRASP_MODELS)
    for name in (settings.grasp, *settings.student.imitation.grasps):
        require_choice("student.imitation.grasps entry", name, GRASP_MODELS)
        require(
            GRASP_MODELS[name].can_reopen or not tasks[settings.task].sets_object_down,
            f"task={settings.task} needs grasp={reopening_grasp_model()}, since the {name} never lets go",
        )
    require_choice("protocol", settings.protocol, ["episodes", "paper"])
    check_protocol(settings)
    for fault in settings.rehearsal.faults:
        require_choice("rehearsal.faults entry", fault, REHEARSED_FAULTS)
    if settings.runtime:
        require_choice("runtime", settings.runtime, ["click", "masks"])
        require(not settings.controller, "runtime= runs a policy, so it cannot have a controller")
        require(
            settings.protocol != "paper",
            "runtime= flies one episode in each world, so it cannot have protocol=paper",
        )
    if settings.cameras != list(CAMERA_NAMES):  # The default stands for all that the robot has.
        for camera in settings.cameras:
            require_choice("camera", camera, robot.optics)
    for key, seeds in (("seeds", settings.seeds), ("eval_seeds", settings.eval_seeds)):
        require(
            0 < len(seeds) == len(set(seeds)), f"{key} must list one or more different seeds, not {seeds}"
        )
