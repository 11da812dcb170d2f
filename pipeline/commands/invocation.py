"""The settings of one command: the user's, over those of the policy that it uses, over the defaults."""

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
from aerograsp.pipeline.settings.load import layered, read_override, read_user_file
from aerograsp.pipeline.settings.margins import check_conditions, check_training
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.trained import trained_settings
from aerograsp.policies.files import UnreadableFile, parse_policy


def resolve(
    command: str, overrides: Sequence[str] = (), files: Sequence[Path] = ()
) -> tuple[Settings, EnvConfigs]:
    """Raise BadInput for anything in them that the command could not use, or would ignore."""
    typed = [read_override(override) for override in overrides]
    for layer in typed:
        require_read(command, layer)
    chosen = [*(without_other_commands_keys(command, read_user_file(file)) for file in files), *typed]
    settings = layered(chosen)
    if reads(command, "policy"):
        settings = _over_the_policys(settings.policy, command, settings, chosen, typed)
    elif command == "nightly" and (settings.candidate or settings.nightly.train):
        settings = _one_world_for_all(settings, chosen)
    env_configs = check(settings)
    for layer in typed:
        require_effect(command, layer, settings)
    if reads(command, "teacher") and (command != "nightly" or settings.nightly.train):
        check_training(env_configs, settings.teacher, settings.student if reads(command, "student") else None)
    for key, condition in (
        ("condition", settings.condition),
        ("nightly.condition", settings.nightly.condition),
    ):
        if reads(command, key):
            check_conditions(env_configs, [condition])
    return settings, env_configs


def _one_world_for_all(own: Settings, chosen: list[dict[str, Any]]) -> Settings:
    """A night compares policies in one world. Where their own settings differ, the user must choose it."""
    compared, kind = {}, "student"
    if own.candidate:
        compared["candidate"] = _over_the_policys(own.candidate, "nightly", own, chosen, [])
        kind = parse_policy(read_policy_file(own.candidate, own))[0].kind
    with suppress(RunFailed):  # the night itself reports a server that is away
        compared["champion"] = _over_the_policys(champion_name(kind, own), "nightly", own, chosen, [])
    world = own if own.nightly.train else compared["candidate"]
    for role, theirs in compared.items():
        differences = ", ".join(changes_from(world, theirs))
        require(
            not differences,
            f"the {role} was trained with {differences}, unlike what it would be compared with. Set those"
            " keys to choose one world for both, or leave the comparison out with nightly.train=false",
        )
    return world


def _over_the_policys(
    name: str, command: str, own: Settings, chosen: list[dict[str, Any]], typed: list[dict[str, Any]]
) -> Settings:
    given = {key for layer in chosen for key, _ in flatten(layer)}
    data = read_policy_file(name, own)
    try:
        policy, provenance = parse_policy(data)
        layer = trained_settings(provenance, given, own.shapes, needs_object=reads(command, "object"))
        settings = layered(chosen, under=layer)
    except (UnreadableFile, BadInput) as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadInput(f"cannot use the policy {name!r}: its record of its training is damaged") from error
    require(
        policy.uses_cameras or not any("cameras" in layer for layer in typed),
        f"cameras has no effect on the policy {name!r}, since a teacher uses none",
    )
    return settings
