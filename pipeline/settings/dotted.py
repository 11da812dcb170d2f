"""Expanding dotted keys, such as `object.mass`, into nested groups. A user's own name may contain a dot."""

import re
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from aerograsp.pipeline.core.errors import require

from .schema import Settings


def nested(key: str, value: Any) -> dict[str, Any]:
    return expanded({key: value})


def expanded(group: Any, schema: Any = Settings, prefix: str = "") -> Any:
    """Return the group with its dotted keys nested. What does not fit the schema is left for validation."""
    if not isinstance(group, dict) or not (is_dataclass(schema) or get_origin(schema) is dict):
        return group
    result: dict[str, Any] = {}
    for key, value in group.items():
        if is_dataclass(schema):
            name, _, rest = str(key).partition(".")
            inner_schema = get_type_hints(schema).get(name)
        else:
            inner_schema = get_args(schema)[1]
            name, rest = _split_after_name(str(key), value, inner_schema)
        inner = expanded({rest: value} if rest else value, inner_schema, f"{prefix}{name}.")
        _add(result, name, inner, prefix)
    return result


def _split_after_name(key: str, value: Any, schema: Any) -> tuple[str, str]:
    """Split a key such as `bottle (0.5L).mass` at the first dot that a field of `schema` follows."""
    if not is_dataclass(schema):
        return key, ""
    dot = re.search(rf"\.(?=({'|'.join(get_type_hints(schema))})(\.|$))", key)
    if not dot and not isinstance(value, dict):
        dot = re.search(r"\.(?=\D)", key)  # the field is misspelt, and validation will name it
    return (key[: dot.start()], key[dot.end() :]) if dot else (key, "")


def _add(group: dict[str, Any], name: str, value: Any, prefix: str) -> None:
    if name not in group:
        group[name] = value
        return
    require(isinstance(group[name], dict) and isinstance(value, dict), f"'{prefix}{name}' is given twice")
    for inner_name, inner in value.items():
        _add(group[name], inner_name, inner, f"{prefix}{name}.")
