"""The Ray actors that run a trial's stage. The next trial reuses them, since each takes seconds to start."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from aerograsp.pipeline.core.capture import MAX_CHARACTERS, captured_output
from aerograsp.pipeline.core.errors import RunFailed, without_secrets
from aerograsp.pipeline.core.progress import Progress
from aerograsp.pipeline.settings.schema import Resources

from .key_value_actor import KeyValueActor


def bundles(resources: Resources) -> list[dict[str, int]]:
    """Return a bundle for each learner and then for each of their runners, so that a trial can span nodes."""
    learner = {"CPU": resources.learner_cpus, "GPU": resources.learner_gpus}
    return [learner] * resources.learners + [{"CPU": 1}] * (resources.learners * resources.runners)


class Worker:
    """A worker imports PyTorch in its methods, since the trial's process loads this module too."""

    def __init__(self) -> None:
        gc.disable()  # the libraries' objects last for ever, so the collector should never go through them
        importlib.import_module("aerograsp.pipeline.training.runner")
        gc.freeze()
        gc.enable()
        self.run: Iterator[Progress] = iter(())
        self._rank = 0

    def join(self, key_value_actor: Any, rank: int, size: int) -> None:
        from .rendezvous import join_process_group

        join_process_group(key_value_actor, rank, size)
        self._rank = rank

    def start(self, job: bytes) -> None:
        from aerograsp.pipeline.run_stage import run_stage

        self.run = iter(())
        gc.collect()  # the last stage's worlds and data are in reference cycles
        self._job = cloudpickle.loads(job)
        with self._storing_output():
            self.run = run_stage(self._job)

    def step(self) -> Progress:
        with self._storing_output():
            return next(self.run)

    @contextmanager
    def _storing_output(self) -> Iterator[None]:
        """Add what the block prints to this worker's file in the stage's folder, even if the block fails."""
        from aerograsp.pipeline.stages.stage import OUTPUT

        storage, key = self._job.storage, self._job.stage.file(f"{OUTPUT}-{self._rank}.txt")
        with captured_output() as output:
            try:
                yield
            finally:
                if text := without_secrets(output.drain()):
                    with suppress(RunFailed):  # A failure to store it must not hide the stage's own error.
                        earlier = storage.read(key) if storage.exists(key) else b""
                        storage.write(key, (earlier + text.encode(errors="replace"))[-MAX_CHARACTERS:])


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

    def start(self, job: bytes) -> None:
        """Begin a pickled StageJob."""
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
