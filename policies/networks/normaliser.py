"""Fixed input scaling, stored with the weights."""

from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .precision import runs_kernels


class Normaliser(nn.Module):
    """Compute `gain * (x - centre) / scale`, with asinh before the gain where `compress` is set.

    The asinh lets one input show both millimetres and metres.
    """

    centre: Tensor
    scale: Tensor
    gain: Tensor
    compress: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("gain", torch.ones(width))
        self.register_buffer("compress", torch.zeros(width, dtype=torch.bool))

    def forward(self, values: Tensor) -> Tensor:
        if not runs_kernels(values) or values.requires_grad:
            return _normalise(torch, values, self.centre, self.scale, self.gain, self.compress)
        # NumPy's asinh is vectorised, and PyTorch's is not. The buffers are tiled over a cloud's points,
        # since neither library vectorises broadcasting along rows of three.
        buffers = [buffer.numpy() for buffer in (self.centre, self.scale, self.gain, self.compress)]
        if values.ndim > 2:
            buffers = [buffer[None].repeat(values.shape[-2], axis=0) for buffer in buffers]
        return torch.from_numpy(_normalise(np, values.numpy(), *buffers))


def _normalise(library: ModuleType, values: Any, centre: Any, scale: Any, gain: Any, compress: Any) -> Any:
    scaled = (values - centre) / scale
    return gain * library.where(compress, library.asinh(scaled), scaled)
