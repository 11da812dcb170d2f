"""The networks in policy files of format version 1, which did not store their input terms."""

from typing import Any

from .networks.policy import InputTerm, Tensors

_PROPRIOCEPTION = [
    InputTerm("velocity", "proprioception", 3, True),
    InputTerm("body_rate", "proprioception", 3, True),
    InputTerm("gravity", "proprioception", 3, True, (0, 1, 2)),
    InputTerm("altitude", "proprioception", 1, True, (0,)),
    InputTerm("arm", "proprioception", 3, True, (0, 1, 2)),
    InputTerm("fingers", "proprioception", 2, True, (0, 1)),
    InputTerm("tool", "proprioception", 3, True, (0, 1, 2)),
    InputTerm("previous_action", "proprioception", 8, True, (7,)),
]
_PRIVILEGED = [
    InputTerm(name, "privileged", width, False)
    for name, width in (("integrated_error", 3), ("error", 3), ("height_to_go", 1))
]
_QUALITY = [
    InputTerm(f"{name}_quality", "quality", width, False)
    for name, width in (("velocity", 2), ("body", 4), ("wrist", 4))
]
_DIRECTION, _LEAN = InputTerm("direction", "direction", 1, False), InputTerm("lean", "lean", 2, False)
# A teacher's optional terms follow from the total width of its teacher-only terms.
_OPTIONAL_TERMS = {7: [], 8: [_DIRECTION], 9: [_LEAN], 10: [_DIRECTION, _LEAN]}


def network_of(weights: Tensors) -> dict[str, Any]:
    """Work out from the weights what later formats store as `network`."""
    goal = [InputTerm("goal", "goal", 3, True)] if "scale_goal.centre" in weights else []
    if "log_std" in weights:
        kind, own = "teacher", _PRIVILEGED + _OPTIONAL_TERMS[len(weights["scale_privileged.centre"])]
    else:
        kind, own = "student", _QUALITY
    return {"kind": kind, "terms": [vars(term) for term in _PROPRIOCEPTION + own + goal]}
