"""`reproduce` runs the studies as one sweep, then writes their report."""

from functools import cache

from aerograsp.pipeline.settings.changes import changes_from, with_variant
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.studies.catalogue import STUDIES, selected_runs, selected_studies, training_seeds
from aerograsp.pipeline.studies.findings import Setup
from aerograsp.pipeline.studies.run_plan import RunPlan
from aerograsp.pipeline.studies.tracker import StudyTracker
from aerograsp.pipeline.tune.experiment import open_experiment, run_name
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.pipeline.tune.stage_scheduler import RequestStage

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

    def plan(request: RequestStage) -> None:
        for run_plan in run_plans:
            run_plan.advance(request)

    with open_experiment(settings, run_name(settings, env_configs)) as experiment:
        study_tracker = StudyTracker(experiment.tracker.store)
        try:
            experiment.complete(plan)
        finally:  # This runs after Ctrl-C too, so that `report` can show what has finished.
            for finding in filter(None, (run_plan.finding(experiment) for run_plan in run_plans)):
                study_tracker.record(setup, finding)
        write_report(settings, study_tracker.store, study_tracker.findings(setup))
