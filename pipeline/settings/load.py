"""Loading settings from the defaults, a profile, the user's file and `key=value` overrides. The last wins."""

import difflib
import os
import re
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, is_dataclass, make_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast, get_args, get_origin, get_type_hints

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aerograsp import conf
from aerograsp.envs.mdp.grasp import reopening_grasp_model
from aerograsp.envs.tasks import TASKS, tasks_with
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .addresses import is_address
from .checks import check
from .declarations import DECLARATIONS
from .dotted import expanded, nested
from .mesh_lists import with_paths
from .plugins import read_plugins
from .schema import Settings
from .yaml_text import MAX_BYTES, read_yaml

_CONF = Path(conf.__file__).parent
_DEFAULTS = ("conditions", "objects", "teacher", "student")
POLICY_KEYS = ("policy", "candidate", "init", "init_teacher")
ENV_FILE_KEYS = ("object.mesh", "object.meshes", "robot.mjcf", "robot.urdf")
_PATH_KEYS = [key for key, declaration in DECLARATIONS.items() if declaration.is_path]
_TEXT_KEYS = _PATH_KEYS + [key for key, declaration in DECLARATIONS.items() if declaration.is_text]


def load_settings(overrides: Sequence[str] = (), files: Sequence[Path] = ()) -> Settings:
    check(settings := merge_with_defaults([*map(read_user_file, files), *map(read_override, overrides)]))
    return settings


def merge_with_defaults(user_layers: list[dict[str, Any]], under: dict[str, Any] | None = None) -> Settings:
    """Merge the defaults, the profile, `under` and the user's layers. Their values are not yet checked."""
    _check_structure(under := under or {}, Settings, "")
    profile = _last_given("profile", user_layers)
    require_choice("profile", profile, sorted(path.stem for path in (_CONF / "profiles").glob("*.yaml")))
    task, tasks = _last_given("task", [under, *user_layers]), TASKS
    if task not in tasks:
        plugins: list[str] = next(
            (layer["plugins"] for layer in reversed(user_layers) if "plugins" in layer), []
        )
        tasks = tasks_with(read_plugins(list(map(str, plugins))))
    require_choice("task", task, tasks)
    implied = {"grasp": reopening_grasp_model()} if tasks[task].sets_object_down else {}
    return _merged(_defaults(profile), [under, implied, *user_layers])


@cache
def _defaults(profile: str) -> Settings:
    """Return the defaults under a profile. Caching is safe, since `_merged` copies its base."""
    return _typed(Settings, [read_conf(name) for name in (*_DEFAULTS, f"profiles/{profile}")])


def _last_given(key: str, layers: list[dict[str, Any]]) -> str:
    return next((layer[key] for layer in reversed(layers) if key in layer), getattr(Settings, key))


def merge_and_check(base: Settings, layers: list[dict[str, Any]]) -> Settings:
    check(settings := _merged(base, layers))
    return settings


def _merged(base: Settings, layers: list[dict[str, Any]]) -> Settings:
    """Return a copy of `base` with the layers over it. OmegaConf is slow, so it gets only the keys given."""
    given = {
        key: kind for key, kind in get_type_hints(Settings).items() if any(key in each for each in layers)
    }
    schema = make_dataclass("Settings", given.items())
    changed = _typed(schema, [asdict(schema(**{key: getattr(base, key) for key in given})), *layers])
    return replace(deepcopy(base), **vars(changed))


