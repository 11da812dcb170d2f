"""The text that shows how a command's stages are getting on."""

import threading
import time
from dataclasses import dataclass

from aerograsp.pipeline.core.display import duration_text
from aerograsp.pipeline.core.progress import Progress
from aerograsp.pipeline.stages.stage import Stage

_MAX_SHOWN_STAGES = 8
# These costs are in a teacher's env steps. They only weight the stages in the estimate of the time to go.
_EPISODE_COST, _FRAME_COST_PER_EPOCH = 60, 0.9


@dataclass
class _RunningStage:
    stage: Stage
    fraction_done: float = 0
    env_steps: int = 0
    seconds: float = 0
    success: float | None = None

    def describe(self) -> str:
        if not self.seconds:
            return f"{self.stage.title}: starting"
        parts = [f"{self.stage.title}: {self.fraction_done:.0%}"]
        if self.env_steps:
            parts.append(f"{self.env_steps / self.seconds:,.0f} steps/s")
        if self.success is not None:
            parts.append(f"success {self.success:.1%}")
        return ", ".join(parts)


class ProgressText:
    """The main thread updates this object, and the display's thread calls `describe`."""

    def __init__(self, upcoming: list[Stage]) -> None:
        self._lock = threading.Lock()
        self._upcoming = upcoming
        self._running: dict[str, _RunningStage] = {}
        self._created_at = time.monotonic()
        self._working_since = self._reported_at = self._cost_done = 0.0

    def expect(self, upcoming: list[Stage]) -> None:
        """Set the stages that have yet to finish, the running ones included."""
        self._upcoming = upcoming

    def start(self, stage: Stage) -> None:
        with self._lock:
            self._running[stage.key] = _RunningStage(stage)

    def update(self, stage: Stage, progress: Progress) -> None:
        with self._lock:
            running, self._reported_at = self._running[stage.key], time.monotonic()
            # The first report may follow a slow start, so timing begins there.
            if self._working_since:
                self._cost_done += _cost(stage) * progress.fraction_gained
            self._working_since = self._working_since or self._reported_at
            running.fraction_done, running.success = progress.fraction_done, progress.success
            running.env_steps += progress.env_steps
            running.seconds += progress.seconds

    def end(self, stage: Stage) -> None:
        with self._lock:
            self._running.pop(stage.key, None)

    def describe(self) -> str:
        with self._lock:
            lines = [running.describe() for running in self._running.values()]
            left = len(self._upcoming)
            summary = f"{left} stage{'' if left == 1 else 's'} left, {self._describe_time()}"
        if len(lines) > _MAX_SHOWN_STAGES:
            lines[_MAX_SHOWN_STAGES:] = [f"and {len(lines) - _MAX_SHOWN_STAGES} more"]
        return "\n  ".join([summary, *lines])

    def _describe_time(self) -> str:
        if not self._cost_done:
            return f"starting ({duration_text(time.monotonic() - self._created_at)})"
        partly_done = sum(_cost(running.stage) * running.fraction_done for running in self._running.values())
        cost_to_go = max(sum(map(_cost, self._upcoming)) - partly_done, 0)
        seconds_per_cost = (self._reported_at - self._working_since) / self._cost_done
        return f"about {duration_text(cost_to_go * seconds_per_cost)} to go"


def _cost(stage: Stage) -> float:
    recipe = stage.recipe
    if stage.kind == "teacher":
        return recipe.env_steps
    if stage.kind == "student":
        return recipe.schedule.frames * (1 + _FRAME_COST_PER_EPOCH * recipe.schedule.epochs)
    return _EPISODE_COST * getattr(recipe, "episodes", 1) * len(getattr(recipe, "eval_seeds", [0]))
