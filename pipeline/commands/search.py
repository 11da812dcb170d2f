"""`search` samples settings from a search space, and trains only the most promising to the end."""

from dataclasses import asdict
from functools import partial

import pandas as pd
import yaml
from omegaconf import OmegaConf

from aerograsp.pipeline.core.text_table import text_table
from aerograsp.pipeline.search.space import draw_trials
from aerograsp.pipeline.search.tracking import outcome_of, record
from aerograsp.pipeline.search.trials import Trial, scheduler_for
from aerograsp.pipeline.settings.dotted import nested
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Search, Settings
from aerograsp.pipeline.storage.places import storage_to_read
from aerograsp.pipeline.tune.experiment import Experiment, name_experiment, open_experiment
from aerograsp.pipeline.tune.forecast import describe_plan
from aerograsp.pipeline.tune.stage_scheduler import Plan, RequestStage


def search(settings: Settings, env_configs: EnvConfigs) -> None:
    draws = draw_trials(settings)

    def new_trials() -> list[Trial]:
        return [Trial(f"trial{number}", *draw) for number, draw in enumerate(draws)]

    def make_copy() -> Plan[None]:
        return _plan(new_trials(), settings.search)

    if settings.dry_run:
        print(describe_plan(make_copy, storage_to_read(settings)), "ASHA would stop some trials early.")
        return
    trials, name = new_trials(), name_experiment(settings, env_configs, "search-", asdict(settings.search))
    with open_experiment(settings, name) as experiment:
        store = experiment.tracker.store
        try:
            experiment.complete(_plan(trials, settings.search), make_copy)
        finally:
            for trial in trials:
                if trial.stage_keys:
                    store.retry(partial(record, experiment, name.key, trial))
        _write_results(experiment, trials)


def _plan(trials: list[Trial], search: Search) -> Plan[None]:
    asha = scheduler_for(trials, search)

    def plan(request: RequestStage) -> None:
        for trial in trials:
            trial.advance(request, asha)

    return plan


def _write_results(experiment: Experiment, trials: list[Trial]) -> None:
    ranked = sorted(
        trials, key=lambda trial: (trial.finished, [score for _, score in trial.scores[-1:]]), reverse=True
    )
    table = pd.DataFrame(
        {
            "trial": trial.trial_id,
            **trial.values,
            "outcome": outcome_of(experiment, trial),
            "stages": len(trial.scores),
            "success_pct": 100 * trial.scores[-1][1] if trial.scores else None,
        }
        for trial in ranked
    )
    out, best = experiment.out, ranked[0]
    out.write("search.csv", table.to_csv(index=False).encode())
    print(
        text_table(
            table.map(lambda value: f"{value:.4g}" if isinstance(value, float) else value).to_dict("records")
        )
    )
    if best.finished:
        layer = OmegaConf.merge(*(nested(key, value) for key, value in best.values.items()))
        out.write("best.yaml", yaml.safe_dump(OmegaConf.to_container(layer)).encode())
        for seed, result in zip(best.settings.seeds, best.results, strict=True):
            experiment.save_policy(best.settings.search.policy, seed, result)
        print(f"\nThe best settings are in {out.location('best.yaml')}")
