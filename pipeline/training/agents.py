"""An agent is whatever chooses the actions of scored episodes: a policy, or a user's controller."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.policies.networks.policy import Policy

from .rollout import Actor

# The libraries round the last rows of a batch in another way. With a batch padded to a multiple of this, an
# episode is the same whichever others run beside it, so `play` repeats what `evaluate` saw.
_ROW_MULTIPLE = 32
Act = Callable[[Observation, Array], Array]
"""This function takes the running worlds' observation and their indices, and returns their actions."""


class Agent(Protocol):
    @property
    def uses_cameras(self) -> bool: ...

    @property
    def observation_keys(self) -> Collection[str] | None:
        """The observations to compute, or None for all."""

    def begin(self, simulation: Simulation) -> Act:
        """Start one episode in each of the simulation's worlds."""


@dataclass(frozen=True)
class PolicyAgent:
    policy: Policy

    @property
    def uses_cameras(self) -> bool:
        return self.policy.uses_cameras

    @property
    def observation_keys(self) -> Collection[str]:
        return self.policy.observation_keys

    def begin(self, simulation: Simulation) -> Act:
        actor = Actor(self.policy, len(simulation.rng.step))
        hidden_states = actor.hidden_state

        def act(observation: Observation, running: Array) -> Array:
            count = len(running)
            rows = np.arange(count + -count % _ROW_MULTIPLE).clip(max=count - 1)
            actor.hidden_state = hidden_states[running[rows]]
            padded = {key: observation[key][rows] for key in self.observation_keys}
            actions = actor.act(padded, np.zeros(len(rows), bool))
            hidden_states[running] = actor.hidden_state[:count]
            return actions[:count].numpy()

        return act


def as_agent(subject: Policy | Agent) -> Agent:
    return PolicyAgent(subject) if isinstance(subject, Policy) else subject
