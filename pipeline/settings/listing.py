"""Settings as commented YAML that `--config` takes back."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from typing import Any

from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.core.text_table import MAX_COLUMNS

from .load import with_absolute_paths
from .reference import help_lines
from .schema import Settings
from .yaml_text import dump_yaml


def settings_yaml(settings: Settings, groups: list[str]) -> str:
    """Return the settings, or only these groups or keys. A help line stands where its key first appears."""
    # A file's paths are relative to it, and it may be saved anywhere.
    settings = with_absolute_paths(settings)
    keys = list(_keys(asdict(settings)))
    for group in groups:
        hints = [key for key in keys if group.casefold() in key.casefold()][:5]
        require(
            group in keys,
            f"no group or key is named {group!r}; "
            + (
                f"these contain it: {', '.join(hints)}"
                if hints
                else f"choose from: {', '.join(vars(settings))}"
            ),
        )
    return "".join(_lines(settings, groups or list(vars(settings)), [], set()))


def _keys(tree: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted key of every group and every value."""
    for name, value in tree.items():
        yield f"{prefix}{name}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")


def _is_within(key: str, group: str) -> bool:
    return key == group or key.startswith(f"{group}.")


def _lines(node: Any, groups: list[str], path: list[str], explained: set[str]) -> Iterator[str]:
    owner: type = type(node)
    texts = help_lines(owner) if is_dataclass(node) else {}
    indent = "  " * len(path)
    for name, value in (vars(node) if is_dataclass(node) else node).items():
        key = ".".join([*path, name])
        if not any(_is_within(key, group) or _is_within(group, key) for group in groups):
            continue
        if (text := texts.get(name)) and text not in explained:
            explained.add(text)
            margin = f"{indent}# "
            yield textwrap.fill(text, MAX_COLUMNS, initial_indent=margin, subsequent_indent=margin) + "\n"
        if is_dataclass(value) or (isinstance(value, dict) and value):
            yield textwrap.indent(dump_yaml(name, {}).removesuffix(" {}\n"), indent) + "\n"
            yield from _lines(value, groups, [*path, name], explained)
        else:
            yield textwrap.indent(dump_yaml(name, value), indent)
