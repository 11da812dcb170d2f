"""Export one policy step to ONNX, with the normalisers inside and the hidden state as input and output."""

import copy
import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from .networks.policy import Policy, Tensors
from .networks.recurrence import gru_step

OUTPUTS = ("action", "next_memory")
# Robots run old runtimes. PyTorch writes opset 18 or later, and ONNX can convert this graph down to 11.
_OPSET = 11


class _Step(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = copy.deepcopy(policy)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        policy, (*observed, hidden_state) = self.policy, inputs
        perceived = policy.encode_observation(dict(zip(policy.observation_keys, observed, strict=True)))
        hidden_state = gru_step(policy.gru, policy.fusion(policy.with_estimates(perceived)), hidden_state)
        return policy.act(hidden_state), hidden_state


def to_onnx(policy: Policy, example: Tensors) -> bytes:
    """Return the policy as an ONNX model with a dynamic batch axis.

    `example` is one world's observation, with a batch axis of 1.
    """
    single = *(example[name] for name in policy.observation_keys), policy.initial_state(1)
    inputs = tuple(torch.cat([row, row]) for row in single)  # the exporter would fix an axis of 1
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Step(policy).eval(),
            inputs,
            input_names=[*policy.observation_keys, "memory"],
            output_names=OUTPUTS,
            dynamic_shapes={"inputs": tuple({0: batch} for _ in inputs)},
            opset_version=18,
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # they hold stack traces with this machine's paths
    model = onnx.version_converter.convert_version(program.model_proto, _OPSET)
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
    return model.SerializeToString()
