"""The weighted terms, and the credit that progress shaping forfeits on failure."""

from collections.abc import Sequence

import numpy as np

from aerograsp.envs.plugins import Plugin, PluginFault, call, fitted, functions
from aerograsp.envs.terms import POTENTIALS, TERMS, Moment, Term
from aerograsp.envs.utils.arrays import Array

from .task import Task


def term_names(task: type[Task]) -> list[str]:
    """List the built-in terms and potentials that a recipe for this task can weight."""
    return [*TERMS, *POTENTIALS, *(each.__name__ for each in (*task.reward_terms, *task.potentials))]


class Reward:
    def __init__(
        self, weights: dict[str, float], worlds: int, task: Task, plugins: Sequence[Plugin] = ()
    ) -> None:
        terms = TERMS | {each.__name__: each for each in task.reward_terms} | _own(plugins, "term")
        potentials = (
            POTENTIALS | {each.__name__: each for each in task.potentials} | _own(plugins, "potential")
        )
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

    def compute(self, now: Moment) -> Array:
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
