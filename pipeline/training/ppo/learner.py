"""The teacher's RLModule and its PPO Learner."""

from typing import Any

import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from torch import Tensor

from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.learner import PolicyLearner, PolicyModule
from aerograsp.policies.losses.ppo import clipped_surrogate, out_of_bounds
from aerograsp.policies.networks.policy import Tensors
from aerograsp.policies.networks.teacher import Teacher

_BOUNDS_WEIGHT = 0.01
_MIN_LEARNING_RATE, _MAX_LEARNING_RATE = 1e-5, 3e-3


class TeacherModule(PolicyModule, ValueFunctionAPI):
    policy: Teacher

    def compute_values(self, batch: Tensors, embeddings: Tensor | None = None) -> Tensor:
        return self.policy.value(self.policy.unroll_batch(batch) if embeddings is None else embeddings)


class PpoLearner(PolicyLearner):
    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: Tensors, fwd_out: Tensors
    ) -> Tensor:
        ppo, hidden_state = config.learner_config_dict["recipe"].ppo, fwd_out["hidden_states"]
        distribution = self.policy.distribution(hidden_state)
        log_ratio = distribution.log_prob(batch["action"]).sum(dim=-1) - batch["log_prob"]
        value = self.module[module_id].compute_values(batch, hidden_state)
        losses = {
            "loss/policy": clipped_surrogate(log_ratio, batch["advantage"], ppo.clip),
            "loss/value": ppo.value_weight * (value - batch["return"]).square().mean(),
            "loss/entropy": -ppo.entropy_weight * self.policy.log_std.sum(),
            "loss/bounds": _BOUNDS_WEIGHT * out_of_bounds(distribution),
        }
        self.kl = (log_ratio.detach().expm1() - log_ratio.detach()).mean()
        self.log_metrics({**losses, "kl": self.kl, "action_std": self.policy.log_std.exp().mean()})
        return torch.stack(list(losses.values())).sum()

    def adapt_learning_rate(self, target: float) -> None:
        """Adapt the learning rate to keep the KL divergence, as of the last minibatch, near `target`."""
        process_group.average([self.kl])
        factor = 1 / 1.3 if self.kl > 1.5 * target else 1.15 if self.kl < target / 1.5 else 1
        self.learning_rate = min(max(self.learning_rate * factor, _MIN_LEARNING_RATE), _MAX_LEARNING_RATE)
