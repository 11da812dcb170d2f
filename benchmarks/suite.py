"""The rows of `bench`. Each side runs in a fresh process, pinned to its cores, and the sides take turns."""

import multiprocessing
import os
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from aerograsp.pipeline.core.allocator import keep_freed_memory
from aerograsp.pipeline.core.errors import require_choice

from . import commands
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
    keep_freed_memory()  # The peers get our allocator's settings.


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


def _part(name: str) -> Row:
    with _process(1) as call:
        return dict(zip(("ours", "peer"), call(_call, f"parts:{name}"), strict=True))


_OURS: Side = ("ours:teacher", 2)
_ROWS: dict[str, Callable[[], Row]] = {
    **{name: partial(_part, name) for name in ("env_vs_physics", "encoder_vs_dense", "cameras_vs_render")},
    "train_vs_rsl_rl": partial(_compare, _OURS, ("peers:rsl_rl", 2, False), ("peers:rsl_rl", 2, True)),
    "train_vs_sb3": partial(_compare, _OURS, ("peers:sb3", 2)),
    "train_vs_rllib": partial(_compare, _OURS, ("peers:rllib", 2, 0), ("peers:rllib", 2, 2)),
    "two_cores_vs_one": partial(_compare, _OURS, ("ours:teacher", 1)),
    "ten_times_the_worlds": partial(_compare, ("ours:teacher", 2, 10), _OURS, repeats=3),
    "ten_times_the_data": partial(_compare, ("ours:student", 2, 40), ("ours:student", 2, 4), repeats=1),
}
_ON_REQUEST = ("pipeline", "train_generalist")


def rows(names: list[str], commit: str) -> Iterator[tuple[str, Row]]:
    """Yield the named rows, or all but the longest. Whole commands are compared with those of `commit`."""
    known = [*commands.COMMANDS, *_ROWS]
    names = names or [name for name in known if name not in _ON_REQUEST]
    for name in names:
        require_choice("bench.rows entry", name, known)
    if whole_commands := [name for name in names if name in commands.COMMANDS]:
        with commands.checkouts(commit) as folders:
            for name in whole_commands:
                yield name, commands.compare(commands.COMMANDS[name], folders)
    for name in names:
        if name in _ROWS:
            yield name, _ROWS[name]()
