"""Policy files: safetensors that hold the weights, the normaliser, a format version and their provenance."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from . import format1
from .config import Widths
from .networks.policy import InputTerm, Policy, Tensors
from .networks.student import Student
from .networks.teacher import Teacher

POLICY_FORMAT = ("aerograsp.policy", 2)


class UnreadableFile(ValueError):
    """The bytes are not the kind of file that was expected."""


def pack(tensors: Tensors, file_format: tuple[str, int], metadata: dict[str, Any]) -> bytes:
    name, version = file_format
    # The metadata is one entry, since safetensors writes several in no fixed order.
    metadata = {"aerograsp": json.dumps({"format": name, "version": version, **metadata})}
    return safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()}, metadata)


def unpack(data: bytes, file_format: tuple[str, int]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    name, version = file_format
    try:
        tensors = safetensors.torch.load(data)
        # safetensors reads metadata from paths only. The header is JSON, after its 8-byte length.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        metadata = json.loads(header["__metadata__"]["aerograsp"])
        found, found_version = metadata["format"], metadata["version"]
    except (SafetensorError, KeyError, ValueError) as error:
        raise UnreadableFile(f"it is damaged or not an {name} file") from error
    if found != name:
        raise UnreadableFile(f"it is an {found} file, not an {name} file")
    if found_version not in range(1, version + 1):
        raise UnreadableFile(
            f"it has format version {found_version}, and this release reads up to version {version}"
        )
    return tensors, metadata


def dump_policy(policy: Policy, provenance: dict[str, Any]) -> bytes:
    network = {"kind": policy.kind, "terms": [asdict(term) for term in policy.terms]}
    return pack(policy.state_dict(), POLICY_FORMAT, {"network": network, "provenance": provenance})


def parse_policy(data: bytes) -> tuple[Policy, dict[str, Any]]:
    """Return a policy and its provenance."""
    weights, metadata = unpack(data, POLICY_FORMAT)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UnreadableFile("some of its weights are not finite")
    try:
        network = format1.network_of(weights) if metadata["version"] == 1 else metadata["network"]
        return _build_policy(network, weights), metadata["provenance"]
    except (RuntimeError, LookupError, StopIteration, TypeError, ValueError) as error:
        raise UnreadableFile("its contents fit neither the teacher nor the student") from error


def _build_policy(network: dict[str, Any], weights: Tensors) -> Policy:
    terms = [InputTerm(**term | {"pose_columns": tuple(term["pose_columns"])}) for term in network["terms"]]
    if not all(0 < term.width <= weights["fusion.0.weight"].shape[1] for term in terms):
        raise ValueError("a term is wider than the first layer")
    first, second, mlp, gru = (
        len(weights[f"{layer}.bias"])
        for layer in ("encoder.hidden.0", "encoder.hidden.2", "fusion.0", "fusion.2")
    )
    if not (widths := Widths((first, second), mlp, gru)).suit_kernels():
        raise ValueError("its widths do not suit the kernels")
    policy: Policy
    if network["kind"] == "teacher":
        policy = Teacher(terms, widths)
    else:
        estimates = len(weights.get("estimator.rest.3.bias", ()))
        policy = Student(terms, estimates, "drift_head.bias" in weights, widths)
    policy.load_state_dict(weights)
    return policy


def weights_digest(policy: Policy) -> str:
    """Return the SHA-256 of the weights alone, so that the provenance does not affect it."""
    return hashlib.sha256(
        safetensors.torch.save({name: tensor.cpu() for name, tensor in policy.state_dict().items()})
    ).hexdigest()


def file_weights_digest(data: bytes) -> str:
    """Return the digest of a policy file's weights, or "" if the bytes are not a policy file."""
    try:
        return weights_digest(parse_policy(data)[0])
    except UnreadableFile:
        return ""
