"""The Muon optimiser (Jordan et al., 2024), which orthogonalises the momentum of each weight matrix.

PyTorch's own always multiplies in bfloat16, which is very slow on a processor with no instructions for it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .networks.precision import mixed_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5  # these are the authors' values
_ADAM_STEP_RMS = 0.2  # a step has the size of Adam's at the same learning rate (Liu et al., 2025)


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float = 1e-3) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                if not (state := self.state[matrix]):
                    state["momentum"] = torch.zeros_like(matrix)
                nesterov = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
                size = group["lr"] * _ADAM_STEP_RMS * max(matrix.shape) ** 0.5
                matrix.sub_(_orthogonalised(nesterov), alpha=size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with all its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision():
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
