"""Each episode's own physical and sensor parameters."""

from collections.abc import Sequence
from dataclasses import asdict, fields

import numpy as np

from .arrays import Array
from .config import Condition
from .randomness import Dice, Stream, choose

_NAMES = [field.name for field in fields(Condition)]
_COUNTS = np.array([name.endswith("_steps") for name in _NAMES])


class Parameters:
    """`parameters["thrust_alpha"]` is every world's current value of that field of Condition."""

    def __init__(self, conditions: list[tuple[Condition, float]], dice: Dice) -> None:
        self._dice = dice
        self._odds = [odds for _, odds in conditions]
        ranges = np.array(
            [[np.broadcast_to(value, 2) for value in asdict(each).values()] for each, _ in conditions], float
        )
        self._low = ranges[..., 0]
        self._span = ranges[..., 1] - self._low + _COUNTS
        self._values = np.zeros((len(_NAMES), len(dice.step)))
        self._rows = dict(zip(_NAMES, self._values, strict=True))

    def __getitem__(self, name: str) -> Array:
        return self._rows[name]

    def always_zero(self, names: Sequence[str]) -> bool:
        columns = [_NAMES.index(name) for name in names]
        return not (self._low[:, columns].any() or self._span[:, columns].any())

    def reset(self, worlds: Array) -> None:
        draws = self._dice.uniform(worlds, Stream.CONDITION, 1 + len(_NAMES))
        chosen = choose(self._odds, draws[:, 0])
        values = self._low[chosen] + self._span[chosen] * draws[:, 1:]
        self._values[:, worlds] = np.where(_COUNTS, np.floor(values), values).T
