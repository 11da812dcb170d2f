"""What the runners record for the teacher."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import torch
from torch import Tensor

from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.vector import Step
from aerograsp.pipeline.settings.schema import Ppo
from aerograsp.pipeline.training.rollout import Actor, Rollout, policy_inputs, sequences
from aerograsp.policies.losses.ppo import advantages
from aerograsp.policies.networks.policy import Policy
from aerograsp.policies.networks.teacher import Teacher


class StochasticActor(Actor):
    """Draws its actions from the teacher's distribution."""

    def __init__(self, teacher: Policy, worlds: int, noise: torch.Generator) -> None:
        assert isinstance(teacher, Teacher)
        super().__init__(teacher, worlds)
        self.teacher, self._noise = teacher, noise

    def act(self, observation: Observation, episode_starts: Array) -> Tensor:
        actions = self.teacher.distribution(self.observe(observation, episode_starts))
        return torch.normal(actions.mean, actions.stddev, generator=self._noise)

    def value_ahead(self, observation: Observation, episode_starts: Array, hidden_state: Tensor) -> Tensor:
        """The value of these memories after one more observation, which is not remembered."""
        ahead = copy(self)
        ahead.hidden_state = hidden_state
        return self.teacher.value(ahead.observe(observation, episode_starts))

    def final_values(self, steps: list[Step], hidden_state: Tensor) -> Tensor:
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
            values[cut] = self.value_ahead(
                final, np.zeros(int(cut.sum()), bool), hidden_state.transpose(0, 1)[cut]
            )
        return values.T


def collect_experience(
    rollout: Rollout, policy: Policy, noise: torch.Generator, *, ppo: Ppo, cached: bool
) -> Iterator[dict[str, Tensor]]:
    actor = StochasticActor(policy, rollout.env.num_envs, noise)
    while True:
        first_hidden_state, steps, outcomes = actor.hidden_state, [], []
        for transition in rollout.run(actor.act, ppo.rollout_steps):
            outcomes.append(transition.step)
            steps.append(
                {
                    **({"inputs": actor.inputs} if cached else policy_inputs(policy, transition.observation)),
                    "starts": torch.from_numpy(transition.episode_starts),
                    "action": transition.action,
                    "memory": actor.hidden_state,
                    "reward": torch.from_numpy(transition.step.reward * ppo.reward_scale).float(),
                    "done": torch.from_numpy(transition.step.done),
                }
            )
        batch = sequences(steps)
        actions, value = actor.teacher.distribution(batch["memory"]), actor.teacher.value(batch["memory"])
        last_value = actor.value_ahead(rollout.env.observation, rollout.episode_starts, actor.hidden_state)
        advantage = advantages(
            batch.pop("reward"),
            value,
            last_value,
            batch.pop("done"),
            actor.final_values(outcomes, batch["memory"]),
            ppo.gamma,
            ppo.gae_lambda,
        )
        yield batch | {
            "memory": first_hidden_state,
            "log_prob": actions.log_prob(batch["action"]).sum(dim=-1),
            "advantage": advantage,
            "return": advantage + value,
        }


def collect_frames(
    rollout: Rollout, policy: Policy, noise: torch.Generator, *, steps: int
) -> Iterator[dict[str, Tensor]]:
    """Single frames of an exploring teacher's flights."""
    actor = StochasticActor(policy, rollout.env.num_envs, noise)
    frames = sequences([policy_inputs(policy, each.observation) for each in rollout.run(actor.act, steps)])
    yield {name: values.flatten(0, 1) for name, values in frames.items()}
