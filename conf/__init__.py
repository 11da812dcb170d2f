"""The default recipes as YAML, and two helpers that the packages share: `setting` and `compiled.kernel`."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import MISSING, Field, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Declaration:
    """The properties of a setting other than its type, its default and its help (the docstring under it).

    The bounds apply to each number of a list or a mapping.
    """

    above: float | None = None
    at_least: float | None = 0
    at_most: float | None = None
    unit: str = ""
    is_range: bool = False
    """Whether the setting is a pair [lowest, highest]."""
    is_path: bool = False
    """Whether the setting is a path. In a config file, a path is relative to that file."""
    is_text: bool = False
    """Whether the value stays as it was typed, even if it looks like a number. A path always does."""
    commands: Collection[str] | None = None
    """The commands that read the setting. By default, they are those that read its group."""
    names_experiment: bool = True
    """False if the setting chooses what a command does with an experiment, and not which experiment."""


def setting(default: Any = MISSING, **properties: Any) -> Any:
    """Declare a dataclass field as a setting. With no default here, a YAML file in conf/ gives it."""
    metadata = {"setting": Declaration(**properties)}
    if default is MISSING:
        return field(metadata=metadata)
    if default.__hash__ is None:
        return field(default_factory=lambda: deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


def declaration_of(setting_field: Field) -> Declaration:
    return setting_field.metadata.get("setting", Declaration())
