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

from aerograsp.policies.muon import Muon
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
        self._muon = Muon(self.policy.trunk_matrices())
        self._muon_factor = config.learner_config_dict["recipe"].muon_factor
        self._optimisers = {"adam": self.optimiser, "muon": self._muon}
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
        if self._muon_factor:
            self._muon.param_groups[0]["lr"] = self._muon_factor * self.learning_rate
            self._muon.step()
            self._muon.zero_grad()  # Adam skips the parameters that have no gradient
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
        """Return the weights and the optimisers' state as plain tensors."""
        return {
            **{f"policy/{name}": value for name, value in self.policy.state_dict().items()},
            **{
                f"{kind}/{index}/{name}": value
                for kind, optimiser in self._optimisers.items()
                for index, state in optimiser.state_dict()["state"].items()
                for name, value in state.items()
            },
            "learning_rate": torch.tensor(self.learning_rate, dtype=torch.float64),
        }

    def restore(self, snapshot: Tensors) -> None:
        weights = {}
        states: dict[str, dict[int, dict[str, Tensor]]] = {
            kind: defaultdict(dict) for kind in self._optimisers
        }
        for key, value in snapshot.items():
            match key.split("/"):
                case ["policy", name]:
                    weights[name] = value
                case [kind, index, name]:
                    states[kind][int(index)][name] = value
        self.policy.load_state_dict(weights)
        for kind, optimiser in self._optimisers.items():
            optimiser.load_state_dict({**optimiser.state_dict(), "state": states[kind]})
        self.learning_rate = float(snapshot["learning_rate"])
