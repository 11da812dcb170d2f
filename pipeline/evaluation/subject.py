"""What a result is about: the policy, the task, the grasp model, the robot and the object as it was read."""

from pathlib import Path
from typing import Any

from aerograsp.envs.objects.primitives import Cylinder, Solid
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.mjcf import Mjcf
from aerograsp.envs.sim.object_model import size_in_mm
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import ObjectSettings
from aerograsp.policies.files import shipped_policies

Facts = dict[str, Any]


def policy_facts(name: str, file: bytes) -> Facts:
    """`shipped` is true for a copy of a shipped file too, under whatever name."""
    return {"policy": name, "shipped": any(path.read_bytes() == file for path in shipped_policies().values())}


def world_facts(env_configs: EnvConfigs, wanted: ObjectSettings) -> Facts:
    base = env_configs.base
    robot = "MJCF" if isinstance(base.robot, Mjcf) else "default" if base.robot == Design() else "custom"
    return {
        "task": base.task,
        "grasp": base.grasp,
        "robot": robot,
        "object": _object_facts(base.object, wanted),
    }


def _object_facts(source: Any, wanted: ObjectSettings) -> Facts:
    """`size_m` ends with the height. A set of objects has a count and a seed in its place."""
    if wanted.mesh:
        read = {"size_m": list(source.size_m), "up": source.up, "units": source.units}
        return {"mesh": Path(wanted.mesh).name, **read, "mass_kg": source.mass}
    if isinstance(source, Cylinder | Solid):
        return {"shape": wanted.shape, "size_m": source.size_m(), "up": "z", "mass_kg": source.mass}
    objects = getattr(wanted, wanted.shape)
    return {"shape": wanted.shape, "count": objects.count, "seed": objects.seed, "mass_kg": wanted.mass}


def policy_label(facts: Facts) -> str:
    return f"{facts['policy']} ({'shipped' if facts['shipped'] else 'not shipped'})"


def object_label(facts: Facts) -> str:
    if "count" in facts:
        parts = [f"{facts['count']} {facts['shape']} objects of seed {facts['seed']}"]
    else:
        name = f"the mesh {facts['mesh']}" if "mesh" in facts else f"the shape {facts['shape']}"
        parts = [name, size_in_mm(facts["size_m"]), f"{facts['up']} up"]
    if facts["mass_kg"]:
        parts.append(f"{1000 * facts['mass_kg']:.0f} g")
    return ", ".join(parts)


def describe(facts: Facts) -> str:
    """Put the facts of a policy, of a world or of both in one line."""
    labels = {"policy": policy_label(facts)} if "policy" in facts else {}
    labels |= {name: facts[name] for name in ("task", "grasp", "robot", "condition") if name in facts}
    if "object" in facts:
        labels["object"] = object_label(facts["object"])
    return "; ".join(f"{name}: {label}" for name, label in labels.items())
