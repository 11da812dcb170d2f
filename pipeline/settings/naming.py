"""The name of an experiment, and the changed settings that its default name is made from."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aerograsp.policies.config import shipped_policies

from .addresses import MLFLOW_SCHEMES
from .checks import LATEST
from .declarations import DECLARATIONS
from .load import POLICY_KEYS, merge_with_defaults
from .mesh_lists import listed_entries
from .schema import OPTIONS, Settings, flatten

_MAX_LENGTH = 42  # characters
_SHOWN_APART = ("profile", "seeds")


def changed_settings(settings: Settings) -> dict[str, str]:
    """Return, as text, each value that differs from the profile's and can change a result."""
    # A new condition or stage is compared with a blank one, so that only the keys that were given count.
    unchanged = merge_with_defaults([profile := {"profile": settings.profile}])
    blanks: list[dict[str, Any]] = [
        *({"conditions": {name: {}}} for name in settings.conditions.keys() - unchanged.conditions.keys()),
        *(
            {"teacher": {"stages": {name: {}}}}
            for name in settings.teacher.stages.keys() - unchanged.teacher.stages.keys()
        ),
    ]
    if blanks:
        unchanged = merge_with_defaults([profile, *blanks])
    defaults = dict(flatten(asdict(unchanged)))
    return {
        key: _as_text(key, value)
        for key, value in flatten(asdict(settings))
        if value != defaults.get(key) and key.partition(".")[0] not in (*OPTIONS, *_SHOWN_APART)
    }


def default_name(
    settings: Settings,
    cli_layers: Sequence[dict[str, Any]] = (),
    files: dict[str, dict[str, Any]] | None = None,
) -> str:
    """Return a name from the profile and from what the user changed, such as `smoke,gamma=0.9`.

    `files` gives each config file's layer by the file's stem, which stands for its changes if they are long.
    Changes that only follow from others are left out.
    """
    changes = short_changes(settings)

    def changed_by(layer: dict[str, Any]) -> list[str]:
        return [changes[key] for key, _ in flatten(layer) if key in changes]

    parts = [] if settings.profile == Settings.profile else [settings.profile]
    for stem, layer in (files or {}).items():
        in_file = changed_by(layer)
        parts += in_file if len(",".join(in_file)) <= _MAX_LENGTH else [folder_name(stem)]
    parts += [change for layer in cli_layers for change in changed_by(layer)]
    name = joined(list(dict.fromkeys(parts))) or "default"
    return f"{name}.yaml" if name in (LATEST, *shipped_policies()) else name  # `policy=` could not name it.


def short_changes(settings: Settings) -> dict[str, str]:
    """Return each change as `key=value` by its key, with as much of the key as tells it from the others."""
    keys = [key for key, _ in flatten(asdict(settings))]
    return {key: f"{_short_key(key, keys)}={text}" for key, text in changed_settings(settings).items()}


def joined(parts: list[str]) -> str:
    """Join as many parts as fit in a name, and count the rest."""
    count = len(parts)
    while count > 1 and len(",".join(parts[:count])) > _MAX_LENGTH:
        count -= 1
    more = f",+{len(parts) - count}" if count < len(parts) else ""
    return ",".join(parts[:count])[:_MAX_LENGTH] + more


def folder_name(name: str) -> str:
    """Return the name with only those characters that are safe in a path, a shell and an MLflow query."""
    return re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII)[:_MAX_LENGTH].strip("._-") or "run"


def _short_key(key: str, keys: list[str]) -> str:
    parts = key.split(".")
    for first in reversed(range(1, len(parts))):
        suffix = ".".join(parts[first:])
        if sum(f".{other}".endswith(f".{suffix}") for other in keys) == 1:
            return suffix
    return key


def _as_text(key: str, value: Any) -> str:
    """Format a value. A path is cut to its file's name, since a job's copy of the file is elsewhere."""
    if key == "plugins":
        value = [Path(name).name for name in value]
    elif value and key == "object.meshes":
        value = [Path(entry.file).name for entry in listed_entries(value)]
    elif key in POLICY_KEYS and str(value).startswith(MLFLOW_SCHEMES):
        value = value.removesuffix("/policy.safetensors")
    elif value and key in DECLARATIONS and DECLARATIONS[key].is_path:
        value = Path(value).name.removesuffix(".safetensors")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace('"', "")
