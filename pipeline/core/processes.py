"""Running a function in several local processes, without Ray."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from .errors import RunFailed

T = TypeVar("T")
Item = TypeVar("Item")
# A forked process need not import PyTorch again. On macOS, forking is not safe.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def map_in_processes(function: Callable[[Item], T], items: Sequence[Item], processes: int) -> Iterator[T]:
    """Yield the function's result for each item, in order."""
    if processes == 1:
        yield from map(function, items)
        return
    with process_pool(processes) as pool, lost_worker_errors():
        yield from pool.map(partial(_call_pickled, cloudpickle.dumps(function)), items)


def process_pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context(_START_METHOD), _end_with_parent)


@contextmanager
def lost_worker_errors() -> Iterator[None]:
    """Turn the loss of a pool's process into RunFailed."""
    try:
        yield
    except BrokenProcessPool as error:
        raise RunFailed("a worker's process was lost: it crashed or was killed") from error


def _call_pickled(function: bytes, item: Any) -> Any:
    """Call a function that cloudpickle has sent. Plain pickle cannot send a class from a notebook."""
    return cloudpickle.loads(function)(item)


def _end_with_parent() -> None:
    """Make this process end silently at an interrupt, and when its parent is killed."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
