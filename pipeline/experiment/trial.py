"""A stage as a Tune trial."""

import json
from typing import Any

from ray import tune

from .crew import Crew, finish


class StageTrial(tune.Trainable):
    """It holds no core itself. Its crew works through the stage, and resumes from the stage's checkpoint."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        wanted = config["resources"]
        # The learners share a bundle, since they talk over loopback. RLlib puts runner i in bundle i.
        learners = {
            "CPU": wanted.learners * wanted.learner_cpus,
            "GPU": wanted.learners * wanted.learner_gpus,
        }
        return tune.PlacementGroupFactory(
            [{}, learners, *({"CPU": wanted.learners} for _ in range(wanted.runners))]
        )

    def setup(self, config: dict[str, Any]) -> None:
        self._crew = Crew(config["resources"], config["scratch"])
        self._piece: list[Any] = []

    def reset_config(self, config: dict[str, Any]) -> bool:
        if config["resources"] != self._crew.resources:
            self.setup(config)
        return True

    def step(self) -> dict[str, Any]:
        if not self._piece:
            self._crew.begin(self.config["job"])
            self._piece = self._crew.step()
        report = finish(self._piece)
        # Started now, so that the crew works while the driver logs this report.
        self._piece = [] if report.done else self._crew.step()
        return {"done": report.done, "progress": report.progress, "history": json.dumps(report.history)}
