"""The Ray actors that run a trial's stage. The next trial reuses them, since each takes seconds to start."""

from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from aerograsp.pipeline.run_stage import run_stage
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.stages.stage import Progress, StageJob

from .key_value_actor import KeyValueActor
from .rendezvous import join_process_group


def bundles(resources: Resources) -> list[dict[str, int]]:
    """Return a bundle for each learner and then for each of their runners, so that a trial can span nodes."""
    learner = {"CPU": resources.learner_cpus, "GPU": resources.learner_gpus}
    return [learner] * resources.learners + [{"CPU": 1}] * (resources.learners * resources.runners)


class Worker:
    def join(self, key_value_actor: Any, rank: int, size: int) -> None:
        join_process_group(key_value_actor, rank, size)

    def start(self, job: StageJob) -> None:
        self.run = run_stage(job)

    def step(self) -> Progress:
        return next(self.run)


class WorkerGroup:
    """A group has one worker for each learner. The workers end with this object, or with its process."""

    def __init__(self, resources: Resources) -> None:
        self.resources, group, size = resources, ray.util.get_current_placement_group(), resources.learners
        remote = ray.remote(num_cpus=resources.learner_cpus, num_gpus=resources.learner_gpus)(Worker)
        strategies = [
            PlacementGroupSchedulingStrategy(group, rank if group else -1, True) for rank in range(size)
        ]
        self.workers = [remote.options(scheduling_strategy=strategy).remote() for strategy in strategies]
        if size > 1:
            actor = KeyValueActor.options(scheduling_strategy=strategies[0]).remote()  # type: ignore[attr-defined]
            gather([worker.join.remote(actor, rank, size) for rank, worker in enumerate(self.workers)])
            ray.kill(actor)

    def start(self, job: StageJob) -> None:
        gather([worker.start.remote(job) for worker in self.workers])

    def step(self) -> list[ray.ObjectRef]:
        """Start the stage's next iteration, which `gather` waits for."""
        return [worker.step.remote() for worker in self.workers]

    def stop(self) -> None:
        for worker in self.workers:
            ray.kill(worker)


def gather(replies: list[ray.ObjectRef]) -> Any:
    """Return rank 0's reply. Raise the first error at once, since the other workers may be blocked."""
    waiting = replies
    while waiting:
        arrived, waiting = ray.wait(waiting)
        ray.get(arrived)
    return ray.get(replies[0])
