"""Fixed input scaling, stored with the weights."""

import torch
from torch import Tensor, nn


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
        # The buffers are tiled over a cloud's points, since broadcasting along rows of three is not
        # vectorised.
        centre, scale, gain, compress = (
            buffer.expand(values.shape[1:]).contiguous()
            for buffer in (self.centre, self.scale, self.gain, self.compress)
        )
        scaled = (values - centre) / scale
        return gain * torch.where(compress, _asinh(scaled), scaled)


def _asinh(values: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # ONNX has no copysign
        return values.asinh()
    # torch.asinh is not vectorised on the CPU, and takes several times as long.
    size = values.abs()
    return (size + (size * size + 1).sqrt()).log().copysign(values)
