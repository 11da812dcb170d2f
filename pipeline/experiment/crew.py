"""The processes that work on a stage. They go on to the next one, since each takes seconds to start."""

import pkgutil
import secrets
from typing import Any

import ray
import torch
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from aerograsp.pipeline.cluster.meeting import meet
from aerograsp.pipeline.settings.schema import Resources

from .stage import Job, Report

# By name, so that only the processes which need RLlib wait for its import.
_WORK = {
    "teacher": "aerograsp.pipeline.teacher.algorithm:TeacherAlgorithm",
    "student": "aerograsp.pipeline.student.algorithm:StudentAlgorithm",
    "evaluation": "aerograsp.pipeline.evaluation.scoring",
}


def bundles(resources: Resources) -> list[dict[str, int]]:
    """One for each process, so that a trial can span nodes: the learners, then each learner's runners."""
    learner = {"CPU": resources.learner_cpus, "GPU": resources.learner_gpus}
    return [learner] * resources.learners + [{"CPU": 1}] * (resources.learners * resources.runners)


class _Member:
    def __init__(self, rank: int, resources: Resources, meeting: str) -> None:
        if resources.learners > 1:
            meet(meeting, rank, resources.learners)
        self._resources = resources
        self._work: Any = None

    def begin(self, job: Job) -> None:
        torch.set_num_threads(self._resources.learner_cpus)
        self._work = pkgutil.resolve_name(_WORK[job.stage.package]).start(job, self._resources)

    def step(self) -> Report:
        return self._work.advance()


class Crew:
    """One member for each learner. They end with this object, or with the process that holds it."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        group, meeting = ray.util.get_current_placement_group(), secrets.token_hex(8)
        member = ray.remote(num_cpus=resources.learner_cpus, num_gpus=resources.learner_gpus)(_Member)
        seats = [
            PlacementGroupSchedulingStrategy(
                group, rank if group else -1, placement_group_capture_child_tasks=True
            )
            for rank in range(resources.learners)
        ]
        self.members = [
            member.options(scheduling_strategy=seat).remote(rank, resources, meeting)
            for rank, seat in enumerate(seats)
        ]

    def begin(self, job: Job) -> None:
        finish([member.begin.remote(job) for member in self.members])

    def step(self) -> list[ray.ObjectRef]:
        """Start the stage's next piece, which `finish` waits for."""
        return [member.step.remote() for member in self.members]


def finish(replies: list[ray.ObjectRef]) -> Report:
    """The leader's reply. The first error is raised at once, since the others may wait for that member."""
    waiting = replies
    while waiting:
        arrived, waiting = ray.wait(waiting)
        ray.get(arrived)
    return ray.get(replies[0])
