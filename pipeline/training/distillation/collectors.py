"""The collectors of the student's data. Privileged values reach the student only as labels."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from aerograsp.envs.mdp.actions import CLOSE_BELOW, GRIPPER
from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.training.rollout import Actor, Rollout, policy_inputs, sequences
from aerograsp.policies.losses.imitation import closure_labels
from aerograsp.policies.networks.policy import Policy
from aerograsp.policies.networks.teacher import Teacher

from .recipe import StudentRecipe

STEPS_PER_FRAME = 2
_FRAME_NOISE = 0.3


def _with_noise(action: Tensor, std: float, rng: torch.Generator) -> Tensor:
    action = action.clone()
    action[:, :GRIPPER] += std * torch.randn(action[:, :GRIPPER].shape, generator=rng)
    return action


def _hide_yaw_in_most_worlds(observation: Observation, simulation: Simulation) -> Observation:
    """Return the observation as if the object were round, in three worlds out of four.

    A teacher that knows a box's yaw banks and turns at once. The point encoder would then learn to read the
    yaw from that motion.
    """
    count, mixed = len(simulation.rng.step) * 3 // 4, dict(observation)
    for key, as_if_round in simulation.observe_without_turn().items():
        mixed[key] = np.concatenate([as_if_round[:count], observation[key][count:]])
    return mixed


def collect_frames(
    rollout: Rollout, student: Policy, rng: torch.Generator, *, teacher: Teacher, frames_per_world: int
) -> Iterator[dict[str, Tensor]]:
    """Yield single frames from a teacher with action noise, so that they cover more than its usual path."""
    actor = Actor(teacher, rollout.env.num_envs)

    def act(observation: Observation, episode_starts: Array) -> Tensor:
        if "direction" in teacher.observation_keys:
            observation = _hide_yaw_in_most_worlds(observation, rollout.env.simulation)
        return _with_noise(actor.act(observation, episode_starts), _FRAME_NOISE, rng)

    transitions = rollout.run(act, frames_per_world * STEPS_PER_FRAME)
    frames = sequences(
        [
            policy_inputs(student, transition.observation)
            | {"errors": teacher.exclusive_values(policy_inputs(teacher, transition.observation))}
            for transition in islice(transitions, 0, None, STEPS_PER_FRAME)
        ]
    )
    yield {name: values.flatten(0, 1) for name, values in frames.items()}


def collect_labelled_rollouts(
    rollout: Rollout, student: Policy, rng: torch.Generator, *, teacher: Teacher, recipe: StudentRecipe
) -> Iterator[dict[str, Tensor]]:
    """Yield a shard: rollouts that mix the student's and the teacher's actions, with labels.

    The teacher labels the actions. The closure labels come from what happened in the following steps.
    """
    simulation, worlds = rollout.env.simulation, rollout.env.num_envs
    student_actor, teacher_actor = Actor(student, worlds), Actor(teacher, worlds)
    steps: list[dict[str, Tensor]] = []

    def act(observation: Observation, episode_starts: Array) -> Tensor:
        student_action = student_actor.act(observation, episode_starts)
        teacher_action = teacher_actor.act(observation, episode_starts)
        cached = recipe.perception.enabled
        inputs = {"inputs": student_actor.inputs} if cached else policy_inputs(student, observation)
        steps.append(
            {
                **inputs,
                **{name: torch.tensor(values) for name, values in simulation.labels().items()},
                "episode_starts": torch.tensor(episode_starts),
                "teacher_action": teacher_action[:, :GRIPPER],
                "teacher_closes": teacher_action[:, GRIPPER] < CLOSE_BELOW,
                "scaled_errors": teacher_actor.inputs[:, -teacher.privileged_size :],
            }
        )
        by_teacher = torch.rand(worlds, 1, generator=rng) < recipe.teacher_share
        action = torch.where(by_teacher, teacher_action, student_action)
        return _with_noise(action, recipe.imitation.action_noise, rng)

    for transition in rollout.run(act, recipe.imitation.rollout_steps):
        ready = transition.step.ready & (transition.step.distance <= recipe.imitation.ready_within_m)
        steps[-1] |= {"ready": torch.tensor(ready), "done": torch.tensor(transition.step.done)}
    batch = sequences(steps)
    committed, was_ready, done, episode_step = (
        batch.pop(name) for name in ("committed", "ready", "done", "episode_step")
    )
    close, labelled = closure_labels(committed, was_ready, done, episode_step, recipe.imitation.look_ahead)
    held_before_contact, teacher_closes = batch.pop("held_before_contact"), batch.pop("teacher_closes")
    if recipe.imitation.teacher_closures:
        close = close | teacher_closes
    if len(set(recipe.imitation.grasps)) > 1:
        # The teacher lifts at once with the latch, but waits for contact with friction. The student cannot
        # tell the grasp models apart, so those steps get no label.
        labelled = labelled & ~held_before_contact
    if not recipe.imitation.loss.drift:
        del batch["velocity_bias"]
    release_due = batch.pop("release_due")
    yield batch | {"close": close & ~release_due, "labelled": labelled}
