"""The metadata that says what a result is about: the policy, task, grasp model, robot and object."""

from pathlib import Path
from typing import Any

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.objects.primitives import Cylinder, Solid
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.mjcf import Mjcf
from aerograsp.envs.sim.object_model import size_in_mm
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import ObjectSettings
from aerograsp.policies.config import shipped_policies

Metadata = dict[str, Any]


def policy_metadata(name: str, file: bytes) -> Metadata:
    """Return a policy's metadata. `shipped` is true for a copy of a shipped file too, under any name."""
    return {"policy": name, "shipped": any(path.read_bytes() == file for path in shipped_policies().values())}


def env_metadata(env_configs: EnvConfigs, spec: ObjectSettings) -> Metadata:
    return task_metadata(env_configs.base) | {"object": object_metadata(env_configs.base.object, spec)}


def task_metadata(config: EnvConfig) -> Metadata:
    robot = "MJCF" if isinstance(config.robot, Mjcf) else "default" if config.robot == Design() else "custom"
    return {"task": config.task, "grasp": config.grasp, "robot": robot}


def object_metadata(source: Any, spec: ObjectSettings) -> Metadata:
    """Return an object's metadata. `size_m` ends with the height. A set has a count and a seed instead."""
    if spec.mesh:
        geometry = {"size_m": list(source.size_m), "up": source.up, "units": source.units}
        return {"mesh": Path(spec.mesh).name, **geometry, "mass_kg": source.mass}
    if isinstance(source, Cylinder | Solid):
        return {"shape": spec.shape, "size_m": source.size_m(), "up": "z", "mass_kg": source.mass}
    objects = getattr(spec, spec.shape)
    return {"shape": spec.shape, "count": objects.count, "seed": objects.seed, "mass_kg": spec.mass}


def policy_label(metadata: Metadata) -> str:
    return f"{metadata['policy']} ({'shipped' if metadata['shipped'] else 'not shipped'})"


def object_label(metadata: Metadata) -> str:
    if "count" in metadata:
        parts = [f"{metadata['count']} {metadata['shape']} objects of seed {metadata['seed']}"]
    else:
        name = f"the mesh {metadata['mesh']}" if "mesh" in metadata else f"the shape {metadata['shape']}"
        parts = [name, size_in_mm(metadata["size_m"]), f"{metadata['up']} up"]
    if metadata["mass_kg"]:
        parts.append(f"{1000 * metadata['mass_kg']:.0f} g")
    return ", ".join(parts)


def describe(metadata: Metadata) -> str:
    """Format the metadata of a policy, of an env or of both as one line."""
    labels = {"policy": policy_label(metadata)} if "policy" in metadata else {}
    labels |= {name: metadata[name] for name in ("task", "grasp", "robot", "condition") if name in metadata}
    if "object" in metadata:
        labels["object"] = object_label(metadata["object"])
    return "; ".join(f"{name}: {label}" for name, label in labels.items())
