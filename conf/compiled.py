"""A decorator that compiles small numerical functions with numba, for both the env and the networks."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

_ROOT = Path(__file__).parents[1]


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile with numba's `options`, and keep the result on disk if there is a folder to write to.

    A kernel must not read a constant from a file that has no kernel, since a change to it would go unnoticed.
    """

    def compile_function(function: Callable[..., Any]) -> Any:
        # numba checks only a function's own file, so its stored code could hold an old version of a callee.
        function.__qualname__ += f"_{_kernels_digest(function.__module__.split('.')[1])}"
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor HOME can be written to
            return njit(**options)(function)

    return compile_function


@cache
def _kernels_digest(package: str) -> str:
    sources = (path.read_bytes() for path in sorted((_ROOT / package).rglob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source)).hexdigest()[:12]
