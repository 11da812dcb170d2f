"""Reading and testing plugins, which are the user's Python files of reward terms and start samplers."""

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import hover_action
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.mdp.rewards import term_names
from aerograsp.envs.plugins import Plugin, PluginError, functions
from aerograsp.envs.tasks import TASKS
from aerograsp.envs.utils.file_content import FileContent
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.core.paths import read_at_most, user_path

_MAX_BYTES = 1_000_000
_TEST_WORLDS, _TEST_STEPS = 64, 3


def read_plugins(names: list[str]) -> list[Plugin]:
    plugins = []
    for path in map(user_path, names):
        source = read_at_most(_MAX_BYTES, path, f"the plugin {path}")
        plugins.append(Plugin(path.name, FileContent.of(source, source)))
    return plugins


def plugin_function_names(plugins: list[Plugin]) -> tuple[list[str], list[str]]:
    """Run the plugin files, and return the names of their reward terms and of their start samplers."""
    terms: list[str] = []
    starts: list[str] = []
    for plugin in plugins:
        try:
            exclusive_terms = [*functions([plugin], "term"), *functions([plugin], "potential")]
        except (Exception, SystemExit) as error:
            raise BadInput(f"the plugin {plugin.name} raised {type(error).__name__}: {error}") from error
        own_starts = list(functions([plugin], "start"))
        require(
            bool(exclusive_terms or own_starts),
            f"the plugin {plugin.name} marks no function with term, potential or start"
            " from aerograsp.envs.plugins",
        )
        built_in = [name for task in TASKS.values() for name in term_names(task)]
        taken = {*exclusive_terms} & {*built_in, *terms} | {*own_starts} & {*START_KINDS, *starts}
        require(
            not taken, f"the plugin {plugin.name} must rename {', '.join(sorted(taken))}: that name is taken"
        )
        terms, starts = terms + exclusive_terms, starts + own_starts
    return terms, starts


def smoke_test_plugins(env_config: EnvConfig) -> None:
    env = GraspVectorEnv(_TEST_WORLDS, env_config)
    hover = hover_action(env.simulation.world.robot.thrust_to_weight)[None].repeat(_TEST_WORLDS, axis=0)
    try:
        env.reset(seed=0)
        for _ in range(_TEST_STEPS):
            env.advance(hover)
    except PluginError as fault:
        raise BadInput(str(fault)) from fault
