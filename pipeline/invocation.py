"""The settings of one command: the user's, over those of the policy that it uses, over the defaults."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aerograsp.policies.files import UnreadableFile, parse_policy

from .errors import BadInput, require
from .evaluation.lookup import read_policy_file
from .settings.changes import changes_from
from .settings.checks import check
from .settings.command_keys import reads, require_effect, require_read, without_other_commands_keys
from .settings.load import layered, read_user_file, read_word
from .settings.margins import check_scoring, check_training
from .settings.schema import Settings, flatten
from .settings.trained import trained_settings


def command_settings(command: str, words: Sequence[str] = (), files: Sequence[Path] = ()) -> Settings:
    """Raise BadInput for anything in them that the command could not use, or would ignore."""
    typed = [read_word(word) for word in words]
    for layer in typed:
        require_read(command, layer)
    chosen = [*(without_other_commands_keys(command, read_user_file(file)) for file in files), *typed]
    settings = layered(chosen)
    if policy := settings.policy if reads(command, "policy") else settings.candidate:
        own, settings = settings, _over_the_policys(policy, command, settings, chosen, typed)
        if command == "nightly" and settings.nightly.train:
            differences = ", ".join(changes_from(own, settings))
            require(
                not differences,
                f"the candidate was trained with {differences}, and tonight's training would not be. Set"
                " those keys for both, or nightly.train=false",
            )
    check(settings)
    for layer in typed:
        require_effect(command, layer, settings)
    if reads(command, "teacher") and (command != "nightly" or settings.nightly.train):
        check_training(settings, with_student=reads(command, "student"))
    if reads(command, "condition"):
        check_scoring(settings, settings.condition)
    if reads(command, "nightly.condition"):
        check_scoring(settings, settings.nightly.condition)
    return settings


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
        policy.sighted or not any("cameras" in layer for layer in typed),
        f"cameras has no effect on the policy {name!r}, since a teacher uses none",
    )
    return settings
