"""The training settings that a policy's file records. They are the defaults when it is fine-tuned."""

import json
from dataclasses import asdict
from typing import Any

from .schema import OPTIONAL_TEACHER_TERMS, Settings


def teacher_layer(recipe: dict[str, Any], term_names: list[str], defaults: Settings) -> dict[str, Any]:
    """Return the layer that makes the stage `full` like the teacher's last."""
    world, stage = recipe["world"], defaults.teacher.stages["full"]
    conditions, weights = _conditions(world, stage.conditions, defaults)
    reward = dict.fromkeys(defaults.teacher.reward, 0) | world["reward"]
    full = {
        "conditions": weights,
        "starts": world["starts"],
        "rules": world["rules"],
        "reward": {name: reward.get(name, 0) for name in stage.reward},
    }
    observed = {name: name in term_names for name in OPTIONAL_TEACHER_TERMS}
    teacher = {
        **observed,
        "reward": reward,
        "stages": {"full": full},
        "perception": {"enabled": recipe["perception"]["enabled"]},
    }
    return {"conditions": conditions, "teacher": teacher}


def student_layer(recipe: dict[str, Any], defaults: Settings) -> dict[str, Any]:
    """Return the layer that gives every round the data and the losses of the student's last."""
    replaced = defaults.student.dagger.conditions | defaults.student.consolidation.conditions
    conditions, weights = _conditions(recipe["world"], replaced, defaults)
    return {
        "conditions": conditions,
        "student": {
            "imitation": recipe["imitation"],
            "starts": recipe["world"]["starts"],
            "rules": recipe["world"]["rules"],
            "perception": {"enabled": recipe["perception"]["enabled"]},
            **{name: {"conditions": weights} for name in ("dagger", "consolidation")},
        },
    }


def object_set_layer(source: dict[str, Any]) -> dict[str, Any]:
    """Return the layer that keeps a policy's set of shapes in training, so that it does not forget them."""
    source = source.get("others") or source
    if "balls" in source:
        return {"object": {"shape": "procedural"}}
    return {"object": {"shape": "random"}} if "unlike" in source else {}


def _conditions(
    world: dict[str, Any], replaced: dict[str, float], defaults: Settings
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the recorded conditions that have no name today, and every condition's weight by its name."""
    named = {
        name: json.loads(json.dumps(asdict(condition))) for name, condition in defaults.conditions.items()
    }
    unnamed, weights = {}, dict.fromkeys(replaced, 0.0)
    for number, (recorded, weight) in enumerate(world["conditions"]):
        matches = [name for name, values in named.items() if values == named["nominal"] | recorded]
        name = matches[0] if matches else f"trained{number}"
        if not matches:
            unnamed[name] = recorded
        weights[name] = weights.get(name, 0) + weight
    return unnamed, weights
