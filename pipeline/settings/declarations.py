"""Looking up each setting's declaration in the schema, and checking its bounds."""

import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, get_args, get_origin, get_type_hints

from aerograsp.conf import Declaration, declaration_of
from aerograsp.pipeline.core.errors import require

from .schema import Settings

_LARGEST = 2**32


def declared(
    schema: Any = Settings, prefix: str = "", commands: Any = ()
) -> Iterator[tuple[str, Any, Declaration]]:
    """Yield each key, the dataclass that has it, and its declaration. `NAME` stands for a user's own name."""
    for field in fields(schema):
        declaration, field_type = declaration_of(field), get_type_hints(schema)[field.name]
        declaration = replace(declaration, commands=declaration.commands or commands)
        yield f"{prefix}{field.name}", schema, declaration
        if is_dataclass(field_type):
            yield from declared(field_type, f"{prefix}{field.name}.", declaration.commands)
        elif get_origin(field_type) is dict and is_dataclass(entry_type := get_args(field_type)[1]):
            yield from declared(entry_type, f"{prefix}{field.name}.NAME.", declaration.commands)


DECLARATIONS = {key: declaration for key, _, declaration in declared()}


def readers_of(key: str) -> list[str]:
    while key not in DECLARATIONS:
        key = key.rpartition(".")[0]
    return sorted(DECLARATIONS[key].commands or ())


def check_bounds(value: Any, key: str = "", declaration: Declaration = Declaration()) -> None:  # noqa: B008
    if is_dataclass(value):
        for field in fields(value):
            check_bounds(getattr(value, field.name), f"{key}.{field.name}".lstrip("."), declaration_of(field))
    elif isinstance(value, dict):
        for name, inner in value.items():
            check_bounds(inner, f"{key}.{name}", declaration)
    elif isinstance(value, list | tuple):
        for inner in value:
            check_bounds(inner, key, declaration)
        if declaration.is_range:
            require(value[0] <= value[1], f"{key} must be [lowest, highest], not {list(value)}")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        require(
            abs(value) < _LARGEST and math.isfinite(value), f"{key} must be a number below 2^32, not {value}"
        )
        low, high = declaration.at_least, declaration.at_most
        within = (low is None or value >= low) and (high is None or value <= high)
        above = declaration.above is None or value > declaration.above
        require(within and above, f"{key} must be {describe_bounds(declaration)}, not {value}")


def describe_bounds(declaration: Declaration) -> str:
    above, low, high = declaration.above, declaration.at_least, declaration.at_most
    if low and high:
        return f"from {low} to {high} {declaration.unit}".rstrip()
    limits = []
    if above is not None:
        limits.append(f"above {above}")
    elif low is not None:
        limits.append(f"{low} or more")
    if high is not None:
        limits.append(f"at most {high} {declaration.unit}".rstrip())
    return " and ".join(limits)
