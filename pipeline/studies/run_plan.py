"""The plan of a study's run: the stages that train and evaluate its policies, and their finding."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from aerograsp.envs.config import POSITION_INPUTS
from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.controllers import ControllerAgent, ControllerCell
from aerograsp.pipeline.evaluation.lookup import checked_policy, read_policy_file
from aerograsp.pipeline.evaluation.probes import PROBES
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.margins import check_conditions
from aerograsp.pipeline.settings.plugins import read_python_file
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.given import GivenPolicy
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.tune.experiment import Experiment
from aerograsp.pipeline.tune.plans import Recipes, Results, all_policies, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import RequestStage
from aerograsp.policies.files import UnreadableFile, parse_policy

from .catalogue import STUDIES, EvalSpec, StudyRun
from .findings import EvalResult, Finding


class RunPlan:
    def __init__(self, run: StudyRun, training: Recipes, scoring: Settings) -> None:
        self.run, self._training = run, training
        study = STUDIES[run.study]
        self._variant = Path(study.variants[run.variant] or "").name
        self._evaluations = study.evaluations(run.variant)
        self.given: GivenPolicy | None = None
        """The policy that the study scores in place of one that it trains."""
        position_input = training.student["consolidation"].env_config.position_input
        if any(spec.policy == "given" for spec in self._evaluations.values()):
            self.given, position_input = _given_student(scoring)
        scoring = replace(scoring, position_input=position_input)
        self._recipes = {name: _recipe(spec, scoring) for name, spec in self._evaluations.items()}
        self._teacher_only = all(spec.policy == "teacher" for spec in self._evaluations.values())
        self._policies: Results = {}
        self._requested: dict[str, Result | None] = {}
        self._evaluated: dict[str, tuple[Stage, Result]] = {}

    def fresh(self) -> Self:
        """Return a copy that has requested nothing yet."""
        other = copy(self)
        other._policies, other._requested, other._evaluated = {}, {}, {}
        return other

    def advance(self, request: RequestStage) -> None:
        """Request every stage whose parents have finished."""
        if len(self._evaluated) == len(self._evaluations):
            return

        def request_labelled(stage: Stage) -> Result | None:
            stage = stage if stage.label else replace(stage, label=self._variant)
            self._requested[stage.key] = request(stage)
            return self._requested[stage.key]

        policies = teacher_policy if self._teacher_only else all_policies
        if self.given:
            self._policies = {"given": self.given.result}
        elif any(spec.policy != "controller" for spec in self._evaluations.values()):
            self._policies = policies(request_labelled, self._training, self.run.seed)
        for name, spec in self._evaluations.items():
            if spec.policy in (*self._policies, "controller"):
                stage = Stage(
                    "evaluation",
                    f"{spec.policy}-{spec.condition if spec.kind == 'cell' else spec.kind}",
                    self.run.seed,
                    self._recipes[name],
                    {} if spec.policy == "controller" else {"policy": self._policies[spec.policy]},
                    label=f"{self.run.study}/{self.run.variant}/{name}:",
                )
                if result := request_labelled(stage):
                    self._evaluated[name] = stage, result

    def finding(self, experiment: Experiment) -> Finding | None:
        """Return the finding so far, or None if no evaluation has finished and no stage has failed."""
        evaluations = {}
        for name, (stage, result) in self._evaluated.items():
            if run_id := experiment.tracker.finished_run(stage):
                evaluations[name] = EvalResult(run_id, _metrics(result))
        failure = "; ".join(experiment.failures[key] for key in self._requested if key in experiment.failures)
        if not (evaluations or failure):
            return None
        found = filter(None, map(self._policies.get, ("given", "student", "teacher")))
        last = next(found, Result("", [], []))
        return Finding(self.run, commit(), evaluations, failure, last.weights, last.env_steps, self._curve())

    def _curve(self) -> list[tuple[int, float]]:
        if not self._teacher_only:
            return []
        return [
            (steps, metrics["validation/success"])
            for result in filter(None, self._requested.values())
            for steps, metrics in result.history
            if "validation/success" in metrics
        ]


def _given_student(settings: Settings) -> tuple[GivenPolicy, str]:
    """Return the policy of `reproduce.other_policy`, and the `position_input` that it needs."""
    name = settings.reproduce.other_policy or ""
    file = read_policy_file(name, settings)
    try:
        read = [term.name for term in parse_policy(file)[0].terms]
    except UnreadableFile as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error
    position_input = next((each for each in POSITION_INPUTS if each in read), settings.position_input)
    policy = checked_policy(name, file, EnvConfigs.of(replace(settings, position_input=position_input)))
    require(policy.uses_cameras, f"reproduce.other_policy must be a student, unlike {name!r}")
    return GivenPolicy(file), position_input


def _recipe(spec: EvalSpec, base: Settings) -> Any:
    env_configs = EnvConfigs.of(settings := spec.applied_to(base))
    check_conditions(env_configs, [spec.condition])
    if spec.policy == "controller":
        file = read_python_file(settings.reproduce.controller or "", "controller")
        cell = Cell.of(env_configs.scored(spec.condition, ControllerAgent(file).uses_cameras), settings)
        return ControllerCell(**vars(cell), controller=file)
    cell = Cell.of(env_configs.scored(spec.condition, with_cameras=spec.policy != "teacher"), settings)
    return cell if spec.kind == "cell" else PROBES[spec.kind].of(cell)


def _metrics(result: Result) -> dict[str, float]:
    return {name.removeprefix("test/"): round(value, 6) for name, value in result.history[-1][1].items()}
