"""The one way in which every rate here is measured."""

import statistics
import time
from collections.abc import Callable, Sequence

Work = Callable[[], object]


def rates(works: Sequence[Work], units: int, repeats: int) -> list[float]:
    """Units a second, from the median call after one to warm up. They take turns, so drift hits all alike."""
    seconds = [[_seconds(work) for work in works] for _ in range(1 + repeats)][1:]
    return [units / statistics.median(each) for each in zip(*seconds, strict=True)]


def rate(work: Work, units: int, repeats: int) -> float:
    return rates([work], units, repeats)[0]


def _seconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
