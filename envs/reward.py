"""The weighted terms, and the credit that progress shaping forfeits on failure."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .plugins import Plugin, PluginFault, call, fitted, functions
from .terms import POTENTIALS, TERMS, Moment, Term


class Reward:
    def __init__(self, weights: dict[str, float], worlds: int, plugins: Sequence[Plugin] = ()) -> None:
        terms, potentials = TERMS | _own(plugins, "term"), POTENTIALS | _own(plugins, "potential")
        shaped = [name for name in weights if name in potentials]
        plain = [name for name in weights if name not in potentials]
        self.names = plain + shaped
        self._weights = np.array([weights[name] for name in self.names])[:, None]
        self._terms = [terms[name] for name in plain]
        self._potentials = [potentials[name] for name in shaped]
        self._level, self._credit = np.zeros((2, len(shaped), worlds))

    def reset(self, worlds: Array, now: Moment) -> None:
        self._level[:, worlds] = self._levels(now)[:, worlds]
        self._credit[:, worlds] = 0

    def pay(self, now: Moment) -> Array:
        """This step's weighted terms, one row for each name."""
        level = self._levels(now)
        level[np.isinf(level)] = np.nan  # which passes through the sums below without a warning
        gain, self._level = level - self._level, level
        # Only credit is cancelled. Were debt forgiven too, a robot that had lost ground would crash.
        gain -= now.failed * np.maximum(self._credit + gain, 0)
        self._credit += gain
        raw = np.array([*(term(now) for term in self._terms), *gain], float).reshape(-1, len(now.failed))
        raw[:, now.state.diverged] = 0
        if not (finite := np.isfinite(raw).all(axis=1)).all():
            raise PluginFault(
                f"the reward term {self.names[finite.argmin()]} gave a value that is not finite"
            )
        return self._weights * raw

    def _levels(self, now: Moment) -> Array:
        return np.array([potential(now) for potential in self._potentials]).reshape(self._level.shape)


def _own(plugins: Sequence[Plugin], role: str) -> dict[str, Term]:
    def guarded(what: str, function: Term) -> Term:
        return lambda now: fitted(what, call(what, function, now), now.failed.shape)

    return {name: guarded(f"the reward term {name}", each) for name, each in functions(plugins, role).items()}
