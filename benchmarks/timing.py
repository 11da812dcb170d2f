"""Timing helpers. A side is one of the implementations that a benchmark compares."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

Work = Callable[[], object]


@dataclass(frozen=True)
class Workload:
    """A side that is ready to be timed. One call of `work` processes `units` env steps or frames."""

    work: Work
    units: int
    peak_mib: Callable[[], float] | None = None


def rate_of(work: Work, units: int) -> float:
    start = time.perf_counter()
    work()
    return units / (time.perf_counter() - start)


def in_turns(sides: Sequence[Callable[[], float]], repeats: int, warm_ups: int = 1) -> list[float]:
    """Return each side's median after a warm-up. The sides take turns, so a host's drift hits all alike."""
    turns = [[side() for side in sides] for _ in range(warm_ups + repeats)][warm_ups:]
    return [statistics.median(samples) for samples in zip(*turns, strict=True)]


def rates(works: Sequence[Work], units: int, repeats: int) -> list[float]:
    return in_turns([partial(rate_of, work, units) for work in works], repeats)
