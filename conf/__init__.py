"""The default recipes as YAML, and `setting`, with which every setting is declared."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import MISSING, Field, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Declaration:
    """All that is declared of a setting but its type, its default and the docstring that is its help.

    The bounds apply to each number of a list or a mapping.
    """

    above: float | None = None
    at_least: float | None = 0
    at_most: float | None = None
    unit: str = ""
    is_range: bool = False
    """Its two values are [lowest, highest]."""
    is_path: bool = False
    """In a config file it is relative to that file."""
    is_text: bool = False
    """It stays as it was typed, even if it looks like a number. So does a path."""
    commands: Collection[str] | None = None
    """The commands that read it. By default, they are those that read its group."""
    names_experiment: bool = True
    """False if it chooses what a command does with an experiment, and not which experiment that is."""


def setting(default: Any = MISSING, **declared: Any) -> Any:
    """Declare a dataclass field as a setting. With no default here, a YAML file in conf/ gives it."""
    metadata = {"setting": Declaration(**declared)}
    if default is MISSING:
        return field(metadata=metadata)
    if default.__hash__ is None:
        return field(default_factory=lambda: deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


def declaration_of(declared: Field) -> Declaration:
    return declared.metadata.get("setting", Declaration())
