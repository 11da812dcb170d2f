"""One step of a policy as ONNX, with its normalisers inside and its memory as an input and an output."""

import copy
import logging
import warnings

import torch
from torch import Tensor, nn

from .points import PointEncoder
from .policy import MEMORY, Policy, Tensors

OUTPUTS = ("action", "next_memory")


class _DenseEncoder(nn.Module):
    """Which units the usual one skips depends on its weights, and the exporter cannot follow that."""

    def __init__(self, encoder: PointEncoder) -> None:
        super().__init__()
        self.layers = nn.Sequential(encoder.hidden, encoder.output)

    def forward(self, points: Tensor, valid: Tensor | None = None) -> Tensor:
        features = self.layers(points)
        if valid is None:
            return features.amax(dim=1)
        maxima = features.masked_fill(~valid[..., None], -torch.inf).amax(dim=1)
        return torch.where(valid.any(dim=1, keepdim=True), maxima, 0)


class _Step(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = copy.deepcopy(policy)
        self.policy.set_submodule("encoder", _DenseEncoder(self.policy.encoder))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        policy, (*observed, memory) = self.policy, inputs
        perceived = policy.perceive(dict(zip(policy.reads, observed, strict=True)))
        memory = policy.gru(policy.fusion(policy.with_estimates(perceived)), memory)
        return policy.act(memory), memory


def to_onnx(policy: Policy, example: Tensors) -> bytes:
    """`example` is one world's observation, with a first axis of 1."""
    inputs = *(example[name] for name in policy.reads), torch.zeros(1, MEMORY)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Step(policy).eval(),
            inputs,
            input_names=[*policy.reads, "memory"],
            output_names=OUTPUTS,
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    return program.model_proto.SerializeToString()
