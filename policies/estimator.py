"""A guess, from one frame, at the teacher's scaled errors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .points import FEATURES
from .policy import PROPRIOCEPTION

# Gravity, altitude, arm, fingers and tool point; then the previous gripper command. Velocities and the other
# previous actions are left out: under a teacher they give the error away, and under a student they echo
# its own mistakes.
_POSE, _GRIPPER_COMMAND = slice(6, 18), slice(25, 26)
_KEPT = 13


class ErrorEstimator(nn.Module):
    """It reads what a policy perceives, up to `extra` values past the point features."""

    def __init__(self, extra: int, errors: int) -> None:
        super().__init__()
        self._seen = slice(PROPRIOCEPTION, PROPRIOCEPTION + FEATURES + extra)
        self.first = nn.Linear(FEATURES + extra + _KEPT, 256)
        self.rest = nn.Sequential(nn.SiLU(), nn.Linear(256, 128), nn.SiLU(), nn.Linear(128, errors))

    def forward(self, inputs: Tensor) -> Tensor:
        parts = [inputs[..., columns] for columns in (self._seen, _POSE, _GRIPPER_COMMAND)]
        return self.rest(self.first(torch.cat(parts, dim=-1)))

    def loss(self, inputs: Tensor, errors: Tensor) -> Tensor:
        return F.smooth_l1_loss(self(inputs), errors, beta=0.03)

    @torch.no_grad()
    def expect_features(self, centre: Tensor, scale: Tensor) -> None:
        """Give the same estimates once the point features come as `(features - centre) / scale`."""
        columns = self.first.weight[:, :FEATURES]
        self.first.bias.add_(columns @ centre)
        columns *= scale
