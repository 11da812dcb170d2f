"""`teacher`, `student` and `pipeline`: chains of stages, each a Tune sweep over the training seeds."""

from dataclasses import asdict
from typing import Any

from aerograsp.pipeline.evaluation.cell import Cell, cell_trial, stored_episodes
from aerograsp.pipeline.evaluation.summary import summarise
from aerograsp.pipeline.evaluation.table import PAPER, markdown, table_three
from aerograsp.pipeline.experiment.cluster import fit_to_machine
from aerograsp.pipeline.experiment.experiment import Experiment, open_experiment
from aerograsp.pipeline.experiment.stage import POLICY_FILE, Result, Stage
from aerograsp.pipeline.settings.checks import flatten, require
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import TEACHER_STAGES, Settings
from aerograsp.pipeline.student.algorithm import StudentAlgorithm
from aerograsp.pipeline.student.recipe import student_recipes
from aerograsp.pipeline.teacher.algorithm import TeacherAlgorithm
from aerograsp.pipeline.teacher.recipe import teacher_recipe
from aerograsp.pipeline.training.algorithm import rllib_resources

BySeed = dict[int, Result]
_SCORING = ("cameras", "conditions", "episodes", "eval_seeds", "grasp", "object", "protocol")


def teacher(settings: Settings) -> None:
    with open_experiment(settings) as experiment:
        name = "teacher" if settings.stage == TEACHER_STAGES[-1] else f"teacher-{settings.stage}"
        _deliver(experiment, {name: _train_teacher(experiment, settings.stage)})


def student(settings: Settings) -> None:
    _require_whole_teacher(settings)
    with open_experiment(settings) as experiment:
        _deliver(experiment, _train_all(experiment))


def pipeline(settings: Settings) -> None:
    _require_whole_teacher(settings)
    with open_experiment(settings) as experiment:
        policies = _train_all(experiment)
        table = table_three(_score(experiment, policies), settings.seeds)
        text, csv = markdown(table) + _changes_to_scoring(settings), table.to_csv(index=False)
        headlines = {
            f"table3/{row.policy}/{row.condition}/seed{row.seed}": row.success_pct
            for row in table.reindex(columns=["policy", "condition", "seed", "success_pct"])
            .dropna()
            .itertuples()
        }
        experiment.tracker.publish({"table3.md": text, "table3.csv": csv}, headlines)
        print(f"\nTable III, with the paper's figures in brackets\n\n{text}")
        _deliver(experiment, policies)
        (experiment.out / "table3.md").write_text(text)
        (experiment.out / "table3.csv").write_text(csv)


def _require_whole_teacher(settings: Settings) -> None:
    require(
        settings.stage == TEACHER_STAGES[-1],
        f"stage={settings.stage} is for the teacher command; a student always learns from stage=full",
    )


def _changes_to_scoring(settings: Settings) -> str:
    """So that a table of another task cannot pass for the standard one."""
    usual = dict(flatten(asdict(load_settings())))
    changes = [
        f"{key}={value}"
        for key, value in flatten(asdict(settings))
        if key.partition(".")[0] in _SCORING and value != usual.get(key, value)
    ]
    return f"\nNot the standard scoring: {', '.join(changes)}\n" if changes else ""


def _chain(
    experiment: Experiment, package: str, recipes: dict[str, Any], inputs: dict[int, dict[str, Result]]
) -> dict[str, BySeed]:
    """Each stage continues the one before. A seed whose stage fails drops out, and the others go on."""
    algorithm = {"teacher": TeacherAlgorithm, "student": StudentAlgorithm}[package]
    resources = rllib_resources(fit_to_machine(getattr(experiment.settings, package).resources))
    results = {}
    for name, recipe in recipes.items():
        stages = [Stage(package, name, seed, recipe, parents) for seed, parents in inputs.items()]
        done = experiment.complete(algorithm, resources, stages)
        results[name] = {stage.seed: done[stage.key] for stage in stages if stage.key in done}
        inputs = {seed: {**inputs[seed], "previous": result} for seed, result in results[name].items()}
    return results


def _train_teacher(experiment: Experiment, last: str) -> BySeed:
    settings = experiment.settings
    recipes = {
        name: teacher_recipe(settings, name) for name in TEACHER_STAGES[: TEACHER_STAGES.index(last) + 1]
    }
    return _chain(experiment, "teacher", recipes, {seed: {} for seed in settings.seeds})[last]


def _train_all(experiment: Experiment) -> dict[str, BySeed]:
    teachers = _train_teacher(experiment, TEACHER_STAGES[-1])
    inputs = {seed: {"teacher": result} for seed, result in teachers.items()}
    students = _chain(experiment, "student", student_recipes(experiment.settings), inputs)
    return {"teacher": teachers, "bc": students["bc"], "student": students["consolidation"]}


def _score(
    experiment: Experiment, policies: dict[str, BySeed]
) -> dict[tuple[str, str, int], dict[str, float]]:
    stages = {
        (policy, condition, seed): Stage(
            "evaluation",
            f"{policy}-{condition}",
            seed,
            Cell.of(experiment.settings, condition, with_cameras=policy != "teacher"),
            {"policy": result},
        )
        for policy, condition in reversed(PAPER)  # the slowest first, so that the cores finish together
        for seed, result in policies[policy].items()
    }
    done = experiment.complete(cell_trial, {}, list(stages.values()))
    return {
        cell: summarise(stored_episodes(experiment.storage, done[stage.key]))
        for cell, stage in stages.items()
        if stage.key in done
    }


def _deliver(experiment: Experiment, policies: dict[str, BySeed]) -> None:
    """Copy the policies to where the user asked, under plain names, and say how they scored."""
    for name, by_seed in policies.items():
        for seed, result in by_seed.items():
            path = experiment.out / f"{name}-seed{seed}.safetensors"
            path.write_bytes(experiment.storage.read(f"{result.folder}/{POLICY_FILE}"))
            print(f"{path}: {100 * result.history[-1][1]['validation/success']:.1f}% in validation")
