"""The one way to run a stage, in a Tune trial's worker or in your own process."""

import pkgutil

import torch

from .stages.stage import StageJob, StageRun

# By name, so that only the processes that run a stage wait for RLlib's import.
_RUNS = {
    "teacher": "aerograsp.pipeline.training.ppo.trainer:PpoTrainer",
    "student": "aerograsp.pipeline.training.distillation.trainer:DistillationTrainer",
    "evaluation": "aerograsp.pipeline.evaluation.stage_runs:Evaluator",
}


def run_stage(job: StageJob) -> StageRun:
    """Resume the stage from its last checkpoint, and return an iterator over its remaining iterations.

    With one learner and no runners it needs no Ray, so `for _ in run_stage(job): ...` works under a debugger.
    """
    torch.set_num_threads(job.resources.learner_cpus)
    return pkgutil.resolve_name(_RUNS[job.stage.kind])(job)
