"""The loader module through which MLflow's pyfunc loads a policy file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from .files import parse_policy
from .networks.policy import Policy

MODEL_FILE = "MLmodel"


def model_file(policy_file: str) -> bytes:
    """Return the MLmodel file that makes the policy file's folder an MLflow model."""
    return f"flavors:\n  python_function:\n    loader_module: {__name__}\n    data: {policy_file}\n".encode()


class _Model:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    @torch.no_grad()
    def predict(self, observation: Mapping[str, NDArray], params: Any = None) -> dict[str, NDArray]:
        """Run one step for each row. Without `memory`, the hidden state, each row begins an episode."""
        policy = self._policy
        tensors = {
            name: torch.tensor(observation[name], dtype=torch.bool if name == "valid" else torch.float)
            for name in policy.observation_keys
        }
        inputs = policy.encode_observation(tensors)[:, None]
        hidden_state = torch.as_tensor(
            observation.get("memory", policy.initial_state(len(inputs))), dtype=torch.float
        )
        episode_starts = torch.zeros(len(inputs), 1, dtype=torch.bool)
        hidden_state = policy.unroll(inputs, hidden_state, episode_starts)[:, 0]
        return {"action": policy.act(hidden_state).numpy(), "next_memory": hidden_state.numpy()}


def _load_pyfunc(path: str) -> _Model:
    return _Model(parse_policy(Path(path).read_bytes())[0])
