"""A controller is a user's class that chooses actions, and is scored as a policy is."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerograsp.envs.mdp.observations import Observation, observation_terms
from aerograsp.envs.plugins import Plugin, classes_in
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.settings.plugins import describe_error
from aerograsp.pipeline.training.agents import Act

from .cell import Cell


@dataclass(frozen=True)
class ControllerAgent:
    source: Plugin | type
    """The file that defines the controller's class, or the class itself."""
    observation_keys = None

    def __post_init__(self) -> None:
        require(
            isinstance(getattr(self.controller_class, "privileged", None), bool),
            f"the controller {self.name} must say whether it reads privileged state, with privileged = True"
            " or False",
        )

    @property
    def controller_class(self) -> Any:
        if isinstance(self.source, type):
            return self.source
        classes = [each for each in classes_in([self.source]) if hasattr(each, "act")]
        leaves = [each for each in classes if not any(each in other.__mro__[1:] for other in classes)]
        require(
            len(leaves) == 1,
            f"the controller {self.source.name} must define one class with a method act, not {len(leaves)}",
        )
        return leaves[0]

    @property
    def name(self) -> str:
        return self.source.__name__ if isinstance(self.source, type) else self.source.name

    @property
    def privileged(self) -> bool:
        return self.controller_class.privileged

    @property
    def uses_cameras(self) -> bool:
        return getattr(self.controller_class, "uses_cameras", not self.privileged)

    def begin(self, simulation: Simulation) -> Act:
        """The controller gets a row for every world at every step. A finished world's row stays as it was."""
        shape = simulation.previous_action.shape
        controller = self._call(self.controller_class, shape[0], simulation.world.robot)
        terms = observation_terms(simulation.config)
        keys = [key for key in terms if self.privileged or terms[key][0].visible_to != "teacher"]
        latest: Observation = {}

        def act(observation: Observation, running: Array) -> Array:
            for key in keys:
                latest.setdefault(key, observation[key].copy())[running] = observation[key]
            given: dict[str, Any] = {key: values.copy() for key, values in latest.items()}
            if self.privileged:
                given["state"] = deepcopy(simulation.now.state)
            actions = self._call(lambda: np.asarray(controller.act(given), float))
            require(
                actions.shape == shape and bool(np.isfinite(actions[running]).all()),
                f"the controller {self.name} must return finite actions of the shape {shape}, and it gave the"
                f" shape {actions.shape}",
            )
            return actions[running]

        return act

    def _call(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            files = [] if isinstance(self.source, type) else [self.source]
            raise BadInput(f"the controller {self.name} raised {describe_error(error, files)}") from error


@dataclass(frozen=True)
class ControllerCell(Cell):
    """The recipe of a stage that scores a controller, and so has no parent."""

    controller: Plugin
