"""One step of a policy as ONNX, with its normalisers inside and its memory as an input and an output."""

import copy
import logging
import warnings

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .networks.points import PointEncoder
from .networks.policy import HIDDEN_SIZE, Policy, Tensors

OUTPUTS = ("action", "next_memory")
# Robots run old runtimes. PyTorch writes opset 18 or later, and ONNX can convert this graph down to 11.
_OPSET = 11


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


def _gru_step(cell: nn.GRUCell, inputs: Tensor, hidden_state: Tensor) -> Tensor:
    """Apply the cell with slices. Its own code exports as a Split, which ONNX cannot convert down."""
    drive, echo = (
        F.linear(inputs, cell.weight_ih, cell.bias_ih),
        F.linear(hidden_state, cell.weight_hh, cell.bias_hh),
    )
    gates = (drive + echo)[:, : 2 * HIDDEN_SIZE].sigmoid()
    candidate = (drive[:, 2 * HIDDEN_SIZE :] + gates[:, :HIDDEN_SIZE] * echo[:, 2 * HIDDEN_SIZE :]).tanh()
    return candidate + gates[:, HIDDEN_SIZE:] * (hidden_state - candidate)


class _Step(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = copy.deepcopy(policy)
        self.policy.set_submodule("encoder", _DenseEncoder(self.policy.encoder))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        policy, (*observed, hidden_state) = self.policy, inputs
        perceived = policy.perceive(dict(zip(policy.reads, observed, strict=True)))
        hidden_state = _gru_step(policy.gru, policy.fusion(policy.with_estimates(perceived)), hidden_state)
        return policy.act(hidden_state), hidden_state


def to_onnx(policy: Policy, example: Tensors) -> bytes:
    """`example` is one world's observation, with a first axis of 1. In the graph that axis is free."""
    single = *(example[name] for name in policy.reads), torch.zeros(1, HIDDEN_SIZE)
    inputs = tuple(torch.cat([each, each]) for each in single)  # the exporter would fix an axis of 1
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Step(policy).eval(),
            inputs,
            input_names=[*policy.reads, "memory"],
            output_names=OUTPUTS,
            dynamic_shapes={"inputs": tuple({0: batch} for _ in inputs)},
            opset_version=18,
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    model = onnx.version_converter.convert_version(program.model_proto, _OPSET)
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
    return model.SerializeToString()
