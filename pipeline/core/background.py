"""A second process, which imports a slow library and works with it while a command does its own work."""

import importlib
import os
import pkgutil
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from joblib import cpu_count

from .processes import lost_worker_errors, process_pool

_pool: ProcessPoolExecutor | None = None


@contextmanager
def background_process(modules: Sequence[str]) -> Iterator[None]:
    """Run the process for the length of the block, if there is a core for it. It imports the modules."""
    global _pool
    if cpu_count() == 1:
        yield
        return
    with process_pool(1) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        try:
            _pool = pool
            pool.submit(_import_all, modules)
            yield
        finally:
            _pool = None
            with suppress(psutil.NoSuchProcess):  # After bad input, nothing should wait for the imports.
                process.terminate()


def call_in_background(function: str, *arguments: Any) -> Any:
    """Call `module:function` and return its result. With no background process, this one makes the call."""
    if _pool is None:
        return _call(function, *arguments)
    with lost_worker_errors():
        return _pool.submit(_call, function, *arguments).result()


def start_in_background(function: str, *arguments: Any) -> None:
    """Start `module:function` if there is a background process. Its result and any error are dropped."""
    if _pool is not None:
        with suppress(BrokenExecutor):
            _pool.submit(_call, function, *arguments)


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def _call(function: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(function)(*arguments)
