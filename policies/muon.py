"""The Muon optimiser (Jordan et al., 2024), which orthogonalises the momentum of each weight matrix.

PyTorch's own always multiplies in bfloat16, which is very slow on a processor with no instructions for it.
It also repeats one polynomial five times, where three different ones do the same (Amsel et al., 2025).
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .networks.precision import mixed_precision

_MOMENTUM = 0.9
# Each row is the polynomial a x + b x³ + c x⁵ that is closest to 1 over the range that the last one leaves.
# Together they take every value from 0.02 to 1 into the range from 0.89 to 1.11.
_NEWTON_SCHULZ_STEPS = ((7.5738, -20.8915, 14.7576), (3.2065, -2.3608, 0.48046), (2.2230, -1.5776, 0.39751))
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
    """Bring the singular values of the matrix near 1, except those under a fiftieth of its norm."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with mixed_precision():
        for a, b, c in _NEWTON_SCHULZ_STEPS:
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
