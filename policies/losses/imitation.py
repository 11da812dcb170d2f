"""The student's labels and losses (the paper's equations 10 to 12), on sequences shaped [rows, steps]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from aerograsp.policies.config import LOOK_AHEAD_STEPS, ImitationWeights
from aerograsp.policies.networks.policy import Tensors
from aerograsp.policies.networks.precision import mixed_precision
from aerograsp.policies.networks.student import Student

OPEN_AT_FIRST_STEPS = 5
_DRIFT_SCALE_M_S = 0.04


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
        with mixed_precision():
            losses["estimate"] = weights.estimate * student.estimator.loss(inputs, errors)
    if student.drift_head is not None:
        residual = student.drift_head(hidden_state) - batch["velocity_bias"] / _DRIFT_SCALE_M_S
        losses["drift"] = weights.drift * _weighted_mean(residual.square().mean(dim=-1), near)
    return losses
