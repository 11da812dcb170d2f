"""A command's settings come from the user first, then from its policy file, then from the defaults."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.display import live_status, with_elapsed_time
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.checks import check
from aerograsp.pipeline.settings.command_keys import (
    reads,
    require_effect,
    require_read,
    without_other_commands_keys,
)
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import merge_with_defaults, read_override, read_user_file
from aerograsp.pipeline.settings.margins import check_conditions, check_training
from aerograsp.pipeline.settings.naming import default_name
from aerograsp.pipeline.settings.schema import Settings, flatten


@dataclass(frozen=True)
class Suggestion:
    """A command may return one of these, to name the command that the user may want next."""

    purpose: str
    command: str
    settings: dict[str, object]


def resolve(
    command: str, overrides: Sequence[str] = (), files: Sequence[Path] = ()
) -> tuple[Settings, EnvConfigs]:
    """Return the command's settings. Raise BadInput for any that it could not use, or would ignore."""
    cli_layers = [read_override(override) for override in overrides]
    for layer in cli_layers:
        require_read(command, layer)
    file_layers = [without_other_commands_keys(command, read_user_file(file)) for file in files]
    layers = [*file_layers, *cli_layers]
    settings = merge_with_defaults(layers)
    # A debugger may stop in a plugin as it is checked, and a live line would write over its prompt.
    with nullcontext() if settings.debug else live_status(with_elapsed_time("Checking the settings")):
        if settings.init:
            from .init_settings import with_init_settings

            settings = with_init_settings(command, settings, layers)
        elif (reads(command, "policy") and not settings.controller) or command == "nightly":
            from .policy_settings import with_policy_settings  # Other commands need not wait for PyTorch.

            settings = with_policy_settings(command, settings, layers, cli_layers)
        env_configs = _checked(command, settings, cli_layers)
    if reads(command, "name") and not build_info().job:  # A job has the name that its submitter made.
        by_stem = {file.stem: layer for file, layer in zip(files, file_layers, strict=True)}
        settings.default_name = default_name(settings, cli_layers, by_stem)
    return settings, env_configs


def command_line(suggestion: Suggestion, overrides: Sequence[str], files: Sequence[Path]) -> str:
    """Return a suggested command, with those of the user's own arguments that it reads and does not set."""
    command = suggestion.command
    kept = [
        override
        for override in overrides
        if override.partition("=")[0] not in (*suggestion.settings, "out", "overwrite")
        and all(reads(command, key) for key, _ in flatten(read_override(override)))
    ]
    given = [f"{key}={value}" for key, value in suggestion.settings.items()]
    return shlex.join(["aerograsp", command, *(f"--config={file}" for file in files), *kept, *given])


def _checked(command: str, settings: Settings, cli_layers: list[dict[str, Any]]) -> EnvConfigs:
    env_configs = check(settings)
    require(
        not (settings.dashboard and ray_address()),
        "dashboard=true is for a private Ray; a cluster has its own",
    )
    for layer in cli_layers:
        require_effect(command, layer, settings)
    if reads(command, "teacher") and (command != "nightly" or settings.nightly.train):
        check_training(env_configs, settings.teacher, settings.student if reads(command, "student") else None)
    conditions = {"condition": settings.condition, "nightly.condition": settings.nightly.condition}
    for key, condition in conditions.items():
        if reads(command, key):
            check_conditions(env_configs, [condition])
    return env_configs
