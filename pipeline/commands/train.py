"""`teacher`, `student` and `pipeline` each run their plan for every training seed."""

from aerograsp.pipeline.evaluation.metadata import describe, env_metadata, object_label
from aerograsp.pipeline.evaluation.summary import stored_episodes, summarise
from aerograsp.pipeline.evaluation.table import markdown, paper_comparison
from aerograsp.pipeline.settings.changes import changes_to_scoring
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import Result
from aerograsp.pipeline.tune.experiment import Experiment, open_experiment, run_name
from aerograsp.pipeline.tune.plans import (
    Recipes,
    Results,
    all_policies,
    score_cells,
    table_cells,
    teacher_policy,
)
from aerograsp.pipeline.tune.stage_scheduler import RequestStage


def teacher(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes = Recipes.of(settings, env_configs)
    with open_experiment(settings, run_name(settings, env_configs), ["teacher"]) as experiment:
        policies = experiment.complete(
            lambda request: {
                seed: teacher_policy(request, recipes, seed, settings.stage) for seed in settings.seeds
            }
        )
        print(f"Trained for {describe(env_metadata(env_configs, settings.object))}")
        _save_policies(experiment, policies)


def student(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes = Recipes.of(settings, env_configs)
    with open_experiment(settings, run_name(settings, env_configs)) as experiment:
        policies = experiment.complete(
            lambda request: {seed: all_policies(request, recipes, seed) for seed in settings.seeds}
        )
        print(f"Trained for {describe(env_metadata(env_configs, settings.object))}")
        _save_policies(experiment, policies)


def pipeline(settings: Settings, env_configs: EnvConfigs) -> None:
    recipes, to_score = Recipes.of(settings, env_configs), table_cells(env_configs, settings)

    def plan(request: RequestStage) -> tuple[dict[int, Results], dict[tuple[str, str, int], Result]]:
        policies = {seed: all_policies(request, recipes, seed) for seed in settings.seeds}
        return policies, {
            (*cell, seed): result
            for seed in settings.seeds
            for cell, result in score_cells(request, to_score, seed, policies[seed]).items()
        }

    with open_experiment(settings, run_name(settings, env_configs)) as experiment:
        policies, cells = experiment.complete(plan)
        summaries = {
            cell: summarise(stored_episodes(experiment.storage, result)) for cell, result in cells.items()
        }
        table = paper_comparison(summaries, settings.seeds)
        metadata = env_metadata(env_configs, settings.object)
        text = f"{markdown(table)}\nThe policies of this run; {describe(metadata)}\n{_scoring_note(settings)}"
        labels = {"task": settings.task, "grasp": settings.grasp, "object": object_label(metadata["object"])}
        csv = table.assign(**labels).to_csv(index=False)
        rows = table.reindex(columns=["policy", "condition", "seed", "success_pct"]).dropna().itertuples()
        metrics = {f"table3/{row.policy}/{row.condition}/seed{row.seed}": row.success_pct for row in rows}
        experiment.tracker.publish({"table3.md": text, "table3.csv": csv}, metrics)
        print(f"\nResults, with the paper's (its Table III) in brackets\n\n{text}")
        _save_policies(experiment, policies)
        experiment.out.write("table3.md", text.encode())
        experiment.out.write("table3.csv", csv.encode())


def _scoring_note(settings: Settings) -> str:
    """Return a note of any changed scoring settings, so that the table cannot pass for the standard one."""
    changes = changes_to_scoring(settings)
    return f"\nNot the standard scoring: {', '.join(changes)}\n" if changes else ""


def _save_policies(experiment: Experiment, policies: dict[int, Results]) -> None:
    for seed, by_name in policies.items():
        for name, result in by_name.items():
            success = result.history[-1][1]["validation/success"]
            print(f"{experiment.save_policy(name, seed, result)}: {100 * success:.1f}% in validation")
