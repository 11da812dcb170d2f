"""A linear layer with a faster path for float32 inference on the CPU.

MKL leaves AVX-512 unused on AMD processors, and oneDNN compiles a kernel for each batch size, which changes
whenever a scored episode ends.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from aerograsp.conf.compiled import kernel

from .precision import as_arrays, runs_kernels
from .tile_product import TILE_COLUMNS, TILE_ROWS, product, round_up, transposed

_MIN_ROWS = 24  # with fewer, transposing the weights costs more than the product saves


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    inference = runs_kernels(inputs) and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    if inference and inputs.shape[:-1].numel() >= _MIN_ROWS and len(weight) % TILE_COLUMNS == 0:
        outputs = _linear(*as_arrays(inputs.flatten(0, -2), weight, bias))
        return torch.from_numpy(outputs).unflatten(0, inputs.shape[:-1])
    return F.linear(inputs, weight, bias)


@kernel()
def _linear(inputs: NDArray, weight: NDArray, bias: NDArray) -> NDArray:
    (rows, width), whole = inputs.shape, len(inputs) // TILE_ROWS * TILE_ROWS
    by_input, terms = transposed(weight), np.arange(width)
    outputs = np.empty((round_up(rows, TILE_ROWS), len(bias)), inputs.dtype)
    product(inputs, by_input, terms, whole, len(bias), outputs)
    rest = np.zeros((TILE_ROWS, width), inputs.dtype)
    for row in range(whole, rows):
        for i in range(width):
            rest[row - whole, i] = inputs[row, i]
    product(rest, by_input, terms, rows - whole, len(bias), outputs[whole:])
    for row in range(rows):
        for i in range(len(bias)):
            outputs[row, i] += bias[i]
    return outputs[:rows]
