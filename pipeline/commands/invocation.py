"""A command's settings come from the user first, then from its policy file, then from the defaults."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.errors import BadInput, RunFailed, require
from aerograsp.pipeline.evaluation.lookup import champion_name, read_policy_file
from aerograsp.pipeline.settings.changes import changes_from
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
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.trained import trained_settings
from aerograsp.policies.files import UnreadableFile, parse_policy


def resolve(
    command: str, overrides: Sequence[str] = (), files: Sequence[Path] = ()
) -> tuple[Settings, EnvConfigs]:
    """Return the command's settings. Raise BadInput for any that it could not use, or would ignore."""
    cli_layers = [read_override(override) for override in overrides]
    for layer in cli_layers:
        require_read(command, layer)
    layers = [*(without_other_commands_keys(command, read_user_file(file)) for file in files), *cli_layers]
    settings = merge_with_defaults(layers)
    if reads(command, "policy"):
        settings = _policy_settings(settings.policy, command, settings, layers, cli_layers)
    elif command == "nightly" and (settings.candidate or settings.nightly.train):
        settings = _nightly_settings(settings, layers)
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


def _nightly_settings(user: Settings, layers: list[dict[str, Any]]) -> Settings:
    """Return the settings under which `nightly` compares policies. If theirs differ, the user must choose."""
    compared, kind = {}, "student"
    if user.candidate:
        compared["candidate"] = _policy_settings(user.candidate, "nightly", user, layers, [])
        kind = parse_policy(read_policy_file(user.candidate, user))[0].kind
    with suppress(RunFailed):  # The command itself reports an unreachable MLflow server.
        compared["champion"] = _policy_settings(champion_name(kind, user), "nightly", user, layers, [])
    common = user if user.nightly.train else compared["candidate"]
    for role, policy_settings in compared.items():
        differences = ", ".join(changes_from(common, policy_settings))
        require(
            not differences,
            f"the {role} was trained with {differences}, unlike what it would be compared with. Set those"
            " keys to choose one env for both, or leave the comparison out with nightly.train=false",
        )
    return common


def _policy_settings(
    name: str, command: str, user: Settings, layers: list[dict[str, Any]], cli_layers: list[dict[str, Any]]
) -> Settings:
    given = {key for layer in layers for key, _ in flatten(layer)}
    data = read_policy_file(name, user)
    try:
        policy, provenance = parse_policy(data)
        layer = trained_settings(provenance, given, user.shapes, needs_object=reads(command, "object"))
        settings = merge_with_defaults(layers, under=layer)
    except (UnreadableFile, BadInput) as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadInput(f"cannot use the policy {name!r}: its record of its training is damaged") from error
    require(
        policy.uses_cameras or not any("cameras" in layer for layer in cli_layers),
        f"cameras has no effect on the policy {name!r}, since a teacher uses none",
    )
    return settings
