"""A GRU over whole sequences, with resets. On the CPU, the loop over the steps is compiled.

The names are PyTorch's: r and z are the reset and update gates, and n is the candidate state. `ih` and `hh`
are the input-to-hidden and hidden-to-hidden terms.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from aerograsp.conf.compiled import kernel

from .linear import linear
from .precision import as_arrays, runs_kernels
from .tile_product import TILE_ROWS, product, round_up, transposed

_FUSED = {"fastmath": {"contract"}, "error_model": "numpy"}
_HALF, _ONE = np.float32(0.5), np.float32(1)  # Python's own numbers would make the sums double precision
_TANH_SATURATES_AT = np.float32(10)
# This is the [7/6] Padé approximant of tanh, by powers of the argument's square from the highest down.
_NUMERATOR = tuple(np.float32(term / 135135) for term in (1, 378, 17325, 135135))
_DENOMINATOR = tuple(np.float32(term / 135135) for term in (28, 3150, 62370, 135135))


def run_gru(cell: nn.GRUCell, inputs: Tensor, hidden_state: Tensor, episode_starts: Tensor) -> Tensor:
    """Return the hidden state after each step of `inputs`, which is [rows, steps, width].

    The state is zeroed before each episode start.
    """
    if runs_kernels(inputs):
        ih = linear(inputs, cell.weight_ih, cell.bias_ih).to(hidden_state.dtype)
        return _Recurrence.apply(ih, hidden_state, episode_starts, cell.weight_hh, cell.bias_hh)
    states = [hidden_state]
    for step in range(inputs.shape[1]):
        states.append(gru_step(cell, inputs[:, step], states[-1] * ~episode_starts[:, step, None]))
    return torch.stack(states[1:], dim=1)


def gru_step(cell: nn.GRUCell, inputs: Tensor, hidden_state: Tensor) -> Tensor:
    """Apply the cell with slices. Its own code exports as a Split, which ONNX cannot convert down."""
    ih = F.linear(inputs, cell.weight_ih, cell.bias_ih)
    hh, size = F.linear(hidden_state, cell.weight_hh, cell.bias_hh), cell.hidden_size
    gates = (ih + hh)[:, : 2 * size].sigmoid()
    n = (ih[:, 2 * size :] + gates[:, :size] * hh[:, 2 * size :]).tanh()
    return n + gates[:, size:] * (hidden_state - n)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(
        ctx: Any, ih: Tensor, hidden_state: Tensor, episode_starts: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        results = _forward(*as_arrays(ih, hidden_state, episode_starts, weight, bias))
        after, before, gates = map(torch.from_numpy, results)
        ctx.save_for_backward(before, gates, episode_starts, weight)
        return after

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor, Tensor, None, Tensor, Tensor]:
        results = _backward(*as_arrays(grad_output[0], *ctx.saved_tensors))
        grad_ih, grad_hh, grad_state = map(torch.from_numpy, results)
        before, grad_hh = ctx.saved_tensors[0].flatten(0, 1), grad_hh.flatten(0, 1)
        return grad_ih, grad_state, None, (grad_hh.T @ before).to(before.dtype), grad_hh.sum(dim=0)


@kernel(inline="always", **_FUSED)
def _tanh(x: Any) -> Any:
    """Return tanh to single precision. The C library's function would keep the loop from being vectorised."""
    eighth = x * np.float32(0.125)
    square = eighth * eighth
    p = eighth * (((_NUMERATOR[0] * square + _NUMERATOR[1]) * square + _NUMERATOR[2]) * square + _ONE)
    q = ((_DENOMINATOR[0] * square + _DENOMINATOR[1]) * square + _DENOMINATOR[2]) * square + _ONE
    p, q = (p + p) * q, p * p + q * q  # if p / q was tanh(y), it is now tanh(2y)
    p, q = (p + p) * q, p * p + q * q
    p, q = (p + p) * q, p * p + q * q
    return np.copysign(_ONE, x) if abs(x) >= _TANH_SATURATES_AT else p / q


