"""Passing what happens to each stage on to the stage scheduler, MLflow and the terminal."""

import sys
from collections.abc import Callable
from contextlib import suppress

from aerograsp.pipeline.core.display import log
from aerograsp.pipeline.core.errors import RunFailed, without_secrets
from aerograsp.pipeline.core.progress import Progress
from aerograsp.pipeline.stages.stage import ERROR_FILE, Stage
from aerograsp.pipeline.tracking.runs import RunTracker

from .progress_text import ProgressText
from .stage_scheduler import StageScheduler


class Reporter:
    def __init__(
        self, scheduler: StageScheduler, tracker: RunTracker, upcoming: Callable[[], list[Stage]]
    ) -> None:
        """`upcoming` returns the stages that have yet to finish."""
        self.scheduler, self._tracker, self._upcoming = scheduler, tracker, upcoming
        self.text = ProgressText(upcoming() if scheduler.ready else [])

    def started(self, stage: Stage) -> None:
        self._tracker.start(stage)
        self.text.start(stage)
        if not sys.stderr.isatty():
            log(f"{stage.title}: started")

    def progressed(self, stage: Stage, progress: Progress) -> None:
        self.scheduler.record_progress(stage, progress.fraction_done)
        self._tracker.log(stage, progress.history)
        self.text.update(stage, progress)

    def finished(self, stage: Stage) -> None:
        if result := self.scheduler.finish(stage):
            self._tracker.finish(stage, result, self.scheduler.storage)
            log(f"{stage.title}: done")
            self.report_reuse()
            self.text.end(stage)
            self.text.expect(self._upcoming())
        else:
            self.stopped(stage, "The stage finished, but one of its files was gone each time.")

    def stopped(self, stage: Stage, details: str) -> None:
        """Report an attempt that ended early, once the scheduler has retried or failed its stage."""
        self.text.end(stage)
        if stage.key not in self.scheduler.failures:
            return
        storage, details = self.scheduler.storage, without_secrets(details)
        with suppress(RunFailed):  # The storage itself may be the cause, and MLflow gets the traceback too.
            storage.without_retries().write(stage.file(ERROR_FILE), details.encode(errors="replace"))
            log(f"{stage.title}: failed; its traceback and output are in {storage.location(stage.folder)}")
        self._tracker.start(stage)
        self._tracker.fail(stage, details, storage)

    def report_reuse(self) -> None:
        while self.scheduler.reused:
            stage, result = self.scheduler.reused.pop(0)
            self._tracker.finish(stage, result, self.scheduler.storage)
            log(f"{stage.title}: already done")
