"""One set of settings beside another: a variant of it, and what differs."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.errors import BadInput

from .env_configs import EnvConfigs
from .load import load_settings, merged, read_conf
from .margins import check_training
from .schema import OPTIONS, Settings, flatten

_WORLD = ("cameras", "conditions", "grasp", "object", "robot", "shapes", "task")
_COUNTING = ("episodes", "eval_seeds", "protocol", "paper_protocol")


def with_variant(settings: Settings, name: str) -> Settings:
    """A file on top, by its path within conf, or `PROFILE_student`. The `smoke` profile keeps its sizes."""
    if name.endswith("_student"):
        layer = _student_layer(settings.profile, name.removesuffix("_student"))
    else:
        layer = read_conf(name)
    if settings.profile == "smoke":
        layer = _without(layer, read_conf("profiles/smoke"))
    try:
        variant = merged([asdict(settings), layer])
        check_training(EnvConfigs.of(variant), variant.teacher, variant.student)
        return variant
    except BadInput as error:
        raise BadInput(f"your settings do not suit the variant {Path(name).name}: {error}") from error


def as_override(key: str, value: Any) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def changes_from(usual: Settings, settings: Settings) -> list[str]:
    """As `key=value`, for the settings that can change a result."""
    before = dict(flatten(asdict(usual)))
    return [
        as_override(key, value)
        for key, value in flatten(asdict(settings))
        if value != before.get(key) and key.partition(".")[0] not in OPTIONS and ".resources." not in key
    ]


def changes_to_the_world(settings: Settings) -> list[str]:
    return _changes_under(_WORLD, settings)


def changes_to_scoring(settings: Settings) -> list[str]:
    return _changes_under(_WORLD + _COUNTING, settings)


def _changes_under(keys: tuple[str, ...], settings: Settings) -> list[str]:
    return [each for each in changes_from(load_settings(), settings) if re.split("[.=]", each)[0] in keys]


def _student_layer(own: str, other: str) -> dict[str, Any]:
    """What differs between the two profiles' students, so that the user's other changes stay."""
    before, after = (asdict(load_settings([f"profile={name}"]).student) for name in (own, other))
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
