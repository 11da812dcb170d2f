"""What the runners record for the student. Privileged values reach it as labels only."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

from aerograsp.envs.arrays import Array
from aerograsp.envs.flight import ACTIONS, JOINTS, RATES
from aerograsp.envs.observations import Observation
from aerograsp.pipeline.training.rollout import Pilot, Rollout, readings, sequences
from aerograsp.policies.imitation import closure_labels
from aerograsp.policies.policy import FLIGHT_ARM, Policy
from aerograsp.policies.teacher import Teacher

from .recipe import StudentRecipe

_TARGET_ERROR = slice(3, 6)  # of the privileged values
STEPS_PER_FRAME = 2
_FRAME_NOISE = 0.3
_YAW_RATE, _ARM_YAW = RATES.stop - 1, JOINTS.start


def _jittered(action: Tensor, spread: float, noise: torch.Generator) -> Tensor:
    action = action.clone()
    action[:, :FLIGHT_ARM] += spread * torch.randn(len(action), FLIGHT_ARM, generator=noise)
    return action


def record_frames(
    rollout: Rollout, student: Policy, noise: torch.Generator, *, teacher: Teacher, frames_per_world: int
) -> Iterator[dict[str, Tensor]]:
    """Single frames from a teacher that is shaken about, so that they cover more than its own path."""
    pilot = Pilot(teacher, rollout.env.num_envs)
    gains = torch.ones(rollout.env.num_envs, ACTIONS)
    if "direction" in teacher.reads:
        # Left to itself it turns at once, and its pose would then tell how a box stands.
        held_back = gains[: len(gains) * 2 // 3]
        held_back[:, _YAW_RATE], held_back[:, _ARM_YAW] = torch.rand(len(held_back), generator=noise) ** 2, 0
    flight = rollout.run(
        lambda *seen: _jittered(gains * pilot.act(*seen), _FRAME_NOISE, noise),
        frames_per_world * STEPS_PER_FRAME,
    )
    frames = sequences(
        [
            readings(student, each.observation)
            | {"errors": teacher.errors(readings(teacher, each.observation))}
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
    yield batch | {"close": close, "labelled": known}
