"""A stage as a Tune trial."""

import json
import traceback
from typing import Any

import ray
from ray import tune

from aerograsp.envs.plugins import PluginError
from aerograsp.pipeline.core.errors import Failure, RunFailed, WorkerDied

from .worker_group import WorkerGroup, bundles, gather


class StageTrial(tune.Trainable):
    """A trial reserves no core for itself. Its workers run the stage, resuming from the stage's checkpoint.

    An error ends the trial with a result that describes it, so that the driver can decide whether to retry.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{}, *bundles(config["resources"])])

    def setup(self, config: dict[str, Any]) -> None:
        self._workers: WorkerGroup | None = None
        self._pending: list[Any] = []

    def reset_config(self, config: dict[str, Any]) -> bool:
        if self._workers and self._workers.resources != config["resources"]:
            self._stop_workers()
        return True

    def step(self) -> dict[str, Any]:
        try:
            self._workers = self._workers or WorkerGroup(self.config["resources"])
            if not self._pending:
                self._workers.start(self.config["job"])
                self._pending = self._workers.step()
            progress = gather(self._pending)
        except Exception as error:
            self._stop_workers()  # The other workers may be waiting for the one that failed.
            failure = _as_failure(error)
            details = {"error": type(failure).__name__, "cause": str(failure)}
            return {"done": True, **details, "traceback": traceback.format_exc()}
        # The next iteration starts now, so that the workers train while the driver logs this one.
        self._pending = [] if progress.done else self._workers.step()
        return {"done": progress.done, "progress": json.dumps(vars(progress))}

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.stop()
        self._workers, self._pending = None, []


def _as_failure(error: BaseException) -> RunFailed:
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    if isinstance(error, RunFailed):
        return error
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return WorkerDied("Ray stopped a worker, since its node ran out of memory")
    could_not_start = isinstance(error, ray.exceptions.RayActorError) and error.actor_init_failed
    if could_not_start or isinstance(error, ray.exceptions.RuntimeEnvSetupError):
        return RunFailed(f"a worker could not start: {str(error).strip().splitlines()[-1]}")
    if isinstance(error, ray.exceptions.RayError):
        return WorkerDied("a worker's process was lost")
    return RunFailed(str(error) if isinstance(error, Failure | PluginError) else repr(error))
