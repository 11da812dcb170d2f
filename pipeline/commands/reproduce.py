"""`reproduce`: the studies as one sweep, then their report."""

from functools import cache

from aerograsp.pipeline.experiment.agenda import Need
from aerograsp.pipeline.experiment.experiment import open_experiment
from aerograsp.pipeline.settings.changes import changes_from, with_variant
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.studies.catalogue import STUDIES, entries, training_seeds, wanted_studies
from aerograsp.pipeline.studies.findings import Setup
from aerograsp.pipeline.studies.ledger import Ledger
from aerograsp.pipeline.studies.progress import Progress

from .report import read_export, write_report


def reproduce(settings: Settings) -> None:
    seeds = training_seeds(settings)
    setup = Setup(
        settings.profile, changes_from(load_settings([f"profile={settings.profile}"]), settings), seeds
    )
    if settings.export:
        read_export(settings.export, setup)
    training = cache(lambda variant: with_variant(settings, variant) if variant else settings)
    work = [
        Progress(entry, training(STUDIES[entry.study].variants[entry.variant]), settings)
        for entry in entries(seeds, wanted_studies(settings))
    ]

    def plan(need: Need) -> None:
        for each in work:
            each.advance(need)

    with open_experiment(settings) as experiment:
        ledger = Ledger(experiment.tracker.store)
        try:
            experiment.complete(plan)
        finally:  # also after Ctrl-C, so that `report` shows what there is
            for finding in filter(None, (each.finding(experiment) for each in work)):
                ledger.record(setup, finding)
        write_report(settings, ledger, ledger.findings(setup))
