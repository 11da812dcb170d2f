"""A command's settings come from the user first, then from its policy file, then from the defaults."""

from collections.abc import Sequence
from pathlib import Path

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
from aerograsp.pipeline.settings.schema import Settings


def resolve(
    command: str, overrides: Sequence[str] = (), files: Sequence[Path] = ()
) -> tuple[Settings, EnvConfigs]:
    """Return the command's settings. Raise BadInput for any that it could not use, or would ignore."""
    cli_layers = [read_override(override) for override in overrides]
    for layer in cli_layers:
        require_read(command, layer)
    layers = [*(without_other_commands_keys(command, read_user_file(file)) for file in files), *cli_layers]
    settings = merge_with_defaults(layers)
    # These imports are late, so that a misspelt key is refused without waiting for PyTorch.
    from .policy_settings import nightly_settings, policy_settings

    if reads(command, "policy"):
        settings = policy_settings(settings.policy, command, settings, layers, cli_layers)
    elif command == "nightly" and (settings.candidate or settings.nightly.train):
        settings = nightly_settings(settings, layers)
    env_configs = check(settings)
    for layer in cli_layers:
        require_effect(command, layer, settings)
    if reads(command, "teacher") and (command != "nightly" or settings.nightly.train):
        check_training(env_configs, settings.teacher, settings.student if reads(command, "student") else None)
    conditions = {"condition": settings.condition, "nightly.condition": settings.nightly.condition}
    for key, condition in conditions.items():
        if reads(command, key):
            check_conditions(env_configs, [condition])
    return settings, env_configs
