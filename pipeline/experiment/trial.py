"""A stage as a Tune trial."""

import json
from typing import Any

import ray
from ray import tune

from aerograsp.envs.plugins import PluginFault
from aerograsp.pipeline.errors import Failure, RunFailed, Setback

from .crew import Crew, bundles, finish


class StageTrial(tune.Trainable):
    """It holds no core itself. Its crew works through the stage, and resumes from the stage's checkpoint.

    It raises RunFailed where another try would fail too. Any other end is worth another try.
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
        except ray.exceptions.RayTaskError as error:
            cause = error.cause
            if isinstance(cause, Setback | ray.exceptions.RayActorError):
                raise Setback(str(cause) if isinstance(cause, Setback) else "a runner died") from error
            raise RunFailed(
                str(cause) if isinstance(cause, Failure | PluginFault) else repr(cause)
            ) from error
        # Started now, so that the crew works while the driver logs this report.
        self._piece = [] if report.done else self._crew.step()
        return {"done": report.done, "progress": report.progress, "history": json.dumps(report.history)}
