"""The visual student reads the robot's state and its cameras' points, all of which hardware can report."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from aerograsp.policies.config import Widths

from .policy import (
    TEACHER_CLOSES_BELOW,
    InputTerm,
    Policy,
    Tensors,
    width_of,
)
from .teacher import Teacher

_LOGITS_PER_ACTION = 5.0
_FASTEST_STEPS, _SLOWEST_STEPS, _SLOW_INPUT_WEIGHT = 12, 75, 0.05


class Student(Policy):
    """The policy that sees through cameras. Its estimator, if it has one, predicts privileged values."""

    kind, cloud_keys, exclusive_normaliser = "student", ("points", "valid"), "scale_quality"

    def __init__(
        self,
        terms: Sequence[InputTerm],
        estimator_outputs: int = 0,
        drift: bool = False,
        widths: Widths | None = None,
    ) -> None:
        super().__init__(terms, estimator_outputs, widths)
        self.estimator = (
            self.new_estimator(estimator_outputs, reads_exclusive_terms=True) if estimator_outputs else None
        )
        self.flight_head = nn.Linear(self.widths.gru, self.actions - 1)
        self.gripper_head = nn.Linear(self.widths.gru, 1)
        self.error_head = nn.Linear(self.widths.gru, 3)
        self.drift_head = nn.Linear(self.widths.gru, 3) if drift else None
        """This head predicts the velocity estimate's bias. Like the error head, it serves training only."""

    @classmethod
    @torch.no_grad()
    def from_teacher(
        cls, teacher: Teacher, terms: Sequence[InputTerm], feeds_estimate: bool, drift: bool = False
    ) -> "Student":
        student = cls(terms, teacher.privileged_size if feeds_estimate else 0, drift, teacher.widths)
        scales = [f"scale_{key}" for key in (*teacher.shared_keys, "points", "features")]
        for name in (*scales, "encoder", "gru"):
            student.get_submodule(name).load_state_dict(teacher.get_submodule(name).state_dict())
        fusion = teacher.fusion.state_dict()
        shared, privileged = fusion["0.weight"].tensor_split([-teacher.privileged_size], dim=1)
        columns = [
            shared,
            torch.zeros(len(shared), width_of(student.exclusive_terms)),
            privileged[:, : student.estimator_outputs],
        ]
        student.fusion.load_state_dict({**fusion, "0.weight": torch.cat(columns, dim=1)})

        weight, bias = teacher.action_head.weight, teacher.action_head.bias
        student.flight_head.load_state_dict({"weight": weight[:-1], "bias": bias[:-1]})
        student.gripper_head.weight[:] = -_LOGITS_PER_ACTION * weight[-1]
        student.gripper_head.bias[:] = -_LOGITS_PER_ACTION * (bias[-1] - TEACHER_CLOSES_BELOW)
        for head in filter(None, (student.error_head, student.drift_head)):
            head.weight.zero_()
            head.bias.zero_()
        return student

    @torch.no_grad()
    def add_slow_units(self, count: int) -> None:
        """Turn the first `count` hidden units into running means over 0.25 to 1.5 s that nothing reads yet.

        A teacher's units forget within a few steps, and gradients alone hardly slow them.
        """
        gru, size = self.gru, self.widths.gru
        for outgoing in (gru.weight_hh, self.flight_head.weight, self.gripper_head.weight):
            outgoing[:, :count] = 0
        for parameter in gru.parameters():
            parameter.unflatten(0, (3, size))[:, :count] = 0
        gru.bias_hh[size : size + count] = torch.linspace(
            math.log(_FASTEST_STEPS), math.log(_SLOWEST_STEPS), count
        )
        gru.weight_ih[2 * size : 2 * size + count].normal_(std=_SLOW_INPUT_WEIGHT)

    def encode(self, observation: Tensors) -> Tensor:
        return self.encoder(self.scale_points(observation["points"]), observation["valid"])

    def flight_arm(self, hidden_state: Tensor) -> Tensor:
        return self.flight_head(hidden_state).tanh()

    def close_logit(self, hidden_state: Tensor) -> Tensor:
        return self.gripper_head(hidden_state)[..., 0]

    def target_error_m(self, hidden_state: Tensor) -> Tensor:
        """Return the auxiliary estimate of the position error, which only training uses."""
        return self.error_head(hidden_state) / 20

    def act(self, hidden_state: Tensor) -> Tensor:
        gripper = torch.where(self.close_logit(hidden_state) > 0, -1.0, 1.0)
        return torch.cat([self.flight_arm(hidden_state), gripper[..., None]], dim=-1)
