"""The stage scheduler, which tracks which of a plan's stages are done, running or ready to start."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Generic, TypeVar

from aerograsp.pipeline.core.errors import RetryableError, RunFailed
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.storage.base import Storage

Outcome = TypeVar("Outcome")
RequestStage = Callable[[Stage], Result | None]
"""A request returns the stage's result, or None until it has one. A plan then skips what depends on it."""
Plan = Callable[[RequestStage], Outcome]
"""A plan requests its stages and returns an outcome. It is called again whenever a stage finishes."""

COLLECTING_AGAIN = "collecting its shards again, which a later stage needs"
_MAX_RETRIES = 5  # A stage's count starts again whenever the stage makes new progress.


class StageScheduler(Generic[Outcome]):
    def __init__(self, plan: Plan[Outcome], storage: Storage, log: Callable[[str], None] = print) -> None:
        self._plan, self.storage, self._log = plan, storage, log
        self._retries: Counter[str] = Counter()
        self._crashes: Counter[str] = Counter()
        self.lost_nodes: set[str] = set()
        """The cluster's nodes that were already lost when the work began."""
        self._blamed_nodes: dict[str, set[str]] = defaultdict(set)
        self._furthest: dict[str, float] = {}
        self._seen: set[str] = set()
        self._results: dict[str, Result | None] = {}
        self._finished: dict[str, Stage] = {}
        """Each stage that has a result, by its folder."""
        self._stored_shards: set[str] = set()
        self.reused: list[tuple[Stage, Result]] = []
        self._ready: dict[str, Stage] = {}
        self.running: dict[str, Stage] = {}
        self.started: dict[str, Stage] = {}
        """Every stage that has been started, by its key."""
        self.failures: dict[str, str] = {}
        """The error message of each failed stage, by the stage's key."""
        self.outcome = plan(self._request)

    @property
    def ready(self) -> list[Stage]:
        """The stages that can start, in the plan's order, so that those requested first finish first."""
        return list(self._ready.values())

    def known_result(self, stage: Stage) -> Result | None:
        """Return the stage's result if the plan has been given one. This does not read the storage."""
        return self._results.get(stage.key)

    def without_shards(self, stage: Stage) -> list[Stage]:
        """Return the finished stages whose shards this one needs and that have lost them, in order."""
        previous = stage.parents.get("previous")
        for key in set(previous.shards if previous else ()) - self._stored_shards:
            if self.storage.exists(key):
                self._stored_shards.add(key)
        missing = [key for key in (previous.shards if previous else ()) if key not in self._stored_shards]
        return [self._finished[folder] for folder in dict.fromkeys(key.rpartition("/")[0] for key in missing)]

    def start_next(self) -> Stage | None:
        if not self.ready:
            return None
        stage = self._ready.pop(self.ready[0].key)
        self.running[stage.key] = self.started[stage.key] = stage
        # The stages of a study or a search are meant to differ from each other.
        first_try = stage.key not in self._furthest and not (stage.label or stage.night)
        if self._results.get(stage.key):
            self._log(f"{stage.title}: {COLLECTING_AGAIN}")
        elif first_try and (reason := stage.reason_to_run_again(self.storage)):
            self._log(f"{stage.title}: {reason}")
        self._furthest.setdefault(stage.key, 0)
        return stage

    def finish(self, stage: Stage) -> Result | None:
        if not (result := stage.result(self.storage)):
            self.retry(stage, "one of its files is gone")
            return None
        del self.running[stage.key]
        self._results[stage.key] = result
        self._plan_again()
        return result

    def record_progress(self, stage: Stage, progress: float) -> None:
        if progress > self._furthest.get(stage.key, 0):
            self._furthest[stage.key] = progress
            del self._retries[stage.key], self._crashes[stage.key]

    def worker_died(self, stage: Stage, cause: str, lost_nodes: set[str]) -> bool:
        """Try again, unless a worker has now died twice at one point with no lost node to explain it.

        Ray can take half a minute to notice a lost node, so a lost node may also explain an earlier death.
        """
        newly_lost = lost_nodes - self.lost_nodes - self._blamed_nodes[stage.key]
        self._blamed_nodes[stage.key] |= newly_lost
        self._crashes[stage.key] = max(self._crashes[stage.key] + 1 - len(newly_lost), 0)
        if self._crashes[stage.key] > 1:
            self.fail(stage, f"{cause}, twice at one point and with no node lost: it crashed or was killed")
            return False
        return self.retry(stage, "a node was lost" if newly_lost else cause)

    def retry(self, stage: Stage, cause: str) -> bool:
        """Queue the stage again and return True, or fail it if it has used up its retries."""
        self._retries[stage.key] += 1
        if self._retries[stage.key] > _MAX_RETRIES:
            self.fail(stage, f"{cause}, {self._retries[stage.key]} times in a row")
            return False
        self._log(f"{stage.title}: {cause}; going on from the last good checkpoint")
        del self.running[stage.key]
        self._results = dict.fromkeys(self.running)  # An earlier stage's file may be damaged, so read all.
        self._stored_shards.clear()
        self._plan_again()
        return True

    def fail(self, stage: Stage, cause: str) -> None:
        self.running.pop(stage.key, None)
        self.failures[stage.key] = f"{stage.title} failed: {cause}"

    def _plan_again(self) -> None:
        self._ready = {}
        self.outcome = self._plan(self._request)

    def _request(self, stage: Stage) -> Result | None:
        if stage.key not in self._results:
            self._results[stage.key] = None
            try:
                if result := stage.result(self.storage):
                    self._results[stage.key] = result
                    if stage.key not in self._seen:
                        self.reused.append((stage, result))
            except RetryableError as error:
                self._log(f"{stage.title}: {error}")
            except RunFailed as error:
                self.fail(stage, str(error))
            self._seen.add(stage.key)
        if result := self._results[stage.key]:
            self._finished[result.folder] = stage
        elif self._is_idle(stage):
            first, *_ = *self.without_shards(stage), stage
            if self._is_idle(first):
                self._ready.setdefault(first.key, first)
        return result

    def _is_idle(self, stage: Stage) -> bool:
        return stage.key not in self.running and stage.key not in self.failures
