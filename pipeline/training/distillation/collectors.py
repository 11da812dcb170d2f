"""What the runners record for the student. Privileged values reach it as labels only."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.training.rollout import Actor, Rollout, policy_inputs, sequences
from aerograsp.policies.losses.imitation import closure_labels
from aerograsp.policies.networks.policy import FLIGHT_ARM, Policy
from aerograsp.policies.networks.teacher import Teacher

from .recipe import StudentRecipe

STEPS_PER_FRAME = 2
_FRAME_NOISE = 0.3


def _jittered(action: Tensor, spread: float, noise: torch.Generator) -> Tensor:
    action = action.clone()
    action[:, :FLIGHT_ARM] += spread * torch.randn(len(action), FLIGHT_ARM, generator=noise)
    return action


def _mostly_unaware_of_yaw(observation: Observation, simulation: Simulation) -> Observation:
    """As if every object were round, in three worlds of four.

    A teacher that knows a box's yaw banks and turns at once, and the fit would read the yaw from that.
    """
    unaware, mixed = len(simulation.rng.step) * 3 // 4, dict(observation)
    for key, as_if_round in simulation.observe_as_if_round().items():
        mixed[key] = np.concatenate([as_if_round[:unaware], observation[key][unaware:]])
    return mixed


def collect_frames(
    rollout: Rollout, student: Policy, noise: torch.Generator, *, teacher: Teacher, frames_per_world: int
) -> Iterator[dict[str, Tensor]]:
    """Single frames from a teacher that is shaken about, so that they cover more than its own path."""
    actor = Actor(teacher, rollout.env.num_envs)

    def act(observation: Observation, episode_starts: Array) -> Tensor:
        if "direction" in teacher.reads:
            observation = _mostly_unaware_of_yaw(observation, rollout.env.simulation)
        return _jittered(actor.act(observation, episode_starts), _FRAME_NOISE, noise)

    flight = rollout.run(act, frames_per_world * STEPS_PER_FRAME)
    frames = sequences(
        [
            policy_inputs(student, each.observation)
            | {"errors": teacher.own_values(policy_inputs(teacher, each.observation))}
            for each in islice(flight, 0, None, STEPS_PER_FRAME)
        ]
    )
    yield {name: values.flatten(0, 1) for name, values in frames.items()}


def collect_demonstrations(
    rollout: Rollout, student: Policy, noise: torch.Generator, *, teacher: Teacher, recipe: StudentRecipe
) -> Iterator[dict[str, Tensor]]:
    """Flights shared between student and teacher, labelled by the teacher and by hindsight."""
    simulation, worlds = rollout.env.simulation, rollout.env.num_envs
    learner, expert = Actor(student, worlds), Actor(teacher, worlds)
    steps: list[dict[str, Tensor]] = []

    def act(observation: Observation, episode_starts: Array) -> Tensor:
        own, reference = learner.act(observation, episode_starts), expert.act(observation, episode_starts)
        inputs = (
            {"inputs": learner.inputs} if recipe.perception.enabled else policy_inputs(student, observation)
        )
        steps.append(
            {
                **inputs,
                **{name: torch.tensor(values) for name, values in simulation.labels().items()},
                "starts": torch.tensor(episode_starts),
                "reference": reference[:, :FLIGHT_ARM],
                "scaled_errors": expert.inputs[:, -teacher.error_count :],
            }
        )
        by_teacher = torch.rand(worlds, 1, generator=noise) < recipe.teacher_share
        return _jittered(torch.where(by_teacher, reference, own), recipe.imitation.action_noise, noise)

    for transition in rollout.run(act, recipe.imitation.rollout_steps):
        ready = transition.step.ready & (transition.step.distance <= recipe.imitation.ready_within_m)
        steps[-1] |= {
            "ready": torch.tensor(ready),
            "done": torch.tensor(transition.step.done),
        }
    batch = sequences(steps)
    close, known = closure_labels(
        batch.pop("committed"),
        batch.pop("ready"),
        batch.pop("done"),
        batch.pop("age"),
        recipe.imitation.look_ahead,
    )
    held_before_contact = batch.pop("held_before_contact")
    if len(set(recipe.imitation.grasps)) > 1:
        # The teacher lifts at once with the latch but waits for contact, and the student cannot tell which.
        known = known & ~held_before_contact
    if not recipe.imitation.loss.drift:
        del batch["velocity_bias"]
    release_due = batch.pop("release_due")
    yield batch | {"close": close & ~release_due, "labelled": known}
