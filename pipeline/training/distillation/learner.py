"""The student's supervised Learner."""

import math
from typing import Any

import torch
from torch import Tensor

from aerograsp.pipeline.training.learner import PolicyLearner
from aerograsp.policies.losses.imitation import imitation_losses
from aerograsp.policies.networks.policy import Tensors


class DistillationLearner(PolicyLearner):
    progress = 0.0
    """The fraction of the stage's training that is done, which sets the learning rate."""
    progress_per_row = 0.0

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: Tensors, fwd_out: Tensors
    ) -> Tensor:
        recipe = config.learner_config_dict["recipe"]
        first, last = recipe.schedule.learning_rate
        self.learning_rate = last + (first - last) * (1 + math.cos(math.pi * min(self.progress, 1))) / 2
        self.progress += self.progress_per_row * len(batch["episode_starts"])

        weights, cutoff = recipe.imitation.loss, recipe.schedule.error_cutoff_m
        losses = imitation_losses(self.policy, fwd_out["hidden_states"], batch, weights, cutoff)
        self.log_metrics({f"loss/{name}": loss for name, loss in losses.items()})
        return torch.stack(list(losses.values())).sum()
