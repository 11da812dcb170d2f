"""`search`: try settings from a search space, and train on only the most promising."""

import json
from dataclasses import asdict
from functools import partial

import pandas as pd
import yaml
from mlflow.entities import Metric, Param
from omegaconf import OmegaConf

from aerograsp.pipeline.errors import require
from aerograsp.pipeline.experiment.agenda import Need
from aerograsp.pipeline.experiment.experiment import Experiment, open_experiment, run_name
from aerograsp.pipeline.experiment.stage import POLICY_FILE, digest_of
from aerograsp.pipeline.search.space import draw_trials
from aerograsp.pipeline.search.trials import Trial, scheduler_for
from aerograsp.pipeline.settings.load import nested
from aerograsp.pipeline.settings.schema import Settings

EXPERIMENT = "search"
_SLOT = "aerograsp.trial"


def search(settings: Settings) -> None:
    require(not settings.stage, "a search runs the whole of teacher.curriculum, so leave stage= out")
    trials = [Trial(f"trial{number}", *each) for number, each in enumerate(draw_trials(settings))]
    scheduler = scheduler_for(trials, settings.search)
    name = f"search-{digest_of([run_name(settings), asdict(settings.search)])}"

    def plan(need: Need) -> None:
        for trial in trials:
            trial.advance(need, scheduler)

    with open_experiment(settings, name=name) as experiment:
        store = experiment.tracker.store
        try:
            experiment.complete(plan)
        except BaseException:
            store.stop_waiting()
            raise
        finally:
            for trial in (each for each in trials if each.stages):
                store.insist(partial(_record, experiment, name, trial))
        _deliver(experiment, trials)


def _outcome(experiment: Experiment, trial: Trial) -> str:
    if trial.whole or trial.stopped:
        return "finished" if trial.whole else "stopped by ASHA"
    return "failed" if trial.stages & set(experiment.failures) else "unfinished"


def _record(experiment: Experiment, name: str, trial: Trial) -> None:
    """With the searched keys as its only parameters, so that MLflow's comparison shows just those."""
    store, outcome = experiment.tracker.store, _outcome(experiment, trial)
    client, place, slot = store.client, store.experiment_id(EXPERIMENT), f"{name}-{trial.trial_id}"
    runs = client.search_runs([place], f"tags.`{_SLOT}` = '{slot}'")
    run = (
        runs[0]
        if runs
        else client.create_run(place, tags={_SLOT: slot, "search": name}, run_name=trial.trial_id)
    ).info
    metrics = [Metric("success_pct", 100 * score, run.start_time, steps) for steps, score in trial.scores]
    client.log_batch(
        run.run_id, metrics, [Param(key, json.dumps(value)) for key, value in trial.values.items()]
    )
    client.set_tag(run.run_id, "outcome", outcome)
    client.set_terminated(run.run_id, {"finished": "FINISHED", "failed": "FAILED"}.get(outcome, "KILLED"))


def _deliver(experiment: Experiment, trials: list[Trial]) -> None:
    ranked = sorted(
        trials, key=lambda trial: (trial.whole, [score for _, score in trial.scores[-1:]]), reverse=True
    )
    table = pd.DataFrame(
        {
            "trial": trial.trial_id,
            **trial.values,
            "outcome": _outcome(experiment, trial),
            "stages": len(trial.scores),
        }
        | {"success_pct": 100 * trial.scores[-1][1] if trial.scores else None}
        for trial in ranked
    )
    out, best = experiment.out, ranked[0]
    out.write("search.csv", table.to_csv(index=False).encode())
    print(table.to_markdown(index=False))
    if best.whole:
        layer = OmegaConf.merge(*(nested(key, value) for key, value in best.values.items()))
        out.write("best.yaml", yaml.safe_dump(OmegaConf.to_container(layer)).encode())
        for seed, result in zip(best.settings.seeds, best.last, strict=True):
            key = f"{best.settings.search.policy}-seed{seed}.safetensors"
            out.write(key, experiment.storage.read(f"{result.folder}/{POLICY_FILE}"))
        print(f"\nThe best settings are in {out.location('best.yaml')}")
