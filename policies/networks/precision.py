"""How the networks compute on a CPU. Every choice follows the processor's features, and never a timing."""

import numpy as np
import torch
from torch import Tensor

_FEATURES = torch.cpu.get_capabilities()
_USES_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY can forbid it
_HAS_BFLOAT16 = _USES_AVX512 and any(_FEATURES.get(name) for name in ("avx512_bf16", "amx_bf16"))


def mixed_precision() -> torch.autocast:
    """Return a context in which the CPU's matrix products are in bfloat16, if it has instructions for that.

    Only training uses it. Point features, hidden states, output layers and losses stay in float32.
    PyTorch compiles and keeps a kernel for each shape of product, so the batch size must not keep changing.
    """
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16)


def full_precision() -> torch.autocast:
    """Return a context that suspends `mixed_precision`."""
    return torch.autocast("cpu", enabled=False)


def runs_kernels(tensor: Tensor) -> bool:
    """Return whether the compiled kernels apply. On a GPU and in an export, plain PyTorch does their work."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
