"""The collectors of the teacher's data: PPO's experience, and frames to fit the point encoder on."""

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
from aerograsp.policies.networks.precision import full_precision, mixed_precision
from aerograsp.policies.networks.teacher import Teacher


class StochasticActor(Actor):
    """An actor that samples its actions from the teacher's distribution."""

    def __init__(self, teacher: Policy, worlds: int, rng: torch.Generator) -> None:
        assert isinstance(teacher, Teacher)
        super().__init__(teacher, worlds)
        self.teacher, self._rng = teacher, rng

    def act(self, observation: Observation, episode_starts: Array) -> Tensor:
        hidden_state = self.observe(observation, episode_starts)
        with full_precision():
            return self.teacher.sample_action(hidden_state, self._rng)

    def next_value(self, observation: Observation, episode_starts: Array, hidden_state: Tensor) -> Tensor:
        """Return the value after one more observation, without changing this actor's hidden state."""
        ahead = copy(self)
        ahead.hidden_state = hidden_state
        return self.teacher.value(ahead.observe(observation, episode_starts))

    def final_values(self, steps: list[Step], hidden_state: Tensor) -> Tensor:
        """Return the bootstrap value of each step that truncates an episode, and 0 for all other steps."""
        truncated = torch.from_numpy(np.array([step.truncated for step in steps]))
        values = torch.zeros(truncated.shape)
        if truncated.any():
            final = {
                name: np.concatenate(
                    [step.final_observation[name][step.truncated[step.done]] for step in steps]
                )
                for name in self.teacher.observation_keys
            }
            final_state = hidden_state.transpose(0, 1)[truncated]
            values[truncated] = self.next_value(final, np.zeros(int(truncated.sum()), bool), final_state)
        return values.T


def collect_experience(
    rollout: Rollout, policy: Policy, rng: torch.Generator, *, ppo: Ppo, cached: bool
) -> Iterator[dict[str, Tensor]]:
    actor = StochasticActor(policy, rollout.env.num_envs, rng)
    while True:
        first_hidden_state, steps, step_results = actor.hidden_state, [], []
        # The precision is the learner's, so that the probability ratio starts at 1. Within one such block,
        # PyTorch converts each weight only once.
        with mixed_precision():
            for transition in rollout.run(actor.act, ppo.rollout_steps):
                step_results.append(transition.step)
                inputs = {"inputs": actor.inputs} if cached else policy_inputs(policy, transition.observation)
                steps.append(
                    {
                        **inputs,
                        "episode_starts": torch.from_numpy(transition.episode_starts),
                        "action": transition.action,
                        "hidden_states": actor.hidden_state,
                    }
                )
        batch = sequences(steps)
        hidden_states = batch.pop("hidden_states")
        distribution, value = actor.teacher.distribution(hidden_states), actor.teacher.value(hidden_states)
        last_value = actor.next_value(rollout.env.observation, rollout.episode_starts, actor.hidden_state)
        reward = (
            ppo.reward_scale * torch.tensor(np.column_stack([step.reward for step in step_results])).float()
        )
        done = torch.tensor(np.column_stack([step.done for step in step_results]))
        final_values = actor.final_values(step_results, hidden_states)
        advantage = advantages(reward, value, last_value, done, final_values, ppo.gamma, ppo.gae_lambda)
        yield batch | {
            "initial_state": first_hidden_state,
            "log_prob": distribution.log_prob(batch["action"]).sum(dim=-1),
            "advantage": advantage,
            "return": advantage + value,
        }


def collect_frames(
    rollout: Rollout, policy: Policy, rng: torch.Generator, *, steps: int
) -> Iterator[dict[str, Tensor]]:
    """Yield single frames from rollouts of the teacher with sampled actions."""
    actor = StochasticActor(policy, rollout.env.num_envs, rng)
    transitions = rollout.run(actor.act, steps)
    frames = sequences([policy_inputs(policy, transition.observation) for transition in transitions])
    yield {name: values.flatten(0, 1) for name, values in frames.items()}