@kernel(**_FUSED)
def _forward(
    ih: NDArray, first_state: NDArray, episode_starts: NDArray, weight: NDArray, bias: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the states after and before each step, and each step's r, z, n and candidate part of `hh`."""
    (rows, steps), size = episode_starts.shape, weight.shape[1]
    by_input = transposed(weight)
    before, after = np.empty((rows, steps, size), ih.dtype), np.empty((rows, steps, size), ih.dtype)
    gates, units = np.empty((rows, steps, 4 * size), ih.dtype), np.arange(size)
    state = np.zeros((round_up(rows, TILE_ROWS), size), ih.dtype)
    hh = np.empty((len(state), 3 * size), ih.dtype)
    for t in range(steps):
        for row in range(rows):
            previous = after[row, t - 1] if t else first_state[row]
            for i in range(size):
                state[row, i] = before[row, t, i] = np.float32(0) if episode_starts[row, t] else previous[i]
        product(state, by_input, units, rows, 3 * size, hh)
        for row in range(rows):
            step = gates[row, t]
            for i in range(2 * size):
                step[i] = _HALF + _HALF * _tanh(_HALF * (ih[row, t, i] + hh[row, i] + bias[i]))
            r, z, n, hh_n = step[:size], step[size : 2 * size], step[2 * size : 3 * size], step[3 * size :]
            ih_n, product_n, bias_n = ih[row, t, 2 * size :], hh[row, 2 * size :], bias[2 * size :]
            for i in range(size):
                hh_n[i] = product_n[i] + bias_n[i]
            for i in range(size):
                n[i] = _tanh(ih_n[i] + r[i] * hh_n[i])
            for i in range(size):
                after[row, t, i] = n[i] + z[i] * (state[row, i] - n[i])
    return after, before, gates


@kernel(**_FUSED)
def _backward(
    grad_after: NDArray, before: NDArray, gates: NDArray, episode_starts: NDArray, weight: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the gradients of `ih`, of `hh` and of the first state."""
    (rows, steps, size), dtype = before.shape, before.dtype
    grad_ih, grad_hh = np.empty((rows, steps, 3 * size), dtype), np.empty((rows, steps, 3 * size), dtype)
    step_hh, terms = np.zeros((round_up(rows, TILE_ROWS), 3 * size), dtype), np.arange(3 * size)
    grad_state, through_hh = np.zeros((rows, size), dtype), np.empty((len(step_hh), size), dtype)
    for t in range(steps - 1, -1, -1):
        for row in range(rows):
            step, grad, grad_rz = gates[row, t], grad_state[row], grad_ih[row, t]
            r, z, n, hh_n = step[:size], step[size : 2 * size], step[2 * size : 3 * size], step[3 * size :]
            grad_z, grad_n, grad_hh_n = grad_rz[size:], grad_rz[2 * size :], step_hh[row, 2 * size :]
            for i in range(size):
                grad[i] += grad_after[row, t, i]
            for i in range(size):
                grad_n[i] = grad[i] * (_ONE - z[i]) * (_ONE - n[i] * n[i])
            for i in range(size):
                grad_z[i] = grad[i] * (before[row, t, i] - n[i]) * z[i] * (_ONE - z[i])
            for i in range(size):
                grad_rz[i] = grad_n[i] * hh_n[i] * r[i] * (_ONE - r[i])
            for i in range(size):
                grad_hh_n[i] = grad_n[i] * r[i]
            for i in range(2 * size):
                step_hh[row, i] = grad_rz[i]
            for i in range(3 * size):
                grad_hh[row, t, i] = step_hh[row, i]
        product(step_hh, weight, terms, rows, size, through_hh)
        for row in range(rows):
            z, keep = gates[row, t, size:], np.float32(not episode_starts[row, t])
            for i in range(size):
                grad_state[row, i] = keep * (grad_state[row, i] * z[i] + through_hh[row, i])
    return grad_ih, grad_hh, grad_state
