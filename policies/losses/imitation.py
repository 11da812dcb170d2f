"""The student's labels and losses (the paper's equations 10 to 12), on sequences shaped [rows, steps]."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from aerograsp.policies.networks.policy import Tensors
from aerograsp.policies.networks.student import Student

LOOK_AHEAD_STEPS = 3
OPEN_AT_FIRST_STEPS = 5
_DRIFT_SCALE_M_S = 0.04


@dataclass
class ImitationWeights:
    """The weights of the imitation losses. The defaults are the paper's for its consolidation stage."""

    action: float = 1.0
    """The weight of the loss on the flight and arm actions."""
    action_change: float = 0.2
    """The weight of the loss on the change of those actions from step to step."""
    gripper: float = 0.5
    """The weight of the loss on closing the gripper."""
    error: float = 1.0
    """The weight of the auxiliary loss on the position error."""
    estimate: float = 0.0
    """The weight of the loss that keeps training the single-frame estimator."""
    drift: float = 0.0
    """The weight of the auxiliary loss on the velocity estimate's bias. At 0 there is no such output."""
    channels: list[float] = field(default_factory=lambda: [4.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0])
    """The weight of each action within the action loss."""
    positive_closure: float = 3.0
    """The weight of a label that says to close, against one that says not to."""
    error_scale_per_m: float = 20.0
    """The factor on the position error within its loss."""


def closure_labels(
    committed: Tensor, ready_next: Tensor, done: Tensor, episode_step: Tensor, look_ahead: bool = True
) -> tuple[Tensor, Tensor]:
    """Return whether to close at each step, and whether the sequence runs far enough to tell.

    `committed` and `episode_step` describe the state that an action is chosen in, and `ready_next` and `done`
    the state that it leads to. Readiness in the next episode never counts. With no `look_ahead`, the
    readiness of the present state decides.
    """
    steps = committed.shape[1]
    ready, ended = (F.pad(flags, (0, LOOK_AHEAD_STEPS)) for flags in (ready_next, done))
    sustained = ready_next.clone()
    for ahead in range(1, LOOK_AHEAD_STEPS):
        sustained &= ready[:, ahead : ahead + steps] & ~ended[:, ahead - 1 : ahead - 1 + steps]
    if not look_ahead:
        sustained = F.pad(ready_next & ~done, (1, -1))
    known = torch.arange(steps) <= steps - LOOK_AHEAD_STEPS
    return (committed | sustained) & (episode_step >= OPEN_AT_FIRST_STEPS), known.expand_as(committed)


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def imitation_losses(
    student: Student, hidden_state: Tensor, batch: Tensors, weights: ImitationWeights, error_cutoff_m: float
) -> dict[str, Tensor]:
    """Return the paper's four weighted losses and our two optional ones.

    The paper's losses leave out steps whose `weight` is 0.
    """
    weight, error = batch["weight"], batch["target_error"]
    action_error = student.flight_arm(hidden_state) - batch["teacher_action"]
    adjacent = weight[:, 1:] * (weight[:, :-1] > 0) * ~batch["episode_starts"][:, 1:]
    closure = F.binary_cross_entropy_with_logits(
        student.close_logit(hidden_state),
        batch["close"].to(hidden_state.dtype),
        pos_weight=hidden_state.new_tensor(weights.positive_closure),
        reduction="none",
    )
    residual = (student.target_error_m(hidden_state) - error) * weights.error_scale_per_m
    near = weight * (error.norm(dim=-1) < error_cutoff_m)
    losses = {
        "action": weights.action
        * _weighted_mean(action_error.square() @ hidden_state.new_tensor(weights.channels), weight),
        "action_change": weights.action_change
        * _weighted_mean(action_error.diff(dim=1).square().sum(dim=-1), adjacent),
        "gripper": weights.gripper * _weighted_mean(closure, weight),
        "error": weights.error * _weighted_mean(residual.square().sum(dim=-1), near * ~batch["acquired"]),
    }
    if student.estimator is not None:
        # Neighbouring frames are nearly alike, so one in four will do.
        inputs, errors = batch["inputs"][:, ::4], batch["scaled_errors"][:, ::4]
        losses["estimate"] = weights.estimate * student.estimator.loss(inputs, errors)
    if student.drift_head is not None:
        residual = student.drift_head(hidden_state) - batch["velocity_bias"] / _DRIFT_SCALE_M_S
        losses["drift"] = weights.drift * _weighted_mean(residual.square().mean(dim=-1), near)
    return losses