def _typed(schema: type, layers: list[dict[str, Any]]) -> Any:
    try:
        return OmegaConf.to_object(
            OmegaConf.merge(schema, *map(_without_interpolation, filter(None, layers)))
        )
    except OmegaConfBaseException as error:
        raise BadInput(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def with_overrides(settings: Settings, values: dict[str, Any]) -> Settings:
    layers = [nested(key, value) for key, value in values.items()]
    for layer in layers:
        _check_structure(layer, Settings, "")
    return merge_and_check(settings, layers)


def read_conf(name: str) -> dict[str, Any]:
    return read_yaml((_CONF / f"{name}.yaml").read_bytes(), name) or {}


def read_user_file(file: Path) -> dict[str, Any]:
    text = read_at_most(MAX_BYTES, file, f"the config file {file}")
    require(bool(text.strip()), f"the config file {file} is empty")
    layer = read_yaml(text, str(file)) or {}
    if not isinstance(layer, dict):
        raise BadInput(f"{file} must contain `key: value` lines")
    _check_structure(layer := expanded(layer), Settings, "")
    _resolve_paths(layer, file.parent)
    return layer


def with_absolute_paths(settings: Settings) -> Settings:
    _resolve_paths(tree := asdict(settings), Path())
    return _typed(Settings, [tree])


def _resolve_paths(layer: dict[str, Any], folder: Path) -> None:
    """Make the layer's paths absolute. A symlink keeps its name, whose suffix gives the format."""

    def absolute(name: str) -> str:
        return str(user_path(str(folder)) / os.path.expanduser(name))  # noqa: PTH111

    for key in _PATH_KEYS:
        section, _, leaf = key.rpartition(".")
        group = layer.get(section) if section else layer
        name = isinstance(group, dict) and group.get(leaf)
        if not isinstance(name, str) or is_address(name):
            continue
        # A policy may also be given by its name, which can contain a dot.
        is_file = name.endswith(".safetensors") or (Path(name).suffix and os.path.isfile(absolute(name)))  # noqa: PTH113
        if key not in POLICY_KEYS or is_file:
            cast(dict[str, Any], group)[leaf] = absolute(name)
    if isinstance(objects := layer.get("object"), dict) and objects.get("meshes"):
        objects["meshes"] = with_paths(objects["meshes"], absolute)
    if isinstance(plugins := layer.get("plugins"), list):
        layer["plugins"] = [absolute(str(name)) for name in plugins]


def read_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not text:
        raise BadInput(f"expected key=value, but got {override!r}")
    if key in ENV_FILE_KEYS and text == "null":
        value = None
    elif key in _TEXT_KEYS or (key == "object.meshes" and not text.startswith(("[", "{"))):
        value = text  # It stays as it was typed, even if it looks like a number.
    else:
        value = read_yaml(text.encode(errors="replace"), key)
    _check_structure(layer := nested(key, value), Settings, "")
    return layer


def _check_structure(value: Any, schema: Any, key: str) -> None:
    """Refuse unknown keys and misplaced lists, since OmegaConf's messages for them do not help the user."""
    origin = get_origin(schema)
    if is_dataclass(schema) or origin is dict:
        if not isinstance(value, dict):
            raise BadInput(f"{key} is a group of settings, so it cannot be {value!r}")
        known = get_type_hints(schema) if origin is None else dict.fromkeys(value, get_args(schema)[1])
        for name, inner in value.items():
            full_key = f"{key}.{name}".lstrip(".")
            if name not in known:
                close = difflib.get_close_matches(str(name), list(known), n=1)
                hint = f" (did you mean {close[0]!r}?)" if close else ""
                raise BadInput(f"unknown key {full_key!r}{hint}; choose from: {', '.join(known)}")
            _check_structure(inner, known[name], full_key)
    elif origin in (list, tuple):
        if not isinstance(value, list) or (origin is tuple and len(value) != 2):
            expected = "a list of two values" if origin is tuple else "a list"
            raise BadInput(f"{key} must be {expected} in [ ], not {value!r}")
        for item in value:
            _check_structure(item, get_args(schema)[0], key)
    # OmegaConf would silently skip its MISSING marker, `???`.
    elif (isinstance(value, dict | list) and schema is not Any) or value == MISSING:
        raise BadInput(f"{key} takes a single value, not {value!r}")
    elif isinstance(value, int) and abs(value) > sys.float_info.max:  # OmegaConf would overflow
        raise BadInput(f"{key} must be a number below 2^32")
    elif isinstance(value, str) and "\0" in value:
        raise BadInput(f"{key} must not contain a null character")


def _without_interpolation(value: Any) -> Any:
    """Escape `${...}` in the user's text, which OmegaConf would expand, even to environment variables."""
    if isinstance(value, dict):
        return {name: _without_interpolation(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_interpolation(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
