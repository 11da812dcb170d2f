"""A search's trial: a chain of ordinary stages, which ASHA may end after any of them."""

from dataclasses import dataclass, field, replace
from statistics import fmean

from ray.tune.schedulers import ASHAScheduler

from aerograsp.pipeline.experiment.agenda import Need
from aerograsp.pipeline.experiment.plans import all_policies, teacher_policy
from aerograsp.pipeline.experiment.stage import Result, Stage
from aerograsp.pipeline.settings.schema import Search, Settings

from .space import Values, stage_count


@dataclass
class Trial:
    trial_id: str
    values: Values
    settings: Settings
    scores: list[tuple[int, float]] = field(default_factory=list)
    """Env steps and the mean over the training seeds, after each stage."""
    stopped: bool = False
    stages: set[str] = field(default_factory=set)
    """The keys of all that it has asked for."""
    last: list[Result] = field(default_factory=list)
    """The latest scored stage of each seed."""

    @property
    def whole(self) -> bool:
        return len(self.scores) == stage_count(self.settings)

    def advance(self, need: Need, scheduler: ASHAScheduler) -> None:
        while not (self.stopped or self.whole):
            if not all(results := [self._next_stage(need, seed) for seed in self.settings.seeds]):
                return
            self.last = list(filter(None, results))
            score = fmean(_score(each, self.settings.search.metric) for each in self.last)
            self.scores.append((self.last[0].env_steps, score))
            verdict = scheduler.on_trial_result(None, self, {"stages": len(self.scores), "score": score})
            self.stopped = verdict == scheduler.STOP and not self.whole

    def _next_stage(self, need: Need, seed: int) -> Result | None:
        policy, rungs = self.settings.search.policy, list[Result | None]()

        def ask(stage: Stage) -> Result | None:
            if len(rungs) > len(self.scores):
                return None
            self.stages.add(stage.key)
            result = need(replace(stage, label=self.trial_id))
            rungs.extend([result] * (stage.package == policy))
            return result

        (teacher_policy if policy == "teacher" else all_policies)(ask, self.settings, seed)
        return rungs[-1] if len(rungs) > len(self.scores) else None


def scheduler_for(trials: list[Trial], search: Search) -> ASHAScheduler:
    beyond = max(search.grace_stages, *(stage_count(trial.settings) for trial in trials)) + 1
    scheduler = ASHAScheduler("stages", "score", "max", beyond, search.grace_stages, search.reduction_factor)
    for trial in trials:
        scheduler.on_trial_add(None, trial)
    return scheduler


def _score(result: Result, metric: str) -> float:
    """0 if no episode ended."""
    return next((row[metric] for _, row in reversed(result.history) if metric in row), 0.0)
