"""Which of a plan's stages are done, which are under way, and which can start."""

from collections.abc import Callable
from typing import Generic, TypeVar

from aerograsp.pipeline.errors import RunFailed

from .stage import Result, Stage
from .storage import Storage

Outcome = TypeVar("Outcome")
Need = Callable[[Stage], Result | None]
"""A stage's result, or None while it has none. The stages that would build on it are then left out."""
Plan = Callable[[Need], Outcome]
"""Asks for its stages and returns what it makes of them. It is called again whenever one finishes."""


class Agenda(Generic[Outcome]):
    def __init__(self, plan: Plan[Outcome], storage: Storage) -> None:
        self._plan, self.storage = plan, storage
        self._results: dict[str, Result | None] = {}
        self.reused: list[tuple[Stage, Result]] = []
        self._ready: dict[str, Stage] = {}
        self.under_way: dict[str, Stage] = {}
        self.failures: dict[str, str] = {}
        """By the stage's key."""
        self.outcome = plan(self._need)

    @property
    def ready(self) -> list[Stage]:
        """In the plan's order, so that what it asks for first is finished first."""
        return list(self._ready.values())

    def take(self) -> Stage | None:
        if not self.ready:
            return None
        stage = self._ready.pop(self.ready[0].key)
        self.under_way[stage.key] = stage
        return stage

    def close(self, stage: Stage) -> Result | None:
        if not (result := stage.result(self.storage)):
            self.fail(stage, "it left no result")
            return None
        del self.under_way[stage.key]
        self._results[stage.key] = result
        self._ready = {}
        self.outcome = self._plan(self._need)
        return result

    def fail(self, stage: Stage, cause: str) -> None:
        self.under_way.pop(stage.key, None)
        self.failures[stage.key] = f"{stage.title} failed: {cause}"

    def _need(self, stage: Stage) -> Result | None:
        if stage.key not in self._results:
            self._results[stage.key] = None
            try:
                if result := stage.result(self.storage):
                    self._results[stage.key] = result
                    self.reused.append((stage, result))
            except RunFailed as error:
                self.fail(stage, str(error))
        if not (self._results[stage.key] or stage.key in self.under_way or stage.key in self.failures):
            self._ready.setdefault(stage.key, stage)
        return self._results[stage.key]
