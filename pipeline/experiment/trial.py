"""A stage as a Tune trial."""

import json
from typing import Any

import ray
from ray import tune

from aerograsp.envs.plugins import PluginFault
from aerograsp.pipeline.errors import Failure, RunFailed, WorkerDied

from .crew import Crew, bundles, finish


class StageTrial(tune.Trainable):
    """It holds no core itself. Its crew works through the stage, and resumes from the stage's checkpoint.

    It raises a Setback where another try may succeed, and any other RunFailed where it would fail too.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{}, *bundles(config["resources"])])

    def setup(self, config: dict[str, Any]) -> None:
        self._crew = Crew(config["resources"])
        self._piece: list[Any] = []

    def reset_config(self, config: dict[str, Any]) -> bool:
        if config["resources"] != self._crew.resources:
            self.setup(config)
        return True

    def step(self) -> dict[str, Any]:
        try:
            if not self._piece:
                self._crew.begin(self.config["job"])
                self._piece = self._crew.step()
            report = finish(self._piece)
        except ray.exceptions.RayError as error:
            raise as_failure(error) from error
        # Started now, so that the crew works while the driver logs this report.
        self._piece = [] if report.done else self._crew.step()
        return {"done": report.done, "progress": report.progress, "history": json.dumps(report.history)}


def as_failure(error: BaseException | None) -> RunFailed:
    """Say what a worker's or a trial's error means. None is the error of a trial whose own process died."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    if isinstance(error, RunFailed):
        return type(error)(str(error))
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return WorkerDied("Ray stopped a worker, since its node ran out of memory")
    if isinstance(error, ray.exceptions.RayActorError) and error.actor_init_failed:
        return WorkerDied(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
    if isinstance(error, ray.exceptions.RuntimeEnvSetupError):
        return RunFailed(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
    if error is None or isinstance(error, ray.exceptions.RayError):
        return WorkerDied("a worker's process was lost")
    return RunFailed(str(error) if isinstance(error, Failure | PluginFault) else repr(error))
