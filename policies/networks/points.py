"""PointNet: one MLP for every point, then a maximum over the valid ones (the paper's equation 8)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FEATURES = 128
_POINTS_IN_CACHE, _POINTS_ON_GPU = 4096, 1 << 20


class PointEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(3, 64), nn.ReLU(True), nn.Linear(64, 128), nn.ReLU(True))
        self.output = nn.Linear(128, FEATURES)

    def forward(self, points: Tensor, valid: Tensor | None = None) -> Tensor:
        """Map [clouds, slots, 3] to [clouds, FEATURES]. A cloud with no valid point gives zeros."""
        if valid is None:
            return self._pool(points)
        # Repeating a valid point leaves a maximum as it is.
        first = points[torch.arange(len(points)), valid.to(torch.uint8).argmax(dim=1)]
        padded = torch.where(valid[..., None], points, first[:, None])
        return self._pool(padded) * valid.any(dim=1, keepdim=True)

    def _hidden_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.hidden if isinstance(layer, nn.Linear)]

    def _pool(self, points: Tensor) -> Tensor:
        if torch.is_grad_enabled() and self.output.weight.requires_grad:
            maxima = _SparseMaxima.apply(self, points, self.output.weight, *self.hidden.parameters())
        else:
            maxima = torch.cat([features.amax(dim=1) for features in self.features_without_bias(points)])
        return maxima + self.output.bias

    def features_without_bias(self, points: Tensor) -> Iterator[Tensor]:
        """Yield each point's features without the last bias, a few clouds at a time.

        That bias is cheaper to add after the maximum. Units whose outgoing weights are all zero change
        nothing, so they are not computed.
        """
        (first, second), last = self._hidden_layers(), self.output.weight
        used_first, used_second = second.weight.any(dim=0), last.any(dim=0)
        layers = [
            (first.weight[used_first], first.bias[used_first]),
            (second.weight[used_second][:, used_first], second.bias[used_second]),
        ]
        last = last[:, used_second]
        for values in _cache_sized_chunks(points):
            for weight, bias in layers:
                values = F.linear(values, weight, bias).relu_()
            yield F.linear(values, last)

    def activity(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the root mean square of each hidden unit over all the points, by layer."""
        first = self.hidden[:2](points.flatten(0, 1))
        second, root = self.hidden[2:](first), len(first) ** 0.5
        return first.norm(dim=0) / root, second.norm(dim=0) / root

    @torch.no_grad()
    def disconnect_silent_units(self, activity: tuple[Tensor, Tensor]) -> None:
        _, second = self._hidden_layers()
        for following, units in zip((second, self.output), activity, strict=True):
            following.weight[:, units == 0] = 0


def _cache_sized_chunks(points: Tensor) -> tuple[Tensor, ...]:
    chunk_size = _POINTS_IN_CACHE * torch.get_num_threads() if points.is_cpu else _POINTS_ON_GPU
    return points.split(max(chunk_size // points.shape[1], 1))


class _SparseMaxima(torch.autograd.Function):
    """Only the points that win a maximum have a gradient, so the backward pass runs on them alone."""

    @staticmethod
    def forward(ctx: Any, encoder: PointEncoder, points: Tensor, *parameters: Tensor) -> Tensor:
        # The pooling kernel finds where the maxima are with vector instructions, and `max` does not.
        images = (features[:, None].permute(0, 3, 1, 2) for features in encoder.features_without_bias(points))
        found = [F.max_pool2d(image, (1, points.shape[1]), return_indices=True) for image in images]
        maxima, winners = (torch.cat(parts).flatten(1) for parts in zip(*found, strict=True))
        ctx.encoder = encoder
        ctx.save_for_backward(points, winners)
        return maxima

    @staticmethod
    def backward(ctx: Any, *grad_out: Tensor) -> tuple[Tensor | None, ...]:
        points, winners = ctx.saved_tensors
        parts = _cache_sized_chunks(points)
        sizes = [len(part) for part in parts]
        gradients = map(
            partial(_gradients, ctx.encoder), parts, winners.split(sizes), grad_out[0].split(sizes)
        )
        return None, None, *(torch.stack(terms).sum(dim=0) for terms in zip(*gradients, strict=True))


def _gradients(encoder: PointEncoder, points: Tensor, winners: Tensor, grad_out: Tensor) -> list[Tensor]:
    clouds, slots, _ = points.shape
    winners = winners + slots * torch.arange(clouds, device=points.device)[:, None]
    wins = winners.flatten().bincount(minlength=clouds * slots)
    rows = wins.nonzero()[:, 0]
    row_of_feature = ((wins > 0).cumsum(dim=0) - 1)[winners]
    with torch.enable_grad():
        hidden = encoder.hidden(points.flatten(0, 1)[rows])

    # A feature is one weight row times one point's hidden values, so both gradients are sums of rows.
    by_row = row_of_feature.flatten().int().argsort(stable=True)
    offsets = (wins.cumsum(dim=0) - wins)[rows]
    weight, shares = encoder.output.weight.detach(), grad_out.flatten()[by_row]
    grad_hidden = F.embedding_bag(by_row % FEATURES, weight, offsets, mode="sum", per_sample_weights=shares)
    grad_weight = F.embedding_bag(
        row_of_feature.T, hidden.detach(), mode="sum", per_sample_weights=grad_out.T
    )
    return [grad_weight, *torch.autograd.grad(hidden, list(encoder.hidden.parameters()), grad_hidden)]
