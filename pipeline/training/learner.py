"""The RLModule and the Learner that both kinds of training build on."""

import math
from collections import defaultdict
from copy import deepcopy
from typing import Any

import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from aerograsp.policies.networks.policy import Policy, Tensors
from aerograsp.policies.networks.precision import mixed_precision

from . import process_group

_MAX_GRADIENT_NORM = 1.0


class PolicyModule(TorchRLModule):
    """RLlib sees this module as stateless, since a batch row is a sequence with its initial hidden state."""

    policy: Policy

    def setup(self) -> None:
        self.policy = deepcopy(self.model_config["network"])

    def _forward(self, batch: Tensors, **_: Any) -> dict[str, Tensor]:
        with mixed_precision():
            return {"hidden_states": self.policy.unroll_batch(batch)}

    def set_state(self, state: dict[str, Any]) -> None:
        """Load the weights strictly. RLlib's own method would let mismatched weights pass."""
        self.load_state_dict({name: torch.tensor(values) for name, values in state.items()})


class PolicyLearner(TorchLearner):
    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        self._parameters = parameters = list(self.policy.parameters())
        self.optimiser = torch.optim.Adam(parameters, eps=1e-5, fused=True)
        self.register_optimizer(module_id=module_id, optimizer=self.optimiser, params=parameters)
        self._metrics_so_far: dict[str, list[Tensor]] = defaultdict(list)

    @property
    def policy(self) -> Any:
        return self.module[DEFAULT_MODULE_ID].unwrapped().policy

    @property
    def learning_rate(self) -> float:
        return self.optimiser.param_groups[0]["lr"]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = rate

    def postprocess_gradients(self, gradients_dict: dict[Any, Tensor]) -> dict[Any, Tensor]:
        """Average the gradients over the learners and clip their norm, as one flat tensor."""
        trained = [parameter for parameter in self._parameters if parameter.grad is not None]
        flat = torch.cat([parameter.grad.flatten() for parameter in trained])
        process_group.average([flat])
        # RLlib would zero a non-finite gradient and carry on, which hides a broken run.
        if not math.isfinite(norm := float(flat.dot(flat).sqrt())):
            raise RuntimeError("the gradient is non-finite")
        flat *= min(_MAX_GRADIENT_NORM / (norm + 1e-6), 1)
        for parameter, part in zip(trained, flat.split([each.numel() for each in trained]), strict=True):
            parameter.grad = part.view_as(parameter)
        return gradients_dict  # apply_gradients reads the parameters' own

    def apply_gradients(self, gradients_dict: dict[Any, Tensor]) -> None:
        self.optimiser.step()

    def log_metrics(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self._metrics_so_far[name].append(value.detach())

    def mean_metrics(self) -> dict[str, float]:
        """Return the mean of each metric logged since the last call, averaged over the learners too."""
        means = {name: torch.stack(values).mean() for name, values in self._metrics_so_far.items()}
        self._metrics_so_far.clear()
        process_group.average(list(means.values()))
        return {name: float(mean) for name, mean in means.items()} | {"learning_rate": self.learning_rate}

    def snapshot(self) -> dict[str, Tensor]:
        """Return the weights and the optimiser's state as plain tensors."""
        moments = self.optimiser.state_dict()["state"]
        return {
            **{f"policy/{name}": value for name, value in self.policy.state_dict().items()},
            **{
                f"adam/{index}/{name}": value
                for index, state in moments.items()
                for name, value in state.items()
            },
            "learning_rate": torch.tensor(self.learning_rate, dtype=torch.float64),
        }

    def restore(self, snapshot: Tensors) -> None:
        weights = {}
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in snapshot.items():
            match key.split("/"):
                case ["policy", name]:
                    weights[name] = value
                case ["adam", index, name]:
                    moments[int(index)][name] = value
        self.policy.load_state_dict(weights)
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.learning_rate = float(snapshot["learning_rate"])
