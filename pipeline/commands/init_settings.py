"""The settings of a command that fine-tunes a policy."""

from dataclasses import asdict
from functools import reduce
from typing import Any

from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.evaluation.lookup import fixed_name, read_policy_file
from aerograsp.pipeline.evaluation.teachers import find_teacher
from aerograsp.pipeline.settings.changes import within_profile
from aerograsp.pipeline.settings.init_layer import object_set_layer, student_layer, teacher_layer
from aerograsp.pipeline.settings.load import merge_with_defaults, read_conf
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.trained import trained_settings
from aerograsp.policies.files import UnreadableFile, parse_policy
from aerograsp.policies.networks.policy import Policy

from .policy_settings import require_known_task


def with_init_settings(command: str, user: Settings, layers: list[dict[str, Any]]) -> Settings:
    """Return the settings with the defaults of `init`, and with its teacher named if it is a student."""
    # A stopped command must not take its own policies for `latest` when it is repeated.
    name = fixed_name(user.init or "", user, finished_only=True)
    teacher = user.init_teacher and fixed_name(user.init_teacher, user, finished_only=True)
    policy, provenance = _parsed(name, user)
    if policy.kind == "teacher":
        require(not teacher, f"init_teacher is for a student, and {name!r} is a teacher")
    else:
        teacher = teacher or find_teacher(name, policy, provenance, user)
        if command == "teacher":
            name, teacher = teacher, None
            policy, provenance = _parsed(name, user)
    layers = [*layers, {"init": name, "init_teacher": teacher}]
    given = {key for layer in layers for key, _ in flatten(layer)}
    try:
        layer = _recorded_layer(policy, provenance, given, user)
        require_known_task(layer, given, user, provenance)
        return merge_with_defaults(layers, under=within_profile(user.profile, layer))
    except BadInput as error:
        raise BadInput(f"cannot start from the policy {name!r}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadInput(
            f"cannot start from the policy {name!r}: its record of its training is damaged"
        ) from error


def _parsed(name: str, user: Settings) -> tuple[Policy, dict[str, Any]]:
    try:
        return parse_policy(read_policy_file(name, user))
    except UnreadableFile as error:
        raise BadInput(f"cannot start from the policy {name!r}: {error}") from error


def _recorded_layer(
    policy: Policy, provenance: dict[str, Any], given: set[str], user: Settings
) -> dict[str, Any]:
    recipe, defaults = provenance["recipe"], merge_with_defaults([{"profile": user.profile}])
    parts = [trained_settings(provenance, given, user.shapes)]
    require(
        "meshes" not in recipe["world"]["object"]
        or bool(given & {"object.meshes", "object.mesh", "object.shape"}),
        "it was trained on a set of meshes that it does not embed; give object.meshes= or object.shape=",
    )
    if "object.mesh" not in given:
        parts.append(object_set_layer(recipe["world"]["object"]))
    if policy.kind == "teacher":
        parts.append(teacher_layer(recipe, [term.name for term in policy.terms], defaults))
    else:
        parts.append(student_layer(recipe, defaults))
    parts.append({policy.kind: read_conf("fine_tuning")[policy.kind]})
    parts.append({"network": asdict(policy.widths) | {"encoder": list(policy.widths.encoder)}})
    return reduce(_merged, parts)


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: _merged(under[key], value) for key, value in over.items() if isinstance(under.get(key), dict)
    }
    return under | over | nested
