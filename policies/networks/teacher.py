"""The privileged teacher reads the state, its errors, and 64 points of the object's surface."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from aerograsp.policies.config import Widths

from .policy import InputTerm, Policy, Tensors, width_of

_CLOSING_MARGIN = 1.0  # in standard deviations of the gripper's exploration noise


class Teacher(Policy):
    kind, cloud_keys, exclusive_normaliser = "teacher", ("surface",), "scale_privileged"

    def __init__(self, terms: Sequence[InputTerm], widths: Widths | None = None) -> None:
        super().__init__(terms, widths=widths)
        self.estimator = None
        self.privileged_size = width_of(self.exclusive_terms)
        self.action_head = nn.Linear(self.widths.gru, self.actions)
        self.value_head = nn.Linear(self.widths.gru, 1)
        self.log_std = nn.Parameter(torch.zeros(self.actions))

    def encode(self, observation: Tensors) -> Tensor:
        return self.encoder(self.scale_points(observation["surface"]))

    def act(self, hidden_state: Tensor) -> Tensor:
        """Return the mean action, but close the gripper only once most sampled actions would.

        In training the latch needs three such samples in a row, so the mean alone would close too early.
        """
        action = self.action_head(hidden_state)
        gripper = action[..., -1:] + _CLOSING_MARGIN * self.log_std[-1].exp()
        return torch.cat([action[..., :-1], gripper], dim=-1).clamp(-1, 1)

    def value(self, hidden_state: Tensor) -> Tensor:
        return self.value_head(hidden_state)[..., 0]

    def distribution(self, hidden_state: Tensor) -> torch.distributions.Normal:
        return torch.distributions.Normal(
            self.action_head(hidden_state), self.log_std.exp(), validate_args=False
        )

    def sample_action(self, hidden_state: Tensor, rng: torch.Generator) -> Tensor:
        """Draw from `distribution`, whose own method takes no generator."""
        mean = self.action_head(hidden_state)
        return torch.addcmul(mean, self.log_std.exp(), torch.randn(mean.shape, generator=rng))
