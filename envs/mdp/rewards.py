"""The reward is a weighted sum of terms and of increases in potentials, which a failure cancels."""

from collections.abc import Sequence

import numpy as np

from aerograsp.envs.plugins import Plugin, PluginError, broadcast_result, call, functions
from aerograsp.envs.terms import POTENTIALS, TERMS, Moment, Term
from aerograsp.envs.utils.arrays import Array

from .task import Task


def term_names(task: type[Task]) -> list[str]:
    """List the built-in terms and potentials that a recipe for this task can weight."""
    return [*TERMS, *POTENTIALS, *(term.__name__ for term in (*task.reward_terms, *task.potentials))]


class Reward:
    def __init__(
        self, weights: dict[str, float], worlds: int, task: Task, plugins: Sequence[Plugin] = ()
    ) -> None:
        terms = TERMS | _by_name(task.reward_terms) | _plugin_terms(plugins, "term")
        potentials = POTENTIALS | _by_name(task.potentials) | _plugin_terms(plugins, "potential")
        shaped = [name for name in weights if name in potentials]
        plain = [name for name in weights if name not in potentials]
        self.names = plain + shaped
        self._weights = np.array([weights[name] for name in self.names])[:, None]
        self._signs = np.sign(self._weights[len(plain) :])
        self._terms = [terms[name] for name in plain]
        self._potentials = [potentials[name] for name in shaped]
        self._previous, self._total_gain = np.zeros((2, len(shaped), worlds))

    def reset(self, worlds: Array, now: Moment) -> None:
        self._previous[:, worlds] = self._evaluate_potentials(now)[:, worlds]
        self._total_gain[:, worlds] = 0

    def compute(self, now: Moment) -> Array:
        """Return this step's weighted terms, with one row for each of `names`."""
        current = self._evaluate_potentials(now)
        current[np.isinf(current)] = np.nan  # unlike infinity, NaN raises no warning in the sums below
        gain, self._previous = current - self._previous, current
        # A failure cancels only what has been earned. If it refunded a loss too, crashing would pay.
        gain -= now.failed * self._signs * np.maximum(self._signs * (self._total_gain + gain), 0)
        self._total_gain += gain
        raw = np.array([*(term(now) for term in self._terms), *gain], float).reshape(-1, len(now.failed))
        raw[:, now.state.diverged] = 0  # the simulator failed, so the step neither earns nor costs
        if not (finite := np.isfinite(raw).all(axis=1)).all():
            raise PluginError(
                f"the reward term {self.names[finite.argmin()]} gave a value that is not finite"
            )
        return self._weights * raw

    def _evaluate_potentials(self, now: Moment) -> Array:
        return np.array([potential(now) for potential in self._potentials]).reshape(self._previous.shape)


def _by_name(terms: Sequence[Term]) -> dict[str, Term]:
    return {term.__name__: term for term in terms}


def _plugin_terms(plugins: Sequence[Plugin], role: str) -> dict[str, Term]:
    def guarded(name: str, function: Term) -> Term:
        label = f"the reward term {name}"
        return lambda now: broadcast_result(label, call(label, function, now), now.failed.shape)

    return {name: guarded(name, function) for name, function in functions(plugins, role).items()}
