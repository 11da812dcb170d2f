"""The weighted terms, and the credit that progress shaping forfeits on failure."""

import numpy as np

from .arrays import Array
from .terms import POTENTIALS, TERMS, Moment


class Reward:
    def __init__(self, weights: dict[str, float], worlds: int) -> None:
        shaped = [name for name in weights if name in POTENTIALS]
        plain = [name for name in weights if name not in POTENTIALS]
        self.names = plain + shaped
        self._weights = np.array([weights[name] for name in self.names])[:, None]
        self._terms = [TERMS[name] for name in plain]
        self._potentials = [POTENTIALS[name] for name in shaped]
        self._level, self._credit = np.zeros((2, len(shaped), worlds))

    def reset(self, worlds: Array, now: Moment) -> None:
        self._level[:, worlds] = self._levels(now)[:, worlds]
        self._credit[:, worlds] = 0

    def pay(self, now: Moment) -> Array:
        """This step's weighted terms, one row for each name."""
        level = self._levels(now)
        gain, self._level = level - self._level, level
        # Only credit is cancelled. Were debt forgiven too, a robot that had lost ground would crash.
        gain -= now.failed * np.maximum(self._credit + gain, 0)
        self._credit += gain
        raw = np.array([*(term(now) for term in self._terms), *gain], float).reshape(-1, len(now.failed))
        raw[:, now.state.diverged] = 0
        return self._weights * raw

    def _levels(self, now: Moment) -> Array:
        return np.array([potential(now) for potential in self._potentials]).reshape(self._level.shape)
