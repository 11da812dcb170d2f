"""The settings that a policy was trained with, from its file. They are the defaults wherever it is used."""

import re
import tempfile
from base64 import b64decode, b64encode
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.objects.primitives import Cylinder, Solid
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.mjcf import Mjcf
from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import BadInput

_TRAINED_SHAPE = "trained"


def embedded_files(env_config: EnvConfig) -> dict[str, str]:
    """Return the robot's MJCF and the object's mesh in base64, where the config has only their digests."""
    files = {}
    if isinstance(env_config.robot, Mjcf):
        files["robot"] = env_config.robot.text.content.encode()
    if mesh := getattr(env_config.object, "file", None):
        files["object"] = mesh.content
    return {name: b64encode(data).decode() for name, data in files.items()}


def trained_settings(
    provenance: dict[str, Any], given: set[str], shapes: dict[str, Solid], needs_object: bool = True
) -> dict[str, Any]:
    """Return a layer of settings to go under the user's, whose dotted keys are `given`.

    A user's own MJCF, shape or mesh replaces the policy's whole robot or object. Other keys replace a value.
    """
    # A stage may train for another task than its run's, but it is always validated on the run's.
    trained = provenance.get("recipe", {}).get("validation_world", {})
    files = provenance.get("files", {})
    layer = {key: trained[key] for key in ("task", "grasp", "cameras") if trained.get(key) is not None}
    if "robot.mjcf" not in given:
        layer |= _robot(trained.get("robot", {}), files, any(key.startswith("robot.") for key in given))
    if not given & {"object.shape", "object.mesh"}:
        layer |= _object(trained, files, shapes, needs_object)
    return layer


def is_embedded(path: str) -> bool:
    """Say whether a setting's file came out of a policy file, and so lasts only as long as this process."""
    return Path(path).is_relative_to(_scratch().name)


def _robot(robot: dict[str, Any], files: dict[str, str], described: bool) -> dict[str, Any]:
    if "text" not in robot:
        return {"robot": {each.name: robot[each.name] for each in fields(Design) if each.name in robot}}
    if "robot" in files:
        return {"robot": {"mjcf": _extracted(files["robot"], "trained-robot.xml")}}
    if not described:
        raise BadInput("it was trained for a robot from an MJCF file that it does not hold; give robot.mjcf=")
    return {}


def _object(
    trained: dict[str, Any], files: dict[str, str], shapes: dict[str, Solid], needed: bool
) -> dict[str, Any]:
    """A policy that was trained on a set of objects supplies none."""
    source, layer = trained.get("object", {}), {}
    if "radius" in source:
        wanted = {name: source[name] for name, usual in asdict(Cylinder()).items() if source[name] != usual}
    elif "parts" in source:
        named = [name for name, solid in shapes.items() if asdict(solid) | {"mass": source["mass"]} == source]
        if not named:
            layer["shapes"] = {_TRAINED_SHAPE: source}
        wanted = {"shape": named[0] if named else _TRAINED_SHAPE, "mass": source["mass"]}
    elif "object" in files and re.fullmatch(r"\.\w{3}", source["suffix"]):
        wanted = {name: source[name] for name in ("units", "up", "grasp_point", "mass")}
        wanted["mesh"] = _extracted(files["object"], f"trained-object{source['suffix']}")
    elif "item" in source and needed:
        raise BadInput("it was trained on a mesh that it does not hold; give object.mesh= or object.shape=")
    else:
        return {}
    yaws_deg = trained.get("yaws_deg", [0])
    if yaws_deg != [0] or "mesh" in wanted:
        wanted["yaws_deg"] = yaws_deg
    return layer | {"object": wanted}


def _extracted(encoded: str, name: str) -> str:
    data = b64decode(encoded)
    path = Path(_scratch().name, checksum(data), name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return str(path)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Python removes it when the process ends."""
    return tempfile.TemporaryDirectory(prefix="aerograsp-")
