"""The user's own Python files, read and tried before any training."""

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import hover_action
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.mdp.rewards import term_names
from aerograsp.envs.plugins import Plugin, PluginFault, functions
from aerograsp.envs.tasks import TASKS
from aerograsp.envs.utils.file_content import FileContent
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.core.paths import read_at_most, user_path

_MOST_BYTES = 1_000_000
_TRIAL_WORLDS, _TRIAL_STEPS = 64, 3


def read_plugins(names: list[str]) -> list[Plugin]:
    plugins = []
    for path in map(user_path, names):
        source = read_at_most(_MOST_BYTES, path, f"the plugin {path}")
        plugins.append(Plugin(path.name, FileContent.of(source, source)))
    return plugins


def offered(plugins: list[Plugin]) -> tuple[list[str], list[str]]:
    """The names of their reward terms, and of their kinds of start. This runs them."""
    terms: list[str] = []
    starts: list[str] = []
    for plugin in plugins:
        try:
            own_terms = [*functions([plugin], "term"), *functions([plugin], "potential")]
        except (Exception, SystemExit) as error:
            raise BadInput(f"the plugin {plugin.name} raised {type(error).__name__}: {error}") from error
        own_starts = list(functions([plugin], "start"))
        require(
            bool(own_terms or own_starts),
            f"the plugin {plugin.name} marks no function with term, potential or start"
            " from aerograsp.envs.plugins",
        )
        built_in = [name for task in TASKS.values() for name in term_names(task)]
        taken = {*own_terms} & {*built_in, *terms} | {*own_starts} & {*START_KINDS, *starts}
        require(
            not taken, f"the plugin {plugin.name} must rename {', '.join(sorted(taken))}: that name is taken"
        )
        terms, starts = terms + own_terms, starts + own_starts
    return terms, starts


def try_out(env_config: EnvConfig) -> None:
    env = GraspVectorEnv(_TRIAL_WORLDS, env_config)
    hover = hover_action(env.simulation.world.robot.thrust_to_weight)[None].repeat(_TRIAL_WORLDS, axis=0)
    try:
        env.reset(seed=0)
        for _ in range(_TRIAL_STEPS):
            env.advance(hover)
    except PluginFault as fault:
        raise BadInput(str(fault)) from fault
