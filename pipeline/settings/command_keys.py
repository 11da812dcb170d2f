"""Which settings each command reads. A `key=value` override of any other setting is refused."""

from typing import Any

from aerograsp.pipeline.core.errors import BadInput, require

from .declarations import readers_of
from .load import ENV_FILE_KEYS
from .schema import Settings, flatten

# For a key that a command does not read, these are the keys that the user may have meant.
_SUGGESTIONS = {
    "seeds": ("eval_seeds", "nightly.seed"),
    "eval_seeds": ("nightly.seed", "validation.seed"),
    "episodes": ("episode", "rehearsal.flights", "nightly.episodes", "validation.episodes"),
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
        if meant := [other for other in _SUGGESTIONS.get(key, ()) if reads(command, other)]:
            message += f"; did you mean {meant[0]}?"
        raise BadInput(message)


def require_effect(command: str, layer: dict[str, Any], settings: Settings) -> None:
    """Refuse an override that the command reads only when another setting has another value."""
    if command in ("evaluate", "play", "rehearse"):
        for name in layer.get("conditions", {}):
            require(name == settings.condition, f"conditions.{name} has no effect without condition={name}")
        for name in layer.get("shapes", {}):
            used = settings.object.shape in (name, "random")  # random shapes avoid the named ones
            require(used, f"shapes.{name} has no effect without object.shape={name}")
    if command not in ("reproduce", "search", "check"):  # these may choose other shapes themselves
        for shape in {"procedural", "random"} & {*layer.get("object", {})}:
            require(
                shape == settings.object.shape, f"object.{shape} has no effect without object.shape={shape}"
            )
    if command == "nightly" and not settings.nightly.train:
        for key, _ in flatten(layer):
            unused = not reads("promote" if settings.candidate else "report", key) and reads("student", key)
            # A baseline needs the mesh and MJCF keys to find its files.
            unused &= key not in ENV_FILE_KEYS and key != "detach"
            require(not unused, f"{key} has no effect with nightly.train=false")
    require(not (settings.controller and "policy" in layer), "choose controller or policy, not both")
    require(bool(settings.init or not settings.init_teacher), "init_teacher has no effect without init")
    if settings.init_teacher and command in ("student", "pipeline"):
        for key, _ in flatten(layer):
            unused = key.startswith(("teacher.", "student.bc.")) and not key.startswith("teacher.resources.")
            require(not unused, f"{key} has no effect when init is a student, since that stage does not run")
    if "mesh_share" in layer.get("object", {}):
        is_mixed = settings.object.meshes and settings.object.shape != "cylinder"
        require(
            bool(is_mixed),
            "object.mesh_share has no effect unless object.meshes is mixed with an object.shape",
        )
    require(not (settings.debug and settings.dashboard), "dashboard has no effect with debug=true")
    if command in ("evaluate", "pipeline"):
        ignored = "episodes" if settings.protocol == "paper" else "paper_protocol"
        require(ignored not in layer, f"{ignored} has no effect with protocol={settings.protocol}")


def without_other_commands_keys(command: str, layer: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys of a config file that only other commands read, so that they cannot fail this one."""
    # Every command refuses an object that the robot cannot grasp, so the file's own object is always kept.
    return {
        name: value for name, value in layer.items() if reads(command, name) or name in ("object", "shapes")
    }
