"""Applying a variant to the settings, and listing how two sets of settings differ."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.errors import BadInput

from .env_configs import EnvConfigs
from .load import load_settings, merge_and_check, read_conf
from .margins import check_training
from .schema import OPTIONS, Settings, flatten

_ENV_KEYS = ("cameras", "conditions", "grasp", "object", "position_input", "robot", "shapes", "task")
_EPISODE_KEYS = ("episodes", "eval_seeds", "protocol", "paper_protocol")


def with_variant(settings: Settings, name: str) -> Settings:
    """Return the settings with a variant merged over them. The `smoke` profile keeps its small sizes.

    `name` is a YAML file's path within conf/, or `PROFILE_student` for the student of another profile.
    """
    if name.endswith("_student"):
        layer = _student_layer(settings.profile, name.removesuffix("_student"))
    else:
        layer = read_conf(name)
    try:
        variant = merge_and_check(settings, [within_profile(settings.profile, layer)])
        check_training(EnvConfigs.of(variant), variant.teacher, variant.student)
        return variant
    except BadInput as error:
        raise BadInput(f"your settings do not suit the variant {Path(name).name}: {error}") from error


def within_profile(profile: str, layer: dict[str, Any]) -> dict[str, Any]:
    """Return a recipe's layer, without what would undo the small sizes of the `smoke` profile."""
    return _without(layer, read_conf("profiles/smoke")) if profile == "smoke" else layer


def as_override(key: str, value: Any) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def changes_from(baseline: Settings, settings: Settings) -> list[str]:
    """List, as `key=value` overrides, the differences from `baseline` that can change a result."""
    before = dict(flatten(asdict(baseline)))
    return [
        as_override(key, value)
        for key, value in flatten(asdict(settings))
        if value != before.get(key) and key.partition(".")[0] not in OPTIONS and ".resources." not in key
    ]


def env_overrides(settings: Settings) -> list[str]:
    return _changes_under(_ENV_KEYS, settings)


def changes_to_scoring(settings: Settings) -> list[str]:
    return _changes_under(_ENV_KEYS + _EPISODE_KEYS, settings)


def _changes_under(keys: tuple[str, ...], settings: Settings) -> list[str]:
    changes = changes_from(load_settings(), settings)
    return [change for change in changes if re.split("[.=]", change)[0] in keys]


def _student_layer(profile: str, other_profile: str) -> dict[str, Any]:
    """Return only what differs between the two profiles' students, so that the user's other changes stay."""
    before, after = (asdict(load_settings([f"profile={name}"]).student) for name in (profile, other_profile))
    return {"student": _differing(after, before)}


def _differing(layer: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _differing(value, other.get(key, {})) if isinstance(value, dict) else value
        for key, value in layer.items()
        if value != other.get(key)
    }


def _without(layer: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, other.get(key, {})) if isinstance(value, dict) else value
        for key, value in layer.items()
        if isinstance(value, dict) or key not in other
    }
