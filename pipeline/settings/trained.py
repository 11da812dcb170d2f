"""The settings that a policy file records from its training. They are the defaults wherever it is used."""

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
_RECORDED_KEYS = ("task", "grasp", "cameras", "position_input")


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
    """Return the layer of settings that goes under the user's. `given` holds the user's dotted keys.

    A user's own MJCF, shape or mesh replaces the policy's whole robot or object. Other keys replace a value.
    """
    # A stage may train for another task than its run's, but it is always validated on the run's.
    trained = provenance.get("recipe", {}).get("validation_world", {})
    files = provenance.get("files", {})
    layer = {key: trained[key] for key in _RECORDED_KEYS if trained.get(key) is not None}
    # The interface names all the robot's cameras, and those are the default.
    if "cameras" in layer and len(layer["cameras"]) == _count_cameras(provenance):
        del layer["cameras"]
    if not given & {"robot.mjcf", "robot.urdf"}:
        layer |= _robot_layer(trained.get("robot", {}), files, any(key.startswith("robot.") for key in given))
    if "rate_controller" in trained:
        layer["robot"] = layer.get("robot", {}) | {"rate_controller": trained["rate_controller"]}
    if not given & {"object.shape", "object.mesh", "object.meshes"}:
        layer |= _object_layer(trained, files, shapes, needs_object)
    return layer


def is_embedded(path: str) -> bool:
    """Say whether a setting's file came out of a policy file, and so lasts only as long as this process."""
    return Path(path).is_relative_to(_scratch().name)


def _count_cameras(provenance: dict[str, Any]) -> int:
    """Count the cameras of the policy's robot. A file with no interface is for the default robot's two."""
    return sum(name.endswith("_camera_top") for name in provenance.get("interface", {})) or 2


def _robot_layer(robot: dict[str, Any], files: dict[str, str], user_gave_robot: bool) -> dict[str, Any]:
    if "text" not in robot:
        return {"robot": {field.name: robot[field.name] for field in fields(Design) if field.name in robot}}
    if "robot" in files:
        return {"robot": {"mjcf": _extracted(files["robot"], "trained-robot.xml")}}
    if not user_gave_robot:
        raise BadInput("it was trained for a robot whose MJCF file it does not embed; give robot.mjcf=")
    return {}


def _object_layer(
    trained: dict[str, Any], files: dict[str, str], shapes: dict[str, Solid], needed: bool
) -> dict[str, Any]:
    """Return the object's settings. They are empty for a policy that was trained on a set of objects."""
    source, layer = trained.get("object", {}), {}
    if "radius" in source:
        spec = {name: source[name] for name, default in asdict(Cylinder()).items() if source[name] != default}
    elif "parts" in source:
        named = [name for name, solid in shapes.items() if asdict(solid) | {"mass": source["mass"]} == source]
        if not named:
            layer["shapes"] = {_TRAINED_SHAPE: source}
        spec = {"shape": named[0] if named else _TRAINED_SHAPE, "mass": source["mass"]}
    elif "object" in files and re.fullmatch(r"\.\w{3}", source["suffix"]):
        spec = {name: source[name] for name in ("units", "up", "grasp_point", "mass")}
        spec["mesh"] = _extracted(files["object"], f"trained-object{source['suffix']}")
    elif "item" in source and needed:
        raise BadInput("it was trained on a mesh that it does not embed; give object.mesh= or object.shape=")
    else:
        return {}
    yaws_deg = trained.get("yaws_deg", [0])
    if yaws_deg != [0] or "mesh" in spec:
        spec["yaws_deg"] = yaws_deg
    return layer | {"object": spec}


def _extracted(encoded: str, name: str) -> str:
    data = b64decode(encoded)
    path = Path(_scratch().name, checksum(data), name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return str(path)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Return the folder for extracted files, which Python removes when the process ends."""
    return tempfile.TemporaryDirectory(prefix="aerograsp-")
