"""Which stages lead to a teacher, a student and Table III, for one training seed."""

from typing import Any

from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.table import PAPER
from aerograsp.pipeline.experiment.agenda import Need
from aerograsp.pipeline.experiment.stage import Result, Stage
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.student.recipe import student_recipes
from aerograsp.pipeline.teacher.recipe import teacher_recipe

Results = dict[str, Result]
"""By name. What has not finished is missing."""


def teacher_name(settings: Settings) -> str:
    whole = settings.stage in (None, settings.teacher.curriculum[-1])
    return "teacher" if whole else f"teacher-{settings.stage}"


def teacher_policy(need: Need, settings: Settings, seed: int) -> Results:
    curriculum = settings.teacher.curriculum
    last = settings.stage or curriculum[-1]
    names = curriculum[: curriculum.index(last) + 1]
    stages = _chain(need, "teacher", {name: teacher_recipe(settings, name) for name in names}, seed, {})
    return _renamed(stages, {last: teacher_name(settings)})


def all_policies(need: Need, settings: Settings, seed: int) -> Results:
    if not (teacher := teacher_policy(need, settings, seed)):
        return {}
    stages = _chain(need, "student", student_recipes(settings), seed, teacher)
    return teacher | _renamed(stages, {"bc": "bc", "consolidation": "student"})


def table_cells(
    need: Need, settings: Settings, seed: int, policies: Results
) -> dict[tuple[str, str], Result]:
    cells = {}
    for policy, condition in PAPER:
        if policy in policies:
            cell = Cell.of(settings, condition, with_cameras=policy != "teacher")
            stage = Stage("evaluation", f"{policy}-{condition}", seed, cell, {"policy": policies[policy]})
            if result := need(stage):
                cells[policy, condition] = result
    return cells


def _chain(need: Need, package: str, recipes: dict[str, Any], seed: int, inputs: Results) -> Results:
    """Each stage continues the one before."""
    results = {}
    for name, recipe in recipes.items():
        if not (result := need(Stage(package, name, seed, recipe, inputs))):
            break
        results[name], inputs = result, {**inputs, "previous": result}
    return results


def _renamed(results: Results, names: dict[str, str]) -> Results:
    return {new: results[old] for old, new in names.items() if old in results}
