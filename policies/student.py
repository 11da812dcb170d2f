"""The visual student: 36 state values and two point clouds, and nothing that hardware could not report."""

import math

import torch
from torch import Tensor, nn

from .estimator import ErrorEstimator
from .normaliser import Normaliser
from .policy import FLIGHT_ARM, GOAL, MEMORY, QUALITY, TEACHER_CLOSES_BELOW, Policy, Tensors
from .teacher import Teacher

_LOGITS_PER_ACTION = 5.0
_FASTEST_STEPS, _SLOWEST_STEPS, _SLOW_INPUT_WEIGHT = 12, 75, 0.05


class Student(Policy):
    """Its own guesses at that many errors, its `estimates`, fill the teacher's privileged columns."""

    cloud = "points"

    def __init__(self, estimates: int, goal: bool = False, drift: bool = False) -> None:
        super().__init__(QUALITY + estimates, goal)
        self.reads = ("proprioception", "quality", "points", "valid", *["goal"] * goal)
        self.scale_quality = Normaliser(QUALITY)
        self.estimator = ErrorEstimator(GOAL * goal + QUALITY, estimates) if estimates else None
        self.flight_head = nn.Linear(MEMORY, FLIGHT_ARM)
        self.gripper_head = nn.Linear(MEMORY, 1)
        self.error_head = nn.Linear(MEMORY, 3)
        self.drift_head = nn.Linear(MEMORY, 3) if drift else None
        """The bias of its velocity estimate. Like the error, it is asked for in training only."""

    @classmethod
    @torch.no_grad()
    def from_teacher(cls, teacher: Teacher, feeds_estimate: bool, drift: bool = False) -> "Student":
        goal = "goal" in teacher.reads
        student = cls(teacher.error_count * feeds_estimate, goal, drift)
        scales = "scale_proprioception", "scale_points", "scale_features", *["scale_goal"] * goal
        for name in (*scales, "encoder", "gru"):
            student.get_submodule(name).load_state_dict(teacher.get_submodule(name).state_dict())
        fusion = teacher.fusion.state_dict()
        shared, privileged = fusion["0.weight"].split([teacher.shared_inputs, teacher.error_count], dim=1)
        columns = [shared, torch.zeros(len(shared), QUALITY), *([privileged] if feeds_estimate else [])]
        student.fusion.load_state_dict({**fusion, "0.weight": torch.cat(columns, dim=1)})

        weight, bias = teacher.action_head.weight, teacher.action_head.bias
        student.flight_head.load_state_dict({"weight": weight[:FLIGHT_ARM], "bias": bias[:FLIGHT_ARM]})
        student.gripper_head.weight[:] = -_LOGITS_PER_ACTION * weight[FLIGHT_ARM]
        student.gripper_head.bias[:] = -_LOGITS_PER_ACTION * (bias[FLIGHT_ARM] - TEACHER_CLOSES_BELOW)
        for head in filter(None, (student.error_head, student.drift_head)):
            head.weight.zero_()
            head.bias.zero_()
        return student

    @torch.no_grad()
    def slow_down(self, count: int) -> None:
        """Make the first units of its memory running means, over 0.25 to 1.5 s, that nothing reads yet.

        A teacher's units forget within a few steps, and gradients alone hardly slow them.
        """
        gru = self.gru
        for reader in (gru.weight_hh, self.flight_head.weight, self.gripper_head.weight):
            reader[:, :count] = 0
        for parameter in gru.parameters():
            parameter.unflatten(0, (3, MEMORY))[:, :count] = 0
        gru.bias_hh[MEMORY : MEMORY + count] = torch.linspace(
            math.log(_FASTEST_STEPS), math.log(_SLOWEST_STEPS), count
        )
        gru.weight_ih[2 * MEMORY : 2 * MEMORY + count].normal_(std=_SLOW_INPUT_WEIGHT)

    def encode(self, observation: Tensors) -> Tensor:
        return self.encoder(self.scale_points(observation["points"]), observation["valid"])

    def own_values(self, observation: Tensors) -> Tensor:
        return self.scale_quality(observation["quality"])

    def with_estimates(self, inputs: Tensor) -> Tensor:
        return inputs if self.estimator is None else torch.cat([inputs, self.estimator(inputs)], dim=-1)

    def flight_arm(self, memory: Tensor) -> Tensor:
        return self.flight_head(memory).tanh()

    def close_logit(self, memory: Tensor) -> Tensor:
        return self.gripper_head(memory)[..., 0]

    def target_error_m(self, memory: Tensor) -> Tensor:
        """The auxiliary output, used in training only."""
        return self.error_head(memory) / 20

    def act(self, memory: Tensor) -> Tensor:
        gripper = torch.where(self.close_logit(memory) > 0, -1.0, 1.0)
        return torch.cat([self.flight_arm(memory), gripper[..., None]], dim=-1)
