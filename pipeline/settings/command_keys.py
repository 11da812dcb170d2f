"""Which settings each command reads. A `key=value` word for any other is refused."""

from typing import Any

from aerograsp.pipeline.core.errors import BadInput, require

from .declarations import readers_of
from .load import WORLD_FILE_KEYS
from .schema import Settings, flatten

# What the user probably meant, if the command reads one of these.
_INSTEAD = {
    "seeds": ("eval_seeds", "nightly.seed"),
    "eval_seeds": ("nightly.seed", "validation.seed"),
    "episodes": ("episode", "nightly.episodes", "validation.episodes"),
    "episode": ("episodes",),
    "condition": ("nightly.condition", "teacher.stages.full.conditions"),
    "policy": ("candidate",),
}


def reads(command: str, key: str) -> bool:
    return command in readers_of(key)


def require_read(command: str, layer: dict[str, Any]) -> None:
    for key, value in flatten(layer):
        if reads(command, key):
            continue
        readers = [other for other in readers_of(key) if other != "check"]
        message = f"{command} does not read {key}={value}, which is for the {', '.join(readers)} command"
        message += "s" if len(readers) > 1 else ""
        if meant := [other for other in _INSTEAD.get(key, ()) if reads(command, other)]:
            message += f"; did you mean {meant[0]}?"
        raise BadInput(message)


def require_effect(command: str, layer: dict[str, Any], settings: Settings) -> None:
    """Refuse a word that the command reads only when another setting has another value."""
    if command in ("evaluate", "play"):
        for name in layer.get("conditions", {}):
            require(name == settings.condition, f"conditions.{name} has no effect without condition={name}")
        for name in layer.get("shapes", {}):
            used = settings.object.shape in (name, "random")  # random shapes keep unlike all named ones
            require(used, f"shapes.{name} has no effect without object.shape={name}")
    if command not in ("reproduce", "search", "check"):  # these may choose other shapes themselves
        for shape in {"procedural", "random"} & {*layer.get("object", {})}:
            require(
                shape == settings.object.shape, f"object.{shape} has no effect without object.shape={shape}"
            )
    if command == "nightly" and not settings.nightly.train:
        for key, _ in flatten(layer):
            unused = not reads("promote" if settings.candidate else "report", key) and reads("student", key)
            # A baseline finds its files where these say.
            unused &= key not in WORLD_FILE_KEYS and key != "detach"
            require(not unused, f"{key} has no effect with nightly.train=false")
    if command in ("evaluate", "pipeline"):
        unused = "episodes" if settings.protocol == "paper" else "paper_protocol"
        require(unused not in layer, f"{unused} has no effect with protocol={settings.protocol}")


def without_other_commands_keys(command: str, layer: dict[str, Any]) -> dict[str, Any]:
    """Leave out of a config file what only other commands read, so that it cannot get in this one's way."""
    # An object that the robot could not take is refused by any command, so the file's own is always kept.
    return {
        name: value for name, value in layer.items() if reads(command, name) or name in ("object", "shapes")
    }
