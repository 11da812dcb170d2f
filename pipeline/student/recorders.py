"""What the runners record for the student. Privileged values reach it as labels only."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from aerograsp.envs.arrays import Array
from aerograsp.envs.guidance import guide
from aerograsp.envs.observations import Observation
from aerograsp.envs.task import Task
from aerograsp.pipeline.training.rollout import Pilot, Rollout, readings, sequences
from aerograsp.policies.imitation import closure_labels
from aerograsp.policies.policy import FLIGHT_ARM, Policy
from aerograsp.policies.teacher import Teacher

from .recipe import StudentRecipe

_SIDEWAYS_INTEGRAL, _TARGET_ERROR = 1, slice(3, 6)  # of the privileged values
STEPS_PER_FRAME = 2
_FRAME_NOISE = 0.3


def _jittered(action: Tensor, spread: float, noise: torch.Generator) -> Tensor:
    action = action.clone()
    action[:, :FLIGHT_ARM] += spread * torch.randn(len(action), FLIGHT_ARM, generator=noise)
    return action


def _mostly_unaware_of_yaw(observation: Observation, task: Task) -> Observation:
    """As if every object were round, in three worlds of four.

    A teacher that knows a box's yaw banks and turns at once, and the fit would read the yaw from that.
    """
    now, unaware = task.now, slice(len(task.dice.step) * 3 // 4)
    no_turn = np.zeros_like(now.guidance.turn)
    straight = guide(now.state, now.grasp, now.robot, no_turn, now.guidance.aim, now.guidance.leg)
    privileged, direction = observation["privileged"].copy(), observation["direction"].copy()
    privileged[unaware, _TARGET_ERROR] = straight.error[unaware]
    privileged[unaware, _SIDEWAYS_INTEGRAL] = direction[unaware] = 0
    return observation | {"privileged": privileged, "direction": direction}


def record_frames(
    rollout: Rollout, student: Policy, noise: torch.Generator, *, teacher: Teacher, frames_per_world: int
) -> Iterator[dict[str, Tensor]]:
    """Single frames from a teacher that is shaken about, so that they cover more than its own path."""
    pilot = Pilot(teacher, rollout.env.num_envs)

    def act(observation: Observation, starts: Array) -> Tensor:
        if "direction" in teacher.reads:
            observation = _mostly_unaware_of_yaw(observation, rollout.env.task)
        return _jittered(pilot.act(observation, starts), _FRAME_NOISE, noise)

    flight = rollout.run(act, frames_per_world * STEPS_PER_FRAME)
    frames = sequences(
        [
            readings(student, each.observation)
            | {"errors": teacher.own_values(readings(teacher, each.observation))}
            for each in islice(flight, 0, None, STEPS_PER_FRAME)
        ]
    )
    yield {name: values.flatten(0, 1) for name, values in frames.items()}


def record_demonstrations(
    rollout: Rollout, student: Policy, noise: torch.Generator, *, teacher: Teacher, recipe: StudentRecipe
) -> Iterator[dict[str, Tensor]]:
    """Flights shared between student and teacher, labelled by the teacher and by hindsight."""
    task, worlds = rollout.env.task, rollout.env.num_envs
    learner, expert = Pilot(student, worlds), Pilot(teacher, worlds)
    steps: list[dict[str, Tensor]] = []
    mixed = len(set(recipe.imitation.grasps)) > 1

    def act(observation: Observation, starts: Array) -> Tensor:
        own, reference = learner.act(observation, starts), expert.act(observation, starts)
        steps.append(
            {
                **(
                    {"inputs": learner.inputs}
                    if recipe.perception.enabled
                    else readings(student, observation)
                ),
                "starts": torch.tensor(starts),
                "age": torch.tensor(task.dice.step),
                "acquired": torch.tensor(task.grasp.acquired),
                "committed": torch.tensor(task.grasp.committed),
                "reference": reference[:, :FLIGHT_ARM],
                "scaled_errors": expert.inputs[:, -teacher.error_count :],
                "target_error": torch.tensor(observation["privileged"][:, _TARGET_ERROR]),
            }
        )
        if leg := task.now.guidance.leg:
            steps[-1]["due"] = torch.tensor(leg.due)
        if recipe.imitation.slow_units:
            steps[-1]["velocity_bias"] = torch.tensor(task.observer.velocity_bias, dtype=torch.float32)
        if mixed:  # the teacher lifts at the latch but waits for contact, and the student cannot tell which
            steps[-1]["ambiguous"] = torch.tensor(task.grasp.ahead_of_fingers(task.now.state))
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
    if "due" in batch:
        close &= ~batch.pop("due")
    labelled = known & ~batch.pop("ambiguous") if mixed else known
    yield batch | {"close": close, "labelled": labelled}
