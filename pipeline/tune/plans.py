"""Plans for one training seed: the stages that train a teacher and a student, and those that score them."""

from dataclasses import dataclass, field
from typing import Any, Self

from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import find_policy, read_policy_file
from aerograsp.pipeline.evaluation.table import PAPER
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import EpisodeCounts, Settings
from aerograsp.pipeline.stages.extension import extended
from aerograsp.pipeline.stages.given import GivenPolicy
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.training.distillation.recipe import StudentRecipe, student_recipes
from aerograsp.pipeline.training.ppo.recipe import TeacherRecipe, teacher_recipes
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.policy import Policy, width_of
from aerograsp.policies.transfer import Mismatch, transfer_weights

from .stage_scheduler import Outcome, Plan, RequestStage

Results = dict[str, Result]
"""The results of finished stages, by name."""


@dataclass(frozen=True)
class Recipes:
    """The recipe of every training stage, in order."""

    teacher: dict[str, TeacherRecipe]
    student: dict[str, StudentRecipe]
    given: dict[str, GivenPolicy] = field(default_factory=dict)
    """The policy to fine-tune, as `init`. If that is a student, its `teacher` is given and not trained."""

    @classmethod
    def of(cls, settings: Settings, env_configs: EnvConfigs | None = None) -> Self:
        env_configs, widths = env_configs or EnvConfigs.of(settings), settings.network
        teacher = teacher_recipes(settings.teacher, widths, settings.validation, env_configs)
        teacher_terms = list(teacher.values())[-1].input_terms()
        given = {"init": GivenPolicy(read_policy_file(settings.init, settings))} if settings.init else {}
        if settings.init_teacher:
            policy, file = find_policy(settings.init_teacher, settings, env_configs)
            require(
                policy.kind == "teacher", f"init_teacher must be a teacher, unlike {settings.init_teacher!r}"
            )
            given["teacher"], teacher_terms = GivenPolicy(file), list(policy.terms)
        errors = width_of(term for term in teacher_terms if not term.shared)
        student = student_recipes(settings.student, widths, settings.validation, env_configs, errors)
        if settings.init_teacher:
            del student["bc"]  # The student can already fly.
        if settings.init:
            first = student["consolidation"] if settings.init_teacher else next(iter(teacher.values()))
            _require_transfer(settings.init, given["init"], first.network())
        return cls(teacher, student, given)

    @property
    def parents(self) -> Results:
        return {role: policy.result for role, policy in self.given.items()}

    def teacher_name(self, last_stage: str | None) -> str:
        return "teacher" if last_stage in (None, list(self.teacher)[-1]) else f"teacher-{last_stage}"


def _require_transfer(name: str, init: GivenPolicy, network: Policy) -> None:
    try:
        transfer_weights(parse_policy(init.file)[0], network)
    except Mismatch as error:
        raise BadInput(f"cannot start from the policy {name!r}: it {error}") from error


def extending(plan: Plan[Outcome], storage: Storage) -> Plan[Outcome]:
    """Return the plan with each teacher stage going on from a finished, shorter one where there is one."""
    chosen: dict[str, Stage] = {}

    def extending_plan(request: RequestStage) -> Outcome:
        def request_extended(stage: Stage) -> Result | None:
            if stage.key not in chosen:
                is_forecast = not all(parent.folder for parent in stage.parents.values())
                chosen[stage.key] = stage if is_forecast else extended(stage, storage)
            return request(chosen[stage.key])

        return plan(request_extended)

    return extending_plan


def teacher_policy(
    request: RequestStage, recipes: Recipes, seed: int, last_stage: str | None = None
) -> Results:
    names = list(recipes.teacher)
    names = names[: names.index(last_stage or names[-1]) + 1]
    stages = _chain(
        request, "teacher", {name: recipes.teacher[name] for name in names}, seed, recipes.parents
    )
    return _renamed(stages, {names[-1]: recipes.teacher_name(last_stage)})


def all_policies(request: RequestStage, recipes: Recipes, seed: int) -> Results:
    if "teacher" in recipes.given:
        stages = _chain(request, "student", recipes.student, seed, recipes.parents)
        return _renamed(stages, {"consolidation": "student"})
    if not (teacher := teacher_policy(request, recipes, seed)):
        return {}
    stages = _chain(request, "student", recipes.student, seed, teacher)
    return teacher | _renamed(stages, {"bc": "bc", "consolidation": "student"})


def table_cells(env_configs: EnvConfigs, counts: EpisodeCounts) -> dict[tuple[str, str], Cell]:
    """Return the evaluation of each policy under each condition that the paper reports in its Table III."""
    return {
        (policy, name): Cell.of(env_configs.scored(name, policy != "teacher"), counts)
        for policy, name in PAPER
    }


def score_cells(
    request: RequestStage, cells: dict[tuple[str, str], Cell], seed: int, policies: Results
) -> dict[tuple[str, str], Result]:
    results = {}
    for (policy, condition), cell in cells.items():
        if policy in policies:
            stage = Stage("evaluation", f"{policy}-{condition}", seed, cell, {"policy": policies[policy]})
            if result := request(stage):
                results[policy, condition] = result
    return results


def _chain(request: RequestStage, kind: str, recipes: dict[str, Any], seed: int, parents: Results) -> Results:
    """Request the stages in order, each continuing the one before, and stop at the first unfinished one."""
    results = {}
    for name, recipe in recipes.items():
        if not (result := request(Stage(kind, name, seed, recipe, parents))):
            break
        results[name], parents = result, {**parents, "previous": result}
    return results


def _renamed(results: Results, names: dict[str, str]) -> Results:
    return {new: results[old] for old, new in names.items() if old in results}
