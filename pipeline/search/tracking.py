"""Logging a search to MLflow, with one run for each trial."""

import json

from mlflow.entities import Metric, Param

from aerograsp.pipeline.tracking.names import parameter_key
from aerograsp.pipeline.tune.experiment import Experiment

from .trials import Trial


def outcome_of(experiment: Experiment, trial: Trial) -> str:
    if trial.finished or trial.stopped:
        return "finished" if trial.finished else "stopped by ASHA"
    return "failed" if trial.stage_keys & set(experiment.failures) else "unfinished"


def record(experiment: Experiment, name: str, trial: Trial) -> None:
    """Log a trial. Its only parameters are the searched keys, so MLflow's comparison shows just those."""
    tags = {"aerograsp.trial": f"{name}-{trial.trial_id}", "search": name}
    run = experiment.tracker.store.find_or_create_run("search", trial.trial_id, tags)
    client, outcome = experiment.tracker.store.client, outcome_of(experiment, trial)
    metrics = [Metric("success_pct", 100 * score, run.start_time, steps) for steps, score in trial.scores]
    parameters = [Param(parameter_key(key), json.dumps(value)) for key, value in trial.values.items()]
    client.log_batch(run.run_id, metrics, parameters)
    client.set_tag(run.run_id, "outcome", outcome)
    client.set_terminated(run.run_id, {"finished": "FINISHED", "failed": "FAILED"}.get(outcome, "KILLED"))
