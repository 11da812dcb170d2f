"""Time each part of a teacher's update, and predict the update's time on more cores.

Run it as `python -m benchmarks.sizing` on an idle machine.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from ray import cloudpickle
from tabulate import tabulate

from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.stages.stage import Result, Stage, StageJob
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.tracking.runs import RunTracker
from aerograsp.pipeline.tracking.store import MlflowStore
from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.checkpoints import checkpoint_name
from aerograsp.pipeline.training.ppo.collectors import collect_experience
from aerograsp.pipeline.tune.worker_group import WorkerGroup, gather

from .ours import untrained_checkpoint
from .rollouts import RECIPE

PPO = RECIPE.ppo
_FEW_WORLDS, _REPEATS = 8, 7
_LINK_BYTES_PER_S, _LINK_LATENCY_S = 10e9 / 8, 100e-6  # These are assumed, not measured.


@dataclass(frozen=True)
class LinearCost:
    """One process's seconds per update, as a linear function of its number of worlds."""

    fixed: float
    per_world: float

    @classmethod
    def through(cls, few: float, many: float) -> "LinearCost":
        slope = (many - few) / (PPO.worlds - _FEW_WORLDS)
        return cls(few - slope * _FEW_WORLDS, slope)

    def at(self, worlds: float) -> float:
        return self.fixed + self.per_world * worlds


def _seconds(work: Callable[[], Any]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median([once() for _ in range(_REPEATS + 1)][1:])


def _time_update(worker: Any, worlds: int) -> tuple[float, float]:
    trainer, collector = worker.run, partial(collect_experience, ppo=PPO, cached=True)
    sample = partial(trainer.sample, collector, {str(worlds): worlds})
    batch = sample()[0].batch
    return _seconds(sample), _seconds(lambda: trainer.learn(batch, worlds // PPO.minibatches, PPO.epochs))


def _time_exchange(worker: Any) -> tuple[float, int]:
    parameters = worker.run.learner.policy.parameters()
    gradients = [torch.zeros_like(parameter) for parameter in parameters if parameter.requires_grad]
    return _seconds(partial(process_group.average, gradients)), sum(tensor.nbytes for tensor in gradients)


def _on_workers(resources: Resources, job: StageJob, *functions: Callable[[Any], Any]) -> list[Any]:
    """Call each function on every worker of a new group, and return rank 0's results."""
    group = WorkerGroup(resources)
    group.start(cloudpickle.dumps(replace(job, resources=resources)))
    return [gather([worker.__ray_call__.remote(call) for worker in group.workers]) for call in functions]


def _report_seconds(home: str, stage: Stage) -> float:
    """Return the time that the driver takes to log one checkpoint's 70 metrics."""
    settings, history = load_settings([f"home={home}"]), []
    tracker = RunTracker(MlflowStore(settings, server=""), settings, "sizing")
    tracker.start(stage)

    def report() -> None:
        history.append((len(history), {f"metric{i}": 0.5 for i in range(70)}))
        tracker.log(stage, history)

    return _seconds(report)


def main() -> None:
    stage = Stage("teacher", "full", 0, RECIPE, {"previous": Result("untrained", [], [checkpoint_name(1)])})
    one, sizes = Resources(1, 1, 0, 0), [partial(_time_update, worlds=n) for n in (_FEW_WORLDS, PPO.worlds)]
    with tempfile.TemporaryDirectory() as home, local_ray():
        job = StageJob(stage, Folder(Path(home)))
        job.storage.write(f"untrained/{checkpoint_name(1)}", untrained_checkpoint())
        few, many = _on_workers(one, job, *sizes)
        ((by_runner, _),) = _on_workers(replace(one, runners=1), job, sizes[0])
        ((exchange, gradient_bytes),) = _on_workers(replace(one, learners=2), job, _time_exchange)
        report = _report_seconds(home, stage)
    sampling, learning = (LinearCost.through(*pair) for pair in zip(few, many, strict=True))
    request = by_runner - few[0]

    def update(learners: int, runners: int) -> float:
        # This models a ring all-reduce. The measured one had two steps of half the bytes, and no network.
        steps = 2 * (learners - 1)
        wire = steps * (_LINK_LATENCY_S + gradient_bytes / learners / _LINK_BYTES_PER_S)
        exchanges = PPO.epochs * PPO.minibatches * (steps / learners * exchange + wire)
        worlds = PPO.worlds / learners
        return sampling.at(worlds / max(runners, 1)) + request * runners + learning.at(worlds) + exchanges

    for name, line in (("Sampling", sampling), ("Learning", learning)):
        print(f"{name}: {1e3 * line.fixed:.0f} ms + {1e3 * line.per_world:.2f} ms a world")
    print(f"An exchange of {gradient_bytes / 1e6:.2f} MB of gradients: {1e3 * exchange:.1f} ms")
    print(f"A request to a runner: {1e3 * request:.0f} ms\nA report to MLflow: {1e3 * report:.0f} ms\n")
    rows = []
    for cores in (1, 2, 4, 8, 16, 32, 64, 100):
        splits = [(n, r) for n in range(1, cores + 1) for r in range(cores // n) if n * r <= PPO.worlds]
        best = min(splits, key=lambda split: update(*split))
        trials = PPO.updates_per_checkpoint * update(*best) / report
        rows.append([cores, *best, round(1e3 * update(*best)), update(1, 0) / update(*best), round(trials)])
    headers = ["Cores", "Learners", "Runners each", "Update, ms", "Speed-up", "Trials a driver can follow"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
