"""The settings that a command takes from the files of the policies that it runs."""

from contextlib import suppress
from typing import Any

from aerograsp.envs.tasks import tasks_with
from aerograsp.pipeline.core.errors import BadInput, RunFailed, require
from aerograsp.pipeline.evaluation.lookup import champion_name, fixed_name, plugin_hint, read_policy_file
from aerograsp.pipeline.settings.changes import changes_from
from aerograsp.pipeline.settings.command_keys import reads
from aerograsp.pipeline.settings.load import merge_with_defaults
from aerograsp.pipeline.settings.plugins import read_plugins
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.trained import trained_settings
from aerograsp.policies.files import UnreadableFile, parse_policy


def with_policy_settings(
    command: str, user: Settings, layers: list[dict[str, Any]], cli_layers: list[dict[str, Any]]
) -> Settings:
    """Return the settings with the defaults that the command's policies record.

    `latest` or a run's name is replaced by an address, so that it means one policy for the whole command.
    """
    key = "policy" if reads(command, "policy") else "candidate"
    if name := getattr(user, key):
        layers = [*layers, {key: fixed_name(name, user)}]
        user = merge_with_defaults(layers)
    if key == "policy":
        return policy_settings(user.policy, command, user, layers, cli_layers)
    return _nightly_settings(user, layers) if user.candidate or user.nightly.train else user


def _nightly_settings(user: Settings, layers: list[dict[str, Any]]) -> Settings:
    """Return the settings under which `nightly` compares policies. If theirs differ, the user must choose."""
    compared, kind = {}, "student"
    if user.candidate:
        compared["candidate"] = policy_settings(user.candidate, "nightly", user, layers, [])
        kind = parse_policy(read_policy_file(user.candidate, user))[0].kind
    with suppress(RunFailed):  # The command itself reports an unreachable MLflow server.
        compared["champion"] = policy_settings(champion_name(kind, user), "nightly", user, layers, [])
    common = user if user.nightly.train else compared["candidate"]
    for role, trained_with in compared.items():
        differences = ", ".join(changes_from(common, trained_with))
        require(
            not differences,
            f"the {role} was trained with {differences}, unlike what it would be compared with. Set those"
            " keys to choose one env for both, or leave the comparison out with nightly.train=false",
        )
    return common


def require_known_task(
    layer: dict[str, Any], given: set[str], user: Settings, provenance: dict[str, Any]
) -> None:
    if (
        "task" in layer
        and "task" not in given
        and layer["task"] not in tasks_with(read_plugins(user.plugins))
    ):
        raise BadInput(f"its task, {layer['task']}, is not built in{plugin_hint(provenance)}")


def policy_settings(
    name: str, command: str, user: Settings, layers: list[dict[str, Any]], cli_layers: list[dict[str, Any]]
) -> Settings:
    given = {key for layer in layers for key, _ in flatten(layer)}
    data = read_policy_file(name, user)
    try:
        policy, provenance = parse_policy(data)
        layer = trained_settings(provenance, given, user.shapes, needs_object=reads(command, "object"))
        require_known_task(layer, given, user, provenance)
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
