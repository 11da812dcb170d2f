"""A guess, from one frame, at the teacher's scaled errors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .points import FEATURES


class ErrorEstimator(nn.Module):
    """It reads these columns of what a policy perceives, and the point features must come first among them.

    Velocities and previous flight actions should not be among them: under a teacher they give the error
    away, and under a student they echo its own mistakes.
    """

    columns: Tensor

    def __init__(self, columns: list[int], errors: int) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.first = nn.Linear(len(columns), 256)
        self.rest = nn.Sequential(nn.SiLU(), nn.Linear(256, 128), nn.SiLU(), nn.Linear(128, errors))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.rest(self.first(inputs.index_select(-1, self.columns)))

    def loss(self, inputs: Tensor, errors: Tensor) -> Tensor:
        return F.smooth_l1_loss(self(inputs), errors, beta=0.03)

    @torch.no_grad()
    def expect_features(self, centre: Tensor, scale: Tensor) -> None:
        """Give the same estimates once the point features come as `(features - centre) / scale`."""
        columns = self.first.weight[:, :FEATURES]
        self.first.bias.add_(columns @ centre)
        columns *= scale
