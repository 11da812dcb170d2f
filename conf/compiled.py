"""A decorator that compiles small numerical functions with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile with numba's `options`, and keep the result on disk if there is a folder to write to."""

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor HOME can be written to
            return njit(**options)(function)

    return compile_function
