"""`teacher`, `student` and `pipeline` each run their plan for every training seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from aerograsp.pipeline.evaluation.metadata import describe, env_metadata, object_label
from aerograsp.pipeline.evaluation.summary import stored_episodes, summarise, summarise_objects
from aerograsp.pipeline.evaluation.table import markdown, object_table, paper_comparison, seed_summary
from aerograsp.pipeline.settings.changes import changes_to_scoring
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import Result
from aerograsp.pipeline.storage.places import storage_to_read
from aerograsp.pipeline.tune.experiment import Experiment, name_experiment, open_experiment
from aerograsp.pipeline.tune.forecast import describe_plan
from aerograsp.pipeline.tune.plans import (
    Recipes,
    Results,
    all_policies,
    extending,
    score_cells,
    table_cells,
    teacher_policy,
)
from aerograsp.pipeline.tune.stage_scheduler import Plan, RequestStage


@dataclass(frozen=True)
class _SeedOutcome:
    policies: Results
    cells: dict[tuple[str, str], Result]
    """The finished scores, by policy and condition."""
    complete: bool


_Outcomes = dict[int, _SeedOutcome]


def teacher(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes = Recipes.of(settings, env_configs)

    def plan(request: RequestStage, seed: int) -> _SeedOutcome:
        policies = teacher_policy(request, recipes, seed, settings.stage)
        return _SeedOutcome(policies, {}, complete=bool(policies))

    _sweep(settings, env_configs, recipes, plan, _report_policies, ["teacher"])


def student(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes = Recipes.of(settings, env_configs)

    def plan(request: RequestStage, seed: int) -> _SeedOutcome:
        policies = all_policies(request, recipes, seed)
        return _SeedOutcome(policies, {}, complete="student" in policies)

    _sweep(settings, env_configs, recipes, plan, _report_policies)


def pipeline(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes, to_score = Recipes.of(settings, env_configs), table_cells(env_configs, settings)
    if settings.init_teacher:  # Only a student is trained.
        to_score = {key: cell for key, cell in to_score.items() if key[0] == "student"}

    def plan(request: RequestStage, seed: int) -> _SeedOutcome:
        policies = all_policies(request, recipes, seed)
        cells = score_cells(request, to_score, seed, policies)
        return _SeedOutcome(policies, cells, complete=len(cells) == len(to_score))

    _sweep(settings, env_configs, recipes, plan, _report_scores)


def _sweep(
    settings: Settings,
    env_configs: EnvConfigs,
    recipes: Recipes,
    seed_plan: Callable[[RequestStage, int], _SeedOutcome],
    report: Callable[[Settings, EnvConfigs, Experiment, _Outcomes], None],
    kinds: Sequence[str] = ("teacher", "student"),
) -> None:
    def every_seed(request: RequestStage) -> _Outcomes:
        return {seed: seed_plan(request, seed) for seed in settings.seeds}

    storage = storage_to_read(settings)
    plan: Plan[_Outcomes] = extending(every_seed, storage) if settings.extend else every_seed
    if settings.dry_run:
        print(describe_plan(lambda: plan, storage))
        return
    name = name_experiment(
        settings, env_configs, "", *(parent.weights for parent in recipes.parents.values())
    )
    with open_experiment(settings, name, kinds) as experiment:
        for policy in recipes.given.values():
            policy.store(experiment.storage)
        experiment.tracker.follow_seeds()
        outcomes = experiment.complete(plan)
        report(settings, env_configs, experiment, outcomes)
        experiment.tracker.end_seeds([seed for seed, outcome in outcomes.items() if outcome.complete])


def _report_policies(
    settings: Settings, env_configs: EnvConfigs, experiment: Experiment, outcomes: _Outcomes
) -> None:
    print(f"Trained for {describe(env_metadata(env_configs, settings.object, training=True))}")
    _save_policies(experiment, outcomes)
    rates = {
        seed: {name: _validation_pct(result) for name, result in outcome.policies.items()}
        for seed, outcome in outcomes.items()
    }
    _summarise_seeds(experiment, "validation_pct", "Success % in validation", rates)


def _report_scores(
    settings: Settings, env_configs: EnvConfigs, experiment: Experiment, outcomes: _Outcomes
) -> None:
    summaries = {
        (*cell, seed): summarise(stored_episodes(experiment.storage, result))
        for seed, outcome in outcomes.items()
        for cell, result in outcome.cells.items()
    }
    table, metadata = (
        paper_comparison(summaries, settings.seeds),
        env_metadata(env_configs, settings.object),
    )
    if settings.init_teacher:
        table = table[table["policy"] == "student"]
    note = f"\nThe policies of this run; {describe(metadata)}\n{_scoring_note(settings)}"
    labels = {"task": settings.task, "grasp": settings.grasp, "object": object_label(metadata["object"])}
    files = {"table3.md": markdown(table) + note, "table3.csv": table.assign(**labels).to_csv(index=False)}
    experiment.tracker.publish(files, {})
    for seed, rows in table.groupby("seed"):
        experiment.tracker.seed_runs[seed].publish(rows, markdown(rows) + note)
    print(f"\nResults, with the paper's (its Table III) in brackets\n\n{files['table3.md']}")
    for seed, outcome in outcomes.items():
        result = outcome.cells.get(("student", "dr_camera"))
        if result and (objects := summarise_objects(stored_episodes(experiment.storage, result))):
            print(f"The student of seed {seed} under dr_camera\n\n{object_table(objects)}\n")
    _save_policies(experiment, outcomes)
    experiment.out.write_all({name: text.encode() for name, text in files.items()})
    rates = {
        seed: {
            "/".join(cell): summaries[*cell, seed]["success_pct"] for cell in outcome.cells if cell[0] != "bc"
        }
        for seed, outcome in outcomes.items()
    }
    _summarise_seeds(experiment, "success_pct", "Success %", rates)


def _summarise_seeds(
    experiment: Experiment, metric: str, caption: str, rates: dict[int, dict[str, float]]
) -> None:
    """Log the mean and the spread of each rate over the seeds. Print them too, if there are several seeds."""
    table = pd.DataFrame(rates.values(), index=list(rates))
    if table.columns.empty:
        return
    statistics = table.agg(["mean", "std"]).stack().dropna()
    if table.notna().all(axis=None):  # The same command may yet finish a failed seed.
        experiment.tracker.publish(
            {}, {f"{metric}/{column}/{name}": value for (name, column), value in statistics.items()}
        )
    if len(table) > 1:
        print(f"\n{caption}, by training seed\n\n{seed_summary(table)}")


def _scoring_note(settings: Settings) -> str:
    """Return a note of any changed scoring settings, so that the table cannot pass for the standard one."""
    changes = changes_to_scoring(settings)
    return f"\nNot the standard scoring: {', '.join(changes)}\n" if changes else ""


def _validation_pct(result: Result) -> float:
    return 100 * result.history[-1][1]["validation/success"]


def _save_policies(experiment: Experiment, outcomes: _Outcomes) -> None:
    for seed, outcome in outcomes.items():
        for name, result in outcome.policies.items():
            print(
                f"{experiment.save_policy(name, seed, result)}: {_validation_pct(result):.1f}% in validation"
            )
