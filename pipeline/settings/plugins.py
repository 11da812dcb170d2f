"""Reading and testing plugins, the user's Python files of rewards, starts, observations and tasks."""

import re
import traceback
from collections import Counter

import numpy as np

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import hover_action_of
from aerograsp.envs.mdp.observation_term import ObservationContext
from aerograsp.envs.mdp.observations import built_in_terms, observation_terms, plugin_terms
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.mdp.rewards import term_names
from aerograsp.envs.mdp.task import plugin_tasks
from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.envs.plugins import Plugin, PluginError, functions, values_in
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.tasks import TASKS, tasks_with
from aerograsp.envs.utils.arrays import EVERY_WORLD
from aerograsp.envs.utils.file_content import FileContent
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.core.paths import read_at_most, user_path

_MAX_BYTES = 1_000_000
_TEST_WORLDS, _TEST_STEPS = 64, 3


def read_python_file(name: str, role: str) -> Plugin:
    """Read and run a file of the user's. `role` says what it is for, in messages."""
    path = user_path(name)
    source = read_at_most(_MAX_BYTES, path, f"the {role} {path}")
    plugin = Plugin(path.name, FileContent.of(source, source))
    try:
        values_in([plugin])
    except (Exception, SystemExit) as error:
        raise BadInput(f"the {role} {plugin.name} raised {describe_error(error, [plugin])}") from error
    return plugin


def read_plugins(names: list[str]) -> list[Plugin]:
    return [read_python_file(name, "plugin") for name in names]


def describe_error(error: BaseException, plugins: list[Plugin]) -> str:
    """Describe an error, with the last line of a plugin that it passed through."""
    names = [plugin.name for plugin in plugins]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in names]
    place = f" (line {frames[-1].lineno} of {frames[-1].filename})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def reward_term_names(plugins: list[Plugin]) -> list[str]:
    return [
        name for plugin in plugins for role in ("term", "potential") for name in functions([plugin], role)
    ]


def is_used(plugin: Plugin, config: EnvConfig) -> bool:
    return bool(
        config.task in _task_names(plugin)
        or plugin_terms([plugin])
        or set(config.reward) & set(reward_term_names([plugin]))
        or set(config.starts.own) & set(functions([plugin], "start"))
    )


def check_plugin_names(plugins: list[Plugin], robot: Robot) -> None:
    """Refuse a plugin that defines nothing, or that uses a name which is taken."""
    taken = [
        {name for task in TASKS.values() for name in term_names(task)},
        set(START_KINDS),
        {name for term in built_in_terms(robot) for name in (term.name, term.key)} | {"memory", "state"},
        set(TASKS),
    ]
    for plugin in plugins:
        observations = [term.name for term in plugin_terms([plugin])]
        defined = [
            reward_term_names([plugin]),
            list(functions([plugin], "start")),
            observations,
            _task_names(plugin),
        ]
        require(
            any(defined),
            f"the plugin {plugin.name} marks no function with term, potential or start from"
            " aerograsp.envs.plugins, and has no ObservationTerm and no Task with a name",
        )
        for names, earlier in zip(defined, taken, strict=True):
            clashes = sorted(earlier.intersection(names))
            require(
                not clashes, f"the plugin {plugin.name} must rename {', '.join(clashes)}: that name is taken"
            )
            earlier.update(names)


def smoke_test_plugins(env_config: EnvConfig) -> None:
    """Run a few steps of an env that uses plugins, and check what its observation terms give."""
    try:
        _check_declarations(env_config)
        env = GraspVectorEnv(_TEST_WORLDS, env_config)
        simulation = env.simulation
        simulation.reset(np.arange(_TEST_WORLDS), np.arange(_TEST_WORLDS))
        # Terms are also computed for only those worlds that have just been reset.
        for worlds, count in ((EVERY_WORLD, _TEST_WORLDS), (np.arange(2), 2)):
            context = ObservationContext(simulation, worlds, simulation.now.guidance)
            for term in (*plugin_terms(env_config.plugins), *simulation.task.observations):
                values = np.asarray(term.compute(context), float)
                require(
                    values.shape == (count, *term.shape) and bool(np.isfinite(values).all()),
                    f"the observation {term.name} must give finite numbers of the shape"
                    f" {(count, *term.shape)}"
                    f" for the {count} worlds of now.worlds, and it gave the shape {values.shape}",
                )
        env.reset(seed=0)
        for _ in range(_TEST_STEPS):
            env.advance(np.tile(hover_action_of(simulation.world.robot), (_TEST_WORLDS, 1)))
    except BadInput:
        raise
    except PluginError as fault:
        raise BadInput(str(fault)) from fault
    except Exception as error:
        names = ", ".join(plugin.name for plugin in env_config.plugins)
        raise BadInput(f"the env with {names} raised {describe_error(error, env_config.plugins)}") from error


def _task_names(plugin: Plugin) -> list[str]:
    return [task.name for task in plugin_tasks([plugin])]


def _check_declarations(env_config: EnvConfig) -> None:
    task, groups = tasks_with(env_config.plugins)[env_config.task], observation_terms(env_config)
    own_terms = (*plugin_terms(env_config.plugins), *task.observations)
    for name in (*task.own_failures, *(name for term in own_terms for name in (term.name, term.key))):
        require(
            bool(re.fullmatch(r"\w+", name, re.ASCII)),
            f"the name {name!r} may have only letters, digits and _",
        )
    counts = Counter([*task.own_failures, *TERMINATIONS]) | Counter(
        term.name for terms in groups.values() for term in terms
    )
    if repeated := [name for name, count in (counts | Counter(term_names(task))).items() if count > 1]:
        raise BadInput(f"the task {task.name} must rename {', '.join(repeated)}: that name is taken")
    for term in own_terms:
        readers = {other.visible_to for other in groups.get(term.key, [term])}
        require(
            len(term.shape) == 1
            and not term.is_point_cloud
            and len(readers) == 1
            and readers <= {"teacher", "student", "both"},
            f"the observation {term.name} must be a vector, and be visible to teacher, student or both as the"
            " rest of its group is",
        )
