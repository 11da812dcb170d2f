"""Timing two sides in turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

Work = Callable[[], object]


@dataclass(frozen=True)
class Trainer:
    """One side of a row, ready to be timed."""

    work: Work
    units: int
    peak_mib: Callable[[], float] | None = None


def rate_of(work: Work, units: int) -> float:
    began = time.perf_counter()
    work()
    return units / (time.perf_counter() - began)


def in_turns(sides: Sequence[Callable[[], float]], repeats: int) -> list[float]:
    """Each side's median, after one turn to warm up. Taking turns makes a host's drift hit all alike."""
    turns = [[side() for side in sides] for _ in range(1 + repeats)][1:]
    return [statistics.median(each) for each in zip(*turns, strict=True)]


def rates(works: Sequence[Work], units: int, repeats: int) -> list[float]:
    return in_turns([partial(rate_of, work, units) for work in works], repeats)
