"""Looking ahead to all of a plan's stages, before any of them runs."""

from collections.abc import Callable

from aerograsp.pipeline.stages.stage import CHECKPOINT, Result, Stage
from aerograsp.pipeline.storage.base import Storage

from .stage_scheduler import COLLECTING_AGAIN, Plan, StageScheduler


def forecast(plan: Plan[object], known_result: Callable[[Stage], Result | None]) -> list[Stage]:
    """Return every stage that the plan would request. A result that is still to come is a blank one."""
    stages: dict[str, Stage] = {}

    def request(stage: Stage) -> Result:
        stages.setdefault(stage.key, stage)
        return known_result(stage) or Result("", [], [], weights=stage.key)

    plan(request)
    return list(stages.values())


def describe_plan(make_plan: Callable[[], Plan[object]], storage: Storage) -> str:
    """Say for each stage whether it would be reused or run, and why."""
    scheduler = StageScheduler(make_plan(), storage)
    stages = forecast(make_plan(), scheduler.known_result)
    to_run = [stage for stage in stages if not scheduler.known_result(stage)]
    to_collect = {each.key for stage in to_run for each in scheduler.without_shards(stage)}
    lines = []
    for stage in stages:
        if stage.key in scheduler.failures:
            lines.append(f"fail   {scheduler.failures[stage.key]}")
        elif not scheduler.known_result(stage):
            verb = "score" if stage.kind == "evaluation" else "train"
            lines.append(f"{verb}  {stage.title}: {_reason(stage, storage)}")
        else:
            lines.append(
                f"reuse  {stage.title}: {COLLECTING_AGAIN if stage.key in to_collect else 'already done'}"
            )
    return "\n".join([*lines, f"{len(to_run)} of {len(stages)} stages would run. This was a dry run."])


def _reason(stage: Stage, storage: Storage) -> str:
    if not all(parent.folder or role == "shorter" for role, parent in stage.parents.items()):
        return "it starts from a stage that has yet to run"
    reason = stage.reason_to_run_again(storage)
    if (
        any(name.startswith(CHECKPOINT) for name in storage.names(stage.folder))
        and "validating" not in reason
    ):
        return "going on from its last checkpoint"
    return reason or "it has not been run before"
