"""A search's trial is a chain of ordinary stages. ASHA may stop it after any of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from ray.tune.schedulers import ASHAScheduler

from aerograsp.pipeline.settings.schema import Search, Settings
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.tune.plans import Recipes, all_policies, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import RequestStage

from .space import Values


@dataclass
class Trial:
    trial_id: str
    values: Values
    settings: Settings
    scores: list[tuple[int, float]] = field(default_factory=list)
    """The env steps and the mean score of the training seeds, after each stage."""
    stopped: bool = False
    stage_keys: set[str] = field(default_factory=set)
    """The keys of all the stages that the trial has requested."""
    results: list[Result] = field(default_factory=list)
    """The result of each seed's latest scored stage."""

    @cached_property
    def recipes(self) -> Recipes:
        return Recipes.of(self.settings)

    @property
    def stage_count(self) -> int:
        return len(getattr(self.recipes, self.settings.search.policy))

    @property
    def finished(self) -> bool:
        return len(self.scores) == self.stage_count

    def advance(self, request: RequestStage, asha: ASHAScheduler) -> None:
        while not (self.stopped or self.finished):
            if not all(latest := [self._next_stage(request, seed) for seed in self.settings.seeds]):
                return
            self.results = list(filter(None, latest))
            score = fmean(_score(result, self.settings.search.metric) for result in self.results)
            self.scores.append((self.results[0].env_steps, score))
            decision = asha.on_trial_result(None, self, {"stages": len(self.scores), "score": score})
            self.stopped = decision == asha.STOP and not self.finished

    def _next_stage(self, request: RequestStage, seed: int) -> Result | None:
        policy, rungs = self.settings.search.policy, list[Result | None]()

        def request_rung(stage: Stage) -> Result | None:
            if len(rungs) > len(self.scores):
                return None
            self.stage_keys.add(stage.key)
            result = request(replace(stage, label=self.trial_id))
            if stage.kind == policy:
                rungs.append(result)
            return result

        (teacher_policy if policy == "teacher" else all_policies)(request_rung, self.recipes, seed)
        return rungs[-1] if len(rungs) > len(self.scores) else None


def scheduler_for(trials: list[Trial], search: Search) -> ASHAScheduler:
    max_t = max(search.grace_stages, *(trial.stage_count for trial in trials)) + 1
    asha = ASHAScheduler("stages", "score", "max", max_t, search.grace_stages, search.reduction_factor)
    for trial in trials:
        asha.on_trial_add(None, trial)
    return asha


def _score(result: Result, metric: str) -> float:
    """Return the metric's last value, or 0 if no episode ended."""
    return next((row[metric] for _, row in reversed(result.history) if metric in row), 0.0)
