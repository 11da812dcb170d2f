"""The metadata that says what a result is about: the policy, task, grasp model, robot and object."""

from pathlib import Path
from typing import Any

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.objects.mesh_sets import MeshSet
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


def env_metadata(env_configs: EnvConfigs, spec: ObjectSettings, training: bool = False) -> Metadata:
    """Return the metadata of the scored env, or of the training env, whose objects may be others."""
    objects = env_configs.base.object if training else env_configs.scored_objects
    return task_metadata(env_configs.base) | {"object": object_metadata(objects, spec)}


def task_metadata(config: EnvConfig) -> Metadata:
    robot = "MJCF" if isinstance(config.robot, Mjcf) else "default" if config.robot == Design() else "custom"
    plugins = {"plugins": [plugin.name for plugin in config.plugins]} if config.plugins else {}
    return {"task": config.task, "grasp": config.grasp, "robot": robot, **plugins}


def object_metadata(source: Any, spec: ObjectSettings) -> Metadata:
    """Return an object's metadata. `size_m` ends with the height. A set has a count and a seed instead."""
    if isinstance(source, MeshSet):
        mixed = {"mixed_with": spec.shape, "mesh_share": source.mesh_share} if source.others else {}
        return {"meshes": {name: _mesh_metadata(mesh) for name, mesh in source.meshes.items()}, **mixed}
    if spec.mesh:
        return {"mesh": Path(spec.mesh).name, **_mesh_metadata(source)}
    if isinstance(source, Cylinder | Solid):
        return {"shape": spec.shape, "size_m": source.size_m(), "up": "z", "mass_kg": source.mass}
    return {"shape": spec.shape, "count": source.count, "seed": source.seed, "mass_kg": spec.mass}


def _mesh_metadata(mesh: Any) -> Metadata:
    return {"size_m": list(mesh.size_m), "up": mesh.up, "units": mesh.units, "mass_kg": mesh.mass}


def policy_label(metadata: Metadata) -> str:
    if "controller" in metadata:
        return f"{metadata['controller']} ({'privileged' if metadata['privileged'] else 'not privileged'})"
    return f"{metadata['policy']} ({'shipped' if metadata['shipped'] else 'not shipped'})"


def object_label(metadata: Metadata) -> str:
    if "meshes" in metadata:
        count, others = len(metadata["meshes"]), metadata.get("mixed_with")
        return f"{count} mesh{'' if count == 1 else 'es'}{f' and {others} objects' if others else ''}"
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
    labels: dict[str, str] = {
        name: policy_label(metadata) for name in ("policy", "controller") if name in metadata
    }
    labels |= {
        name: metadata[name]
        for name in ("task", "grasp", "robot", "condition", "start", "runtime")
        if name in metadata
    }
    if "object" in metadata:
        labels["object"] = object_label(metadata["object"])
    if "robot_differences" in metadata:
        labels["unlike the policy's own robot"] = "; ".join(metadata["robot_differences"])
    return "; ".join(f"{name}: {label}" for name, label in labels.items())
