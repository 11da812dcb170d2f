"""Logging a search to MLflow, with one run for each trial."""

import json

from mlflow.entities import Metric, Param

from aerograsp.pipeline.tracking.names import parameter_key
from aerograsp.pipeline.tune.experiment import Experiment

from .trials import Trial

EXPERIMENT = "search"
_TRIAL_TAG = "aerograsp.trial"


def outcome_of(experiment: Experiment, trial: Trial) -> str:
    if trial.finished or trial.stopped:
        return "finished" if trial.finished else "stopped by ASHA"
    return "failed" if trial.stage_keys & set(experiment.failures) else "unfinished"


def record(experiment: Experiment, name: str, trial: Trial) -> None:
    """Log a trial. Its only parameters are the searched keys, so MLflow's comparison shows just those."""
    store, outcome = experiment.tracker.store, outcome_of(experiment, trial)
    client, experiment_id = store.client, store.experiment_id(EXPERIMENT)
    trial_key = f"{name}-{trial.trial_id}"
    runs = client.search_runs([experiment_id], f"tags.`{_TRIAL_TAG}` = '{trial_key}'")
    tags = {_TRIAL_TAG: trial_key, "search": name}
    run = (runs[0] if runs else client.create_run(experiment_id, tags=tags, run_name=trial.trial_id)).info
    metrics = [Metric("success_pct", 100 * score, run.start_time, steps) for steps, score in trial.scores]
    parameters = [Param(parameter_key(key), json.dumps(value)) for key, value in trial.values.items()]
    client.log_batch(run.run_id, metrics, parameters)
    client.set_tag(run.run_id, "outcome", outcome)
    client.set_terminated(run.run_id, {"finished": "FINISHED", "failed": "FAILED"}.get(outcome, "KILLED"))
