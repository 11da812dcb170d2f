"""PointNet: one MLP for every point, then a maximum over the valid ones (the paper's equation 8)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import point_kernel
from .precision import as_arrays, mixed_precision, runs_kernels

FEATURES = 128
_ROW_MULTIPLE = 256


class PointEncoder(nn.Module):
    def __init__(self, first: int = 64, second: int = 128) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(3, first), nn.ReLU(True), nn.Linear(first, second), nn.ReLU(True)
        )
        self.output = nn.Linear(second, FEATURES)

    def forward(self, points: Tensor, valid: Tensor | None = None) -> Tensor:
        """Map [clouds, slots, 3] to [clouds, FEATURES]. A cloud with no valid point gives zeros."""
        if not runs_kernels(points):
            return self.dense(points, valid)
        if valid is None:
            valid = torch.ones(points.shape[:2], dtype=torch.bool)
        if torch.is_grad_enabled() and self.output.weight.requires_grad:
            maxima = _SparseMaxima.apply(self, points, valid, self.output.weight, *self.hidden.parameters())
        else:
            maxima = self.maxima(points, valid)
        return torch.addcmul(maxima, valid.any(dim=1, keepdim=True), self.output.bias)

    def dense(self, points: Tensor, valid: Tensor | None) -> Tensor:
        """Compute the same features in plain PyTorch, as a GPU and the ONNX export do."""
        features = self.output(self.hidden(points))
        if valid is None:
            return features.amax(dim=1)
        maxima = features.masked_fill(~valid[..., None], -torch.inf).amax(dim=1)
        return torch.where(valid.any(dim=1, keepdim=True), maxima, 0)

    def maxima(self, points: Tensor, valid: Tensor, winners: np.ndarray | None = None) -> Tensor:
        """Return the features without the last bias."""
        layers = as_arrays(*self.hidden.parameters(), self.output.weight)
        return torch.from_numpy(point_kernel.pool(*as_arrays(points, valid), tuple(layers), winners))

    def activity(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the root mean square of each hidden unit over all the points, by layer."""
        first = self.hidden[:2](points.flatten(0, 1))
        second, root = self.hidden[2:](first), len(first) ** 0.5
        return first.norm(dim=0) / root, second.norm(dim=0) / root

    @torch.no_grad()
    def disconnect_silent_units(self, activity: Sequence[Tensor]) -> None:
        _, *later = (layer for layer in self.modules() if isinstance(layer, nn.Linear))
        for following, units in zip(later, activity, strict=True):
            following.weight[:, units == 0] = 0


class _SparseMaxima(torch.autograd.Function):
    """Only the points that win a maximum have a gradient, so the backward pass runs on them alone."""

    @staticmethod
    def forward(ctx: Any, encoder: PointEncoder, points: Tensor, valid: Tensor, *_: Tensor) -> Tensor:
        ctx.encoder, ctx.winners = encoder, np.zeros((len(points), FEATURES), np.int32)
        ctx.save_for_backward(points, valid)
        return encoder.maxima(points, valid, ctx.winners)

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor | None, ...]:
        encoder, (points, valid) = ctx.encoder, ctx.saved_tensors
        rows, places = point_kernel.winning_points(ctx.winners, points.shape[1])
        rows = np.pad(rows, (0, -len(rows) % _ROW_MULTIPLE))  # mixed precision needs few batch sizes
        with torch.enable_grad(), mixed_precision():
            hidden = encoder.hidden(points.flatten(0, 1)[rows]).to(points.dtype)
        grad_out = grad_output[0] * valid.any(dim=1, keepdim=True)
        gradients = point_kernel.last_layer_gradients(
            places, *as_arrays(hidden, encoder.output.weight, grad_out)
        )
        grad_hidden, grad_weight = map(torch.from_numpy, gradients)
        earlier = torch.autograd.grad(hidden, list(encoder.hidden.parameters()), grad_hidden)
        return None, None, None, grad_weight, *earlier
