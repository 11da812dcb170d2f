"""A paired comparison of two policies' outcomes on the same episodes."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from aerograsp.envs.utils.arrays import Array

_Z = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class Comparison:
    """Rates are in percent. The change is the new rate less the old, with one-sided 95% bounds."""

    episodes: int
    old_pct: float
    new_pct: float
    lost: int
    gained: int
    change_pct: float
    low_pct: float
    high_pct: float

    def is_worse(self, margin_pct: float) -> bool:
        return self.high_pct < -margin_pct

    def is_better(self, margin_pct: float) -> bool:
        return self.low_pct > margin_pct


def compare(old: Array, new: Array) -> Comparison:
    """Compare by Agresti and Min's (2005) interval for paired proportions, valid when few pairs differ."""
    lost, gained, count = int(np.sum(old & ~new)), int(np.sum(~old & new)), len(old)
    centre = (gained - lost) / (count + 2)
    error = math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / (count + 2)) / (count + 2)
    old_pct, new_pct = 100 * float(old.mean()), 100 * float(new.mean())
    low_pct, high_pct = 100 * max(centre - _Z * error, -1), 100 * min(centre + _Z * error, 1)
    return Comparison(count, old_pct, new_pct, lost, gained, new_pct - old_pct, low_pct, high_pct)
