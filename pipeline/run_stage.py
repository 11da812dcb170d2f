"""The entry point that runs a stage, in a Tune trial's worker or in your own process."""

import logging
import pkgutil

import torch

from .core.allocator import keep_freed_memory
from .stages.stage import StageJob, StageRun

# The classes are imported by name, so that only the processes that run a stage wait for RLlib's import.
_RUN_CLASSES = {
    "teacher": "aerograsp.pipeline.training.ppo.trainer:PpoTrainer",
    "student": "aerograsp.pipeline.training.distillation.trainer:DistillationTrainer",
    "evaluation": "aerograsp.pipeline.evaluation.stage_runs:Evaluator",
}


def run_stage(job: StageJob) -> StageRun:
    """Resume the stage from its last checkpoint, and return an iterator over its remaining iterations.

    With one learner and no runners it needs no Ray, so `for _ in run_stage(job): ...` works under a debugger.
    """
    keep_freed_memory()
    logging.getLogger("ray").setLevel(logging.ERROR)  # RLlib warns of its own deprecated calls.
    torch.set_num_threads(job.resources.learner_cpus)
    return pkgutil.resolve_name(_RUN_CLASSES[job.stage.kind])(job)
