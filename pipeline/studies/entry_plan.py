"""The plan of one entry: the stages that train and test its policies, and the finding that they give."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.probes import PROBES
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.margins import check_conditions
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.tune.experiment import Experiment
from aerograsp.pipeline.tune.plans import Recipes, Results, all_policies, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import RequestStage

from .catalogue import STUDIES, Entry, Test
from .findings import Finding, Measurement


class EntryPlan:
    def __init__(self, entry: Entry, training: Recipes, scoring: Settings) -> None:
        self.entry, self._training = entry, training
        study = STUDIES[entry.study]
        self._variant = Path(study.variants[entry.variant] or "").name
        self._tests = study.tests(entry.variant)
        self._recipes = {name: _recipe(test, scoring) for name, test in self._tests.items()}
        self._teacher_only = all(test.policy == "teacher" for test in self._tests.values())
        self._policies: Results = {}
        self._requested: dict[str, tuple[Stage, Result | None]] = {}
        self._tested: dict[str, tuple[Stage, Result]] = {}

    def advance(self, request: RequestStage) -> None:
        """Request every stage whose parents have finished."""
        if len(self._tested) == len(self._tests):
            return

        def request_labelled(stage: Stage) -> Result | None:
            stage = stage if stage.label else replace(stage, label=self._variant)
            self._requested[stage.key] = stage, request(stage)
            return self._requested[stage.key][1]

        policies = teacher_policy if self._teacher_only else all_policies
        self._policies = policies(request_labelled, self._training, self.entry.seed)
        for name, test in self._tests.items():
            if test.policy in self._policies:
                stage = Stage(
                    "evaluation",
                    f"{test.policy}-{test.condition if test.kind == 'cell' else test.kind}",
                    self.entry.seed,
                    self._recipes[name],
                    {"policy": self._policies[test.policy]},
                    label=f"{self.entry.study}/{self.entry.variant}/{name}:",
                )
                if result := request_labelled(stage):
                    self._tested[name] = stage, result

    def finding(self, experiment: Experiment) -> Finding | None:
        """Return what the entry has found so far, or None if no test has finished and no stage has failed."""
        run_ids = {name: experiment.tracker.finished_run(stage) for name, (stage, _) in self._tested.items()}
        tests = {
            name: Measurement(run_id, _metrics(self._tested[name][1]))
            for name, run_id in run_ids.items()
            if run_id
        }
        failure = "; ".join(experiment.failures[key] for key in self._requested if key in experiment.failures)
        if not (tests or failure):
            return None
        last = self._policies.get("student") or self._policies.get("teacher") or Result("", [], [])
        return Finding(self.entry, commit(), tests, failure, last.weights, last.env_steps, self._curve())

    def _curve(self) -> list[tuple[int, float]]:
        if not self._teacher_only:
            return []
        return [
            (steps, metrics["validation/success"])
            for stage, result in self._requested.values()
            if result
            for steps, metrics in result.history
            if "validation/success" in metrics
        ]


def _recipe(test: Test, base: Settings) -> Any:
    env_configs = EnvConfigs.of(settings := test.applied_to(base))
    check_conditions(env_configs, [test.condition])
    cell = Cell.of(env_configs.scored(test.condition, with_cameras=test.policy != "teacher"), settings)
    return cell if test.kind == "cell" else PROBES[test.kind].of(cell)


def _metrics(result: Result) -> dict[str, float]:
    return {name.removeprefix("test/"): round(value, 6) for name, value in result.history[-1][1].items()}
