"""What the runners record for the teacher."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import torch
from torch import Tensor

from aerograsp.envs.arrays import Array
from aerograsp.envs.observations import Observation
from aerograsp.envs.vector import Step
from aerograsp.pipeline.settings.schema import Ppo
from aerograsp.pipeline.training.rollout import Pilot, Rollout, readings, sequences
from aerograsp.policies.policy import Policy
from aerograsp.policies.ppo import advantages
from aerograsp.policies.teacher import Teacher


class Explorer(Pilot):
    """Draws its actions from the teacher's distribution."""

    def __init__(self, teacher: Policy, worlds: int, noise: torch.Generator) -> None:
        assert isinstance(teacher, Teacher)
        super().__init__(teacher, worlds)
        self.teacher, self._noise = teacher, noise

    def act(self, observation: Observation, starts: Array) -> Tensor:
        actions = self.teacher.distribution(self.observe(observation, starts))
        return torch.normal(actions.mean, actions.stddev, generator=self._noise)

    def value_ahead(self, observation: Observation, starts: Array, memory: Tensor) -> Tensor:
        """The value of these memories after one more observation, which is not remembered."""
        ahead = copy(self)
        ahead.memory = memory
        return self.teacher.value(ahead.observe(observation, starts))

    def final_values(self, steps: list[Step], memory: Tensor) -> Tensor:
        """What the future is worth where an episode has ended: nothing, unless it was only cut short."""
        cut = torch.from_numpy(np.array([step.truncated for step in steps]))
        values = torch.zeros(cut.shape)
        if cut.any():
            final = {
                name: np.concatenate(
                    [step.final_observation[name][step.truncated[step.done]] for step in steps]
                )
                for name in self.teacher.reads
            }
            values[cut] = self.value_ahead(final, np.zeros(int(cut.sum()), bool), memory.transpose(0, 1)[cut])
        return values.T


def record_experience(
    rollout: Rollout, policy: Policy, noise: torch.Generator, *, ppo: Ppo, cached: bool
) -> Iterator[dict[str, Tensor]]:
    pilot = Explorer(policy, rollout.env.num_envs, noise)
    while True:
        first_memory, steps, outcomes = pilot.memory, [], []
        for transition in rollout.run(pilot.act, ppo.rollout_steps):
            outcomes.append(transition.step)
            steps.append(
                {
                    **({"inputs": pilot.inputs} if cached else readings(policy, transition.observation)),
                    "starts": torch.from_numpy(transition.starts),
                    "action": transition.action,
                    "memory": pilot.memory,
                    "reward": torch.from_numpy(transition.step.reward * ppo.reward_scale).float(),
                    "done": torch.from_numpy(transition.step.done),
                }
            )
        batch = sequences(steps)
        actions, value = pilot.teacher.distribution(batch["memory"]), pilot.teacher.value(batch["memory"])
        last_value = pilot.value_ahead(rollout.env.observation, rollout.starts, pilot.memory)
        advantage = advantages(
            batch.pop("reward"),
            value,
            last_value,
            batch.pop("done"),
            pilot.final_values(outcomes, batch["memory"]),
            ppo.gamma,
            ppo.gae_lambda,
        )
        yield batch | {
            "memory": first_memory,
            "log_prob": actions.log_prob(batch["action"]).sum(dim=-1),
            "advantage": advantage,
            "return": advantage + value,
        }


def record_frames(
    rollout: Rollout, policy: Policy, noise: torch.Generator, *, steps: int
) -> Iterator[dict[str, Tensor]]:
    """Single frames of an exploring teacher's flights."""
    pilot = Explorer(policy, rollout.env.num_envs, noise)
    frames = sequences([readings(policy, each.observation) for each in rollout.run(pilot.act, steps)])
    yield {name: values.flatten(0, 1) for name, values in frames.items()}
