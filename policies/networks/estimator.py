"""An MLP that estimates the teacher's scaled privileged errors from a single frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .linear import Linear
from .points import FEATURES


class ErrorEstimator(nn.Module):
    """The estimator reads `columns` of `Policy.encode_observation`'s output, with the point features first.

    Velocities and previous flight actions should not be among the columns. In a teacher's rollouts they leak
    the error, and in a student's they feed back its own mistakes.
    """

    columns: Tensor

    def __init__(self, columns: list[int], errors: int) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.first = Linear(len(columns), 256)
        self.rest = nn.Sequential(nn.SiLU(), Linear(256, 128), nn.SiLU(), nn.Linear(128, errors))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.rest(self.first(inputs.index_select(-1, self.columns)))

    def loss(self, inputs: Tensor, errors: Tensor) -> Tensor:
        return F.smooth_l1_loss(self(inputs), errors, beta=0.03)

    @torch.no_grad()
    def rescale_for_features(self, centre: Tensor, scale: Tensor) -> None:
        """Rescale the first layer for point features that now come as `(features - centre) / scale`.

        The estimates stay the same.
        """
        columns = self.first.weight[:, :FEATURES]
        self.first.bias.add_(columns @ centre)
        columns *= scale
