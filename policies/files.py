"""Policy files: safetensors that hold the weights, the normaliser, a format version and their provenance."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from .policy import PRIVILEGED, Policy, Tensors
from .student import Student
from .teacher import Teacher

POLICY_FORMAT = ("aerograsp.policy", 1)
SHIPPED = Path(__file__).parent / "shipped"


class UnreadableFile(ValueError):
    """The bytes are not the kind of file that was expected."""


def pack(tensors: Tensors, file_format: tuple[str, int], facts: dict[str, Any]) -> bytes:
    name, version = file_format
    # One entry, since safetensors writes several in no fixed order.
    metadata = {"aerograsp": json.dumps({"format": name, "version": version, **facts})}
    return safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()}, metadata)


def unpack(data: bytes, file_format: tuple[str, int]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    name, version = file_format
    try:
        tensors = safetensors.torch.load(data)
        # safetensors reads metadata from paths only. The header is JSON, after its 8-byte length.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        facts = json.loads(header["__metadata__"]["aerograsp"])
        found, found_version = facts.pop("format"), facts.pop("version")
    except (SafetensorError, KeyError, ValueError) as error:
        raise UnreadableFile(f"it is damaged or not an {name} file") from error
    if found != name:
        raise UnreadableFile(f"it is an {found} file, not an {name} file")
    if found_version != version:
        raise UnreadableFile(
            f"it has format version {found_version}, and this release reads version {version}"
        )
    return tensors, facts


def build_policy(weights: Tensors) -> Policy:
    """The network that these weights belong to."""
    goal = "scale_goal.centre" in weights
    policy: Policy
    if "log_std" in weights:
        extra = len(weights["scale_privileged.centre"]) - PRIVILEGED  # direction has one value, lean two
        policy = Teacher(direction=extra % 2 == 1, lean=extra >= 2, goal=goal)
    else:
        estimates = len(weights.get("estimator.rest.3.bias", ()))
        policy = Student(estimates, goal, drift="drift_head.bias" in weights)
    policy.load_state_dict(weights)
    return policy


def dump_policy(policy: Policy, provenance: dict[str, Any]) -> bytes:
    return pack(policy.state_dict(), POLICY_FORMAT, {"provenance": provenance})


def parse_policy(data: bytes) -> tuple[Policy, dict[str, Any]]:
    """A policy and its provenance."""
    weights, facts = unpack(data, POLICY_FORMAT)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UnreadableFile("some of its weights are not finite")
    try:
        return build_policy(weights), facts["provenance"]
    except (RuntimeError, KeyError, TypeError) as error:
        raise UnreadableFile("its contents fit neither the teacher nor the student") from error


def shipped_policies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}


def weights_digest(policy: Policy) -> str:
    """Equal weights have equal digests, whatever their provenance."""
    return hashlib.sha256(safetensors.torch.save(policy.state_dict())).hexdigest()


def weights_in(data: bytes) -> str:
    """Return the digest of a policy file's weights, or nothing if the bytes are no policy file."""
    try:
        return weights_digest(parse_policy(data)[0])
    except UnreadableFile:
        return ""
