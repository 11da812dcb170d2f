"""Running a command's stages one after another in its own process, with no Ray, for `debug=true`."""

import time
import traceback

from aerograsp.pipeline.core.display import PLAIN_PERIOD_S, log
from aerograsp.pipeline.core.errors import RetryableError
from aerograsp.pipeline.run_stage import run_stage
from aerograsp.pipeline.stages.stage import StageJob

from .reporter import Reporter


def run_stages_in_process(reporter: Reporter) -> None:
    """Run every stage with one learner. An error ends the command, so that a debugger can catch it."""
    scheduler, shown_at = reporter.scheduler, time.monotonic()
    while stage := scheduler.start_next():
        reporter.started(stage)
        try:
            for progress in run_stage(StageJob(stage, scheduler.storage)):
                reporter.progressed(stage, progress)
                # No thread draws the progress, since it would write over a debugger's prompt.
                if time.monotonic() - shown_at > PLAIN_PERIOD_S:
                    log(reporter.text.describe())
                    shown_at = time.monotonic()
        except RetryableError as error:
            scheduler.retry(stage, str(error))
            reporter.stopped(stage, traceback.format_exc())
        except Exception as error:
            scheduler.fail(stage, str(error))
            reporter.stopped(stage, traceback.format_exc())
            raise
        else:
            reporter.finished(stage)
