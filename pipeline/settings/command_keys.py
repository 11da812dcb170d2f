"""Which settings each command reads. A `key=value` word for any other is refused."""

from typing import Any

from aerograsp.pipeline.errors import BadInput, require

from .schema import Settings, flatten

_GENERAL = ("profile", "home", "storage", "patience_s")
_OUT = ("out", "overwrite")
_WORLD = ("task", "grasp", "robot", "object", "shapes", "conditions")
_COUNTING = ("eval_seeds", "episodes", "protocol", "paper_protocol")
_TEACHER = (*_OUT, *_WORLD, "seeds", "plugins", "validation", "teacher", "detach")
_STUDENT = (*_TEACHER, "student", "cameras")
_FLYING = (*_OUT, *_WORLD, "policy", "cameras")

# A group stands for all of its keys.
_READS = {
    "pipeline": (*_STUDENT, *_COUNTING),
    "teacher": (*_TEACHER, "stage"),
    "student": _STUDENT,
    "evaluate": (*_FLYING, "condition", *_COUNTING),
    "play": (*_FLYING, "condition", "eval_seeds", "episode", "viewer"),
    "export": (*_OUT, "policy", "robot", "task", "grasp"),
    "search": (*_STUDENT, "search"),
    "reproduce": (*_STUDENT, *_COUNTING, "reproduce", "export", "port"),
    "report": (*_OUT, "export", "port"),
    "ui": ("port",),
    "check": (*_STUDENT, *_COUNTING, "stage", "search", "reproduce", "nightly"),
    "nightly": (*_STUDENT, "nightly", "candidate"),
    "promote": (*_FLYING, "nightly.condition", "nightly.seed", "nightly.episodes"),
    "bench": _OUT,
}
_SCORED_SET = ("object.procedural.count", "object.procedural.seed")
_TRAINING_SET = ("object.procedural.training_count",)
# Keys that it does not read, within groups that it does.
_SKIPS = dict.fromkeys(("teacher", "student", "search"), _SCORED_SET) | dict.fromkeys(
    ("evaluate", "play", "promote"), _TRAINING_SET
)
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
    return _is_within(key, (*_GENERAL, *_READS[command])) and not _is_within(key, _SKIPS.get(command, ()))


def require_read(command: str, layer: dict[str, Any]) -> None:
    for key, value in flatten(layer):
        if reads(command, key):
            continue
        readers = [other for other in _READS if other != "check" and reads(other, key)]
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
    if command in ("evaluate", "pipeline"):
        unused = "episodes" if settings.protocol == "paper" else "paper_protocol"
        require(unused not in layer, f"{unused} has no effect with protocol={settings.protocol}")


def without_other_commands_keys(command: str, layer: dict[str, Any]) -> dict[str, Any]:
    """Leave out of a config file what only other commands read, so that it cannot get in this one's way."""
    groups = {key.partition(".")[0] for key in (*_GENERAL, *_WORLD, *_READS[command])}
    return {name: value for name, value in layer.items() if name in groups}


def _is_within(key: str, groups: tuple[str, ...]) -> bool:
    return any(f"{key}.".startswith(f"{group}.") for group in groups)
