"""A GRU over whole sequences, with resets and a backward pass written by hand.

Under autograd every step pays for its own weight gradient and a dozen small operations. Here a backward
step is one product and three element-wise operations, and all the rest is done once for the sequence.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def run_gru(cell: nn.GRUCell, inputs: Tensor, hidden_state: Tensor, episode_starts: Tensor) -> Tensor:
    """Return the hidden state after each step of `inputs`, which is [steps, rows, width].

    The state is zeroed before each episode start.
    """
    ih = F.linear(inputs, cell.weight_ih, cell.bias_ih)
    keep = (~episode_starts)[..., None].to(inputs.dtype)
    return _Recurrence.apply(ih, hidden_state, keep, cell.weight_hh, cell.bias_hh)


class _Recurrence(torch.autograd.Function):
    """The names are PyTorch's: r and z are the reset and update gates, and n is the candidate state.

    `ih` and `hh` are the input-to-hidden and hidden-to-hidden terms, and `keep` is 0 at an episode start.
    """

    @staticmethod
    def forward(
        ctx: Any, ih: Tensor, hidden_state: Tensor, keep: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        steps, rows, size = len(ih), *hidden_state.shape
        before, n, after = (ih.new_empty(steps, rows, size) for _ in range(3))
        # Each step adds its recurrent product to what is known beforehand, and turns that into the gates.
        hh = torch.empty_like(ih)
        (ih_rz, ih_n), (rz, hh_n) = ih.split(2 * size, dim=-1), hh.split(2 * size, dim=-1)
        torch.add(ih_rz, bias[: 2 * size], out=rz)
        hh_n[:] = bias[2 * size :]
        r, z = rz.split(size, dim=-1)
        transposed = weight.T.contiguous() if steps > 1 else weight.T
        # Views made in one go cost far less than indexing at each step.
        by_step = zip(keep, before, hh, rz, ih_n, r, hh_n, n, z, after, strict=True)
        for keep_t, before_t, hh_t, rz_t, ih_n_t, r_t, hh_n_t, n_t, z_t, after_t in by_step:
            hh_t.addmm_(torch.mul(hidden_state, keep_t, out=before_t), transposed)
            rz_t.sigmoid_()
            torch.addcmul(ih_n_t, r_t, hh_n_t, out=n_t).tanh_()
            hidden_state = torch.lerp(n_t, before_t, z_t, out=after_t)
        ctx.save_for_backward(before, r, z, n, hh_n, keep, weight)
        return after

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor, Tensor, None, Tensor, Tensor]:
        before, r, z, n, hh_n, keep, weight = ctx.saved_tensors
        steps, rows, size = n.shape
        # `slopes` first holds the new state's derivative by each of the three recurrent terms. The loop below
        # turns those into the terms' gradients, in place.
        slopes = n.new_empty(steps, rows, 3, size)
        through_n = torch.ops.aten.tanh_backward(1 - z, n)
        torch.ops.aten.sigmoid_backward(through_n * hh_n, r, grad_input=slopes[:, :, 0])
        torch.ops.aten.sigmoid_backward(before - n, z, grad_input=slopes[:, :, 1])
        torch.mul(through_n, r, out=slopes[:, :, 2])

        state = grad_output[0].clone(memory_format=torch.contiguous_format)
        states, columns, slopes_at, grad_hh, z_at, keep_at = (
            tensor.unbind() for tensor in (state, state[:, :, None], slopes, slopes.flatten(2), z, keep)
        )
        for t in reversed(range(steps)):
            slopes_at[t].mul_(columns[t])
            earlier = (states[t] * z_at[t]).addmm_(grad_hh[t], weight)
            if t:
                states[t - 1].addcmul_(earlier, keep_at[t])

        flat = slopes.view(steps * rows, -1)
        weight_gradient, bias_gradient = flat.T @ before.view(-1, size), flat.sum(dim=0)
        torch.mul(through_n, state, out=slopes[:, :, 2])  # the input's candidate term bypasses r
        return slopes.view(steps, rows, -1), earlier * keep[0], None, weight_gradient, bias_gradient
