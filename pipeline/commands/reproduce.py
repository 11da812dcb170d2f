"""`reproduce` runs the studies as one sweep, then writes their report."""

from functools import cache, partial

from aerograsp.pipeline.settings.changes import changes_from, with_variant
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import storage_to_read
from aerograsp.pipeline.studies.catalogue import STUDIES, selected_runs, selected_studies, training_seeds
from aerograsp.pipeline.studies.findings import Setup
from aerograsp.pipeline.studies.run_plan import RunPlan
from aerograsp.pipeline.studies.tracker import StudyTracker
from aerograsp.pipeline.tune.experiment import name_experiment, open_experiment
from aerograsp.pipeline.tune.forecast import describe_plan
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.pipeline.tune.stage_scheduler import Plan, RequestStage

from .report import read_export, write_report


def reproduce(settings: Settings, env_configs: EnvConfigs) -> None:
    seeds = training_seeds(settings)
    defaults = load_settings([f"profile={settings.profile}"])
    setup = Setup(settings.profile, changes_from(defaults, settings), seeds)
    if settings.export:
        read_export(settings.export, setup)

    @cache
    def recipes_of(variant: str | None) -> Recipes:
        return Recipes.of(with_variant(settings, variant)) if variant else Recipes.of(settings, env_configs)

    run_plans = [
        RunPlan(run, recipes_of(STUDIES[run.study].variants[run.variant]), settings)
        for run in selected_runs(seeds, selected_studies(settings))
    ]

    def make_copy() -> Plan[None]:
        return partial(_advance_all, [run_plan.fresh() for run_plan in run_plans])

    if settings.dry_run:
        print(describe_plan(make_copy, storage_to_read(settings)))
        return
    with open_experiment(settings, name_experiment(settings, env_configs, "reproduce-")) as experiment:
        study_tracker = StudyTracker(experiment.tracker.store)
        for given in filter(None, (run_plan.given for run_plan in run_plans)):
            given.store(experiment.storage)
        try:
            experiment.complete(partial(_advance_all, run_plans), make_copy)
        finally:  # This runs after Ctrl-C too, so that `report` can show what has finished.
            for finding in filter(None, (run_plan.finding(experiment) for run_plan in run_plans)):
                study_tracker.record(setup, finding)
        write_report(settings, study_tracker.store, study_tracker.findings(setup))


def _advance_all(run_plans: list[RunPlan], request: RequestStage) -> None:
    for run_plan in run_plans:
        run_plan.advance(request)
