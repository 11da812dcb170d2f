"""Every row. Each side has a fresh process, on the cores that the row gives it, and the sides take turns."""

import importlib
import multiprocessing
import os
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from .timing import Trainer, in_turns, rate_of

Row = dict[str, float]
Side = tuple[str, int, *tuple[int, ...]]
"""A trainer's name, its number of cores, and its arguments."""

# What a side's own process keeps between turns.
_cleanup = ExitStack()
_trainer: Trainer


def _confine(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])  # before PyTorch counts them
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    importlib.import_module("aerograsp.pipeline")  # its settings must precede any import of Ray


def _call(name: str, *arguments: int) -> Any:
    return pkgutil.resolve_name(f"benchmarks.{name}")(*arguments)


def _open(name: str, *arguments: int) -> None:
    global _trainer
    _trainer = _cleanup.enter_context(_call(name, *arguments))


def _turn() -> float:
    return rate_of(_trainer.work, _trainer.units)


def _peak_mib() -> float | None:
    return _trainer.peak_mib() if _trainer.peak_mib else None


def _close() -> None:
    _cleanup.close()


@contextmanager
def _process(cores: int) -> Iterator[Callable[..., Any]]:
    """Yields a way to call a function there."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _confine, (cores,)) as pool:
        try:
            yield lambda *call: pool.submit(*call).result()
        finally:
            pool.submit(_close).result()


def _compare(ours: Side, *peers: Side, repeats: int = 5) -> Row:
    """The peer is the fastest of those given."""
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
