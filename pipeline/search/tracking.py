"""A search in MLflow: one run for each trial."""

import json

from mlflow.entities import Metric, Param

from aerograsp.pipeline.tracking.names import parameter_key
from aerograsp.pipeline.tune.experiment import Experiment

from .trials import Trial

EXPERIMENT = "search"
_SLOT = "aerograsp.trial"


def outcome_of(experiment: Experiment, trial: Trial) -> str:
    if trial.whole or trial.stopped:
        return "finished" if trial.whole else "stopped by ASHA"
    return "failed" if trial.stages & set(experiment.failures) else "unfinished"


def record(experiment: Experiment, name: str, trial: Trial) -> None:
    """With the searched keys as its only parameters, so that MLflow's comparison shows just those."""
    store, outcome = experiment.tracker.store, outcome_of(experiment, trial)
    client, place, slot = store.client, store.experiment_id(EXPERIMENT), f"{name}-{trial.trial_id}"
    runs = client.search_runs([place], f"tags.`{_SLOT}` = '{slot}'")
    run = (
        runs[0]
        if runs
        else client.create_run(place, tags={_SLOT: slot, "search": name}, run_name=trial.trial_id)
    ).info
    metrics = [Metric("success_pct", 100 * score, run.start_time, steps) for steps, score in trial.scores]
    client.log_batch(
        run.run_id,
        metrics,
        [Param(parameter_key(key), json.dumps(value)) for key, value in trial.values.items()],
    )
    client.set_tag(run.run_id, "outcome", outcome)
    client.set_terminated(run.run_id, {"finished": "FINISHED", "failed": "FAILED"}.get(outcome, "KILLED"))
