"""The reference page of all settings, made from the schema. `make docs` writes it to docs/settings.md."""

import ast
import inspect
import json
import textwrap
from dataclasses import asdict
from functools import cache
from itertools import groupby, pairwise
from typing import Any, get_type_hints

from aerograsp.envs.sim.conditions import Condition
from aerograsp.pipeline.core.text_table import MAX_COLUMNS

from .declarations import declared, describe_bounds, readers_of
from .load import merge_with_defaults
from .schema import COMMANDS, Settings, TeacherStage

_MAX_DEFAULT_LENGTH = 60  # characters
_HELP_MARGIN = " " * 24
_INTRODUCTION = """# Settings

`make docs` generates this page from the declarations in `pipeline/settings/schema.py`.
[Commands](configuration.md) says how to set a key. The defaults are those of the `fast` profile.
`NAME` stands for a name of your choice, and the defaults under it are those of a new entry."""


def reference_page() -> str:
    defaults, rows = asdict(merge_with_defaults([])), []
    for key, owner, declaration in declared():
        name = key.rpartition(".")[2]
        if (text := help_lines(owner).get(name)) and not isinstance(defaults.get(key), dict):
            is_number = any(kind in str(get_type_hints(owner)[name]) for kind in ("int", "float"))
            bounds = describe_bounds(declaration) if is_number else ""
            row = [f"`{key}`", _default(key, owner, defaults), bounds, text, _readers(key)]
            rows.append((key.partition(".")[0] if "." in key else "General", row))
    rows.sort(key=lambda row: row[0] != "General")
    lines = [_INTRODUCTION]
    for title, group in groupby(rows, key=lambda row: row[0]):
        lines += ["", f"## {title}", "", "| Key | Default | Bounds | Meaning | Read by |"]
        lines.append("|---|---|---|---|---|")
        lines += [f"| {' | '.join(row)} |" for _, row in group]
    return "\n".join(lines) + "\n"


def command_help(command: str) -> str:
    """List the top-level keys that a command reads, with their defaults and help, and then its groups."""
    defaults, texts, lines, groups = asdict(merge_with_defaults([])), help_lines(Settings), [], []
    for key in sorted(key for key in defaults if command in readers_of(key) and key != "default_name"):
        if isinstance(defaults[key], dict):
            groups.append(f"  {key:16}{texts[key]}")
            continue
        given = f"  {key}={_default(key, Settings, defaults).strip('`').replace(', ', ',')}"
        text = textwrap.fill(
            texts[key], MAX_COLUMNS, initial_indent=_HELP_MARGIN, subsequent_indent=_HELP_MARGIN
        )
        lines.append(given + text[len(given) :] if len(given) < len(_HELP_MARGIN) else f"{given}\n{text}")
    sections = {
        "settings, with their defaults:": lines,
        "groups of settings, whose keys `aerograsp config GROUP` lists:": groups,
    }
    return "\n\n".join("\n".join([title, *items]) for title, items in sections.items() if items)


@cache
def help_lines(owner: type) -> dict[str, str]:
    """Return the docstring that follows each field of a dataclass and its bases, by the field's name."""
    lines = {}
    for cls in owner.__mro__[:-1]:
        for field, text in pairwise(ast.parse(inspect.getsource(cls)).body[0].body):  # type: ignore[attr-defined]
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                lines[ast.unparse(field.target)] = ast.literal_eval(text.value)
    return lines


def _default(key: str, owner: Any, defaults: Any) -> str:
    if "NAME" in key:  # show the default of a new entry
        group, _, key = key.partition(".NAME.")
        if group == "shapes":
            return f"`{owner.grasp_height}`" if key == "grasp_height" else "required"
        defaults = asdict(Condition() if group == "conditions" else TeacherStage())
    for part in key.split("."):
        defaults = defaults[part]
    text = defaults if isinstance(defaults, str) else json.dumps(defaults).replace('"', "")
    return f"`{text}`" if len(text) <= _MAX_DEFAULT_LENGTH else "see `conf/`"


def _readers(key: str) -> str:
    readers = readers_of(key)
    others = sorted(set(COMMANDS) - set(readers))
    if len(others) < len(readers):
        return f"all but {', '.join(others)}" if others else "all"
    return ", ".join(readers)


if __name__ == "__main__":
    print(reference_page(), end="")
