"""A GRU over whole sequences, with resets and a backward pass written by hand.

Under autograd every step pays for its own weight gradient and a dozen small operations. Here a backward
step is one product and three element-wise operations, and all the rest is done once for the sequence.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def run_gru(cell: nn.GRUCell, inputs: Tensor, hidden_state: Tensor, episode_starts: Tensor) -> Tensor:
    """The state after each step of `inputs`, [steps, rows, width]. It is zeroed before a start."""
    drive = F.linear(inputs, cell.weight_ih, cell.bias_ih)
    carry = (~episode_starts)[..., None].to(inputs.dtype)
    return _Recurrence.apply(drive, hidden_state, carry, cell.weight_hh, cell.bias_hh)


class _Recurrence(torch.autograd.Function):
    """In PyTorch's terms: r and z are the reset and update gates, and n is the candidate state."""

    @staticmethod
    def forward(
        ctx: Any, drive: Tensor, hidden_state: Tensor, carry: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        steps, rows, size = len(drive), *hidden_state.shape
        before, n, after = (drive.new_empty(steps, rows, size) for _ in range(3))
        # Each step adds its recurrent product to what is known beforehand, and turns that into the gates.
        echo = torch.empty_like(drive)
        (drive_rz, drive_n), (rz, echo_n) = drive.split(2 * size, dim=-1), echo.split(2 * size, dim=-1)
        torch.add(drive_rz, bias[: 2 * size], out=rz)
        echo_n[:] = bias[2 * size :]
        r, z = rz.split(size, dim=-1)
        transposed = weight.T.contiguous() if steps > 1 else weight.T
        # Views made in one go cost far less than indexing at each step.
        by_step = zip(carry, before, echo, rz, drive_n, r, echo_n, n, z, after, strict=True)
        for carry_t, before_t, echo_t, rz_t, drive_n_t, r_t, echo_n_t, n_t, z_t, after_t in by_step:
            echo_t.addmm_(torch.mul(hidden_state, carry_t, out=before_t), transposed)
            rz_t.sigmoid_()
            torch.addcmul(drive_n_t, r_t, echo_n_t, out=n_t).tanh_()
            hidden_state = torch.lerp(n_t, before_t, z_t, out=after_t)
        ctx.save_for_backward(before, r, z, n, echo_n, carry, weight)
        return after

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None, Tensor, Tensor]:
        before, r, z, n, echo_n, carry, weight = ctx.saved_tensors
        steps, rows, size = n.shape
        # How the new state responds to each of the three recurrent terms; then, in place, their gradients.
        slopes = n.new_empty(steps, rows, 3, size)
        through_n = torch.ops.aten.tanh_backward(1 - z, n)
        torch.ops.aten.sigmoid_backward(through_n * echo_n, r, grad_input=slopes[:, :, 0])
        torch.ops.aten.sigmoid_backward(before - n, z, grad_input=slopes[:, :, 1])
        torch.mul(through_n, r, out=slopes[:, :, 2])

        state = upstream[0].clone(memory_format=torch.contiguous_format)
        states, columns, slopes_at, echoes, z_at, carry_at = (
            each.unbind() for each in (state, state[:, :, None], slopes, slopes.flatten(2), z, carry)
        )
        for t in reversed(range(steps)):
            slopes_at[t].mul_(columns[t])
            earlier = (states[t] * z_at[t]).addmm_(echoes[t], weight)
            if t:
                states[t - 1].addcmul_(earlier, carry_at[t])

        flat = slopes.view(steps * rows, -1)
        weight_gradient, bias_gradient = flat.T @ before.view(-1, size), flat.sum(dim=0)
        torch.mul(through_n, state, out=slopes[:, :, 2])  # the input's candidate term bypasses r
        return slopes.view(steps, rows, -1), earlier * carry[0], None, weight_gradient, bias_gradient
