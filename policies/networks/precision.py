"""How the networks compute on a CPU. Every choice follows the processor's features, and never a timing."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEATURES = torch.cpu.get_capabilities()
_HAS_BFLOAT16 = any(_FEATURES.get(name) for name in ("avx512_bf16", "amx_bf16"))
_PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and bool(_FEATURES.get("avx512_f"))
_MIN_ONEDNN_ROWS = 48  # with fewer, converting the tensors costs more than it saves


def mixed_precision() -> torch.autocast:
    """Return a context in which the CPU's matrix products are in bfloat16, if it has instructions for that.

    Only training uses it. Coordinates, the hidden state, the output layers and the losses stay in float32.
    """
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16)


def runs_kernels(tensor: Tensor) -> bool:
    """Return whether the compiled kernels apply. On a GPU and in an export, plain PyTorch does their work."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply a linear layer. Float32 inference uses oneDNN, since MKL leaves AVX-512 unused on AMD cores."""
    inference = runs_kernels(inputs) and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    if inference and _PREFERS_ONEDNN and inputs.dtype == torch.float32:
        rows = inputs.reshape(-1, inputs.shape[-1])
        if len(rows) >= _MIN_ONEDNN_ROWS:
            return F.linear(rows.to_mkldnn(), weight, bias).to_dense().view(*inputs.shape[:-1], -1)
    return F.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
