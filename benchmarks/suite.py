"""The rows of `bench`. Each side runs in a fresh process, pinned to its cores, and the sides take turns."""

import importlib
import multiprocessing
import os
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from .timing import Workload, in_turns, rate_of

Row = dict[str, float]
Side = tuple[str, int, *tuple[int, ...]]
"""A side is given as the `module:function` that sets it up, its number of cores, and its arguments."""

# A side's process keeps these between turns.
_cleanup = ExitStack()
_workload: Workload


def _pin_to_cores(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])  # PyTorch counts them on import.
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    importlib.import_module("aerograsp.pipeline")  # It sets variables that Ray reads on import.


def _call(name: str, *arguments: int) -> Any:
    return pkgutil.resolve_name(f"benchmarks.{name}")(*arguments)


def _open(name: str, *arguments: int) -> None:
    global _workload
    _workload = _cleanup.enter_context(_call(name, *arguments))


def _turn() -> float:
    return rate_of(_workload.work, _workload.units)


def _peak_mib() -> float | None:
    return _workload.peak_mib() if _workload.peak_mib else None


def _close() -> None:
    _cleanup.close()


@contextmanager
def _process(cores: int) -> Iterator[Callable[..., Any]]:
    """Start a process on this many cores, and yield a function that runs a call in it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _pin_to_cores, (cores,)) as pool:
        try:
            yield lambda *call: pool.submit(*call).result()
        finally:
            pool.submit(_close).result()


def _compare(ours: Side, *peers: Side, repeats: int = 5) -> Row:
    """Time our side and the peers, and report the fastest peer."""
    with ExitStack() as stack:
        sides = []
        for name, cores, *arguments in (ours, *peers):
            sides.append(stack.enter_context(_process(cores)))
            sides[-1](_open, name, *arguments)
        our_rate, *peer_rates = in_turns([partial(side, _turn) for side in sides], repeats)
        our_mib, peer_mib = (side(_peak_mib) for side in sides[:2])
    memory = {"ours_mib": our_mib, "peer_mib": peer_mib} if peer_mib else {}
    return {"ours": our_rate, "peer": max(peer_rates), **memory}


def rows() -> Iterator[tuple[str, Row]]:
    for name in ("env_vs_physics", "encoder_vs_dense", "cameras_vs_render"):
        with _process(1) as call:
            yield name, dict(zip(("ours", "peer"), call(_call, f"parts:{name}"), strict=True))

    ours: Side = ("ours:teacher", 2)
    yield "train_vs_rsl_rl", _compare(ours, ("peers:rsl_rl", 2))
    yield "train_vs_sb3", _compare(ours, ("peers:sb3", 2))
    yield "train_vs_rllib", _compare(ours, ("peers:rllib", 2, 0), ("peers:rllib", 2, 2))
    yield "two_cores_vs_one", _compare(ours, ("ours:teacher", 1))
    yield "ten_times_the_worlds", _compare(("ours:teacher", 2, 10), ours, repeats=3)
    yield "ten_times_the_data", _compare(("ours:student", 2, 40), ("ours:student", 2, 4), repeats=1)
