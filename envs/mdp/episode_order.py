"""The order of a vector env's episodes. They count up, but one that fails may be run again first."""

import numpy as np

from aerograsp.envs.utils.arrays import Array


class EpisodeOrder:
    """With repeats, an episode's share of the samples grows with the chance that the policy fails in it."""

    def __init__(self, worlds: int, failure_repeats: int, first: int = 0) -> None:
        self.next_new, self._failure_repeats = first, failure_repeats
        self._waiting: list[int] = []
        self._is_repeat = np.zeros(worlds, bool)

    def report_failures(self, worlds: Array, episodes: Array) -> None:
        """Queue the repeats of these worlds' episodes, unless they were repeats themselves."""
        self._waiting += episodes[~self._is_repeat[worlds]].tolist() * self._failure_repeats

    def draw(self, worlds: Array) -> Array:
        """Return the episode that each of these worlds runs next."""
        repeats, self._waiting = self._waiting[: len(worlds)], self._waiting[len(worlds) :]
        self._is_repeat[worlds] = np.arange(len(worlds)) < len(repeats)
        new = range(self.next_new, self.next_new + len(worlds) - len(repeats))
        self.next_new = new.stop
        return np.array([*repeats, *new])
