"""The Python interface, for notebooks and scripts. A setting is a `key=value` text, as for a command."""

from dataclasses import dataclass, replace
from pathlib import Path

import gymnasium
import pandas as pd
from gymnasium.vector import VectorEnv

from aerograsp.envs.config import Rules

from .commands.invocation import resolve
from .core.errors import BadInput, require
from .evaluation.cell import Cell
from .evaluation.metadata import Metadata, describe, policy_label
from .evaluation.subject import find_subject
from .evaluation.summary import summarise
from .evaluation.table import markdown
from .settings.command_keys import reads
from .settings.env_configs import EnvConfigs
from .settings.load import load_settings, read_override
from .settings.margins import check_conditions
from .settings.schema import flatten

__all__ = ["BadInput", "Score", "evaluate", "make_env"]


@dataclass(frozen=True, repr=False)
class Score:
    scored: Metadata
    """What was scored, as in `summary.json`."""
    metrics: dict[str, float]
    episodes: pd.DataFrame

    def __repr__(self) -> str:
        row = {"policy": policy_label(self.scored), "condition": self.scored["condition"], **self.metrics}
        return f"{describe(self.scored)}\n\n{markdown(pd.DataFrame([row]))}"


def evaluate(subject: str | Path | type, *overrides: str, config: str | Path | None = None) -> Score:
    """Score a policy, by its name or path, or a controller class. No result is written to disk."""
    controller = subject if isinstance(subject, type) else None
    chosen = f"controller={controller.__name__}" if controller else f"policy={subject}"
    settings, env_configs = resolve("evaluate", [*overrides, chosen], _files(config))
    found = find_subject(settings, env_configs, controller)
    cell = Cell.of(env_configs.scored(settings.condition, found.agent.uses_cameras), settings)
    episodes = cell.score(found.agent)
    return Score(found.metadata, summarise(episodes), episodes)


def make_env(
    condition: str = "nominal",
    *overrides: str,
    config: str | Path | None = None,
    num_envs: int | None = None,
    cameras: bool = False,
) -> gymnasium.Env | VectorEnv:
    """Make the Gymnasium env of a condition, or a vector env of `num_envs` worlds.

    Its episodes have the scored starts and rules, and the reward of the teacher's last stage. As in the
    teacher's training, success truncates an episode, so that finishing early loses no reward.
    """
    for key, _ in (pair for override in overrides for pair in flatten(read_override(override))):
        shapes_env = key.startswith(("teacher.", "cameras")) or (
            reads("teacher", key) and reads("evaluate", key)
        )
        require(shapes_env, f"make_env does not read {key}")
    settings = load_settings([*overrides, f"condition={condition}"], _files(config))
    env_configs = EnvConfigs.of(settings)
    check_conditions(env_configs, [condition])
    env_config = replace(
        env_configs.validation(condition, cameras),
        reward=settings.teacher.final_reward(),
        rules=Rules(truncate_at_success=True),
        plugins=env_configs.base.plugins,
    )
    if num_envs is None:
        return gymnasium.make("aerograsp/Lift-v0", config=env_config)
    return gymnasium.make_vec("aerograsp/Lift-v0", num_envs, config=env_config)


def _files(config: str | Path | None) -> list[Path]:
    return [Path(config)] if config else []
