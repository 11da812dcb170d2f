"""A plugin with a reward term and a reset sampler (a kind of start). own_task.yaml uses both."""

import numpy as np
from numpy.typing import NDArray

from aerograsp.envs.plugins import Pose, start, term
from aerograsp.envs.terms import Moment


@term
def speeding(now: Moment) -> NDArray:
    """Return how far the base's speed exceeds 0.3 m/s."""
    return np.maximum(np.linalg.norm(now.state.base_velocity, axis=1) - 0.3, 0)


@start
def from_above(draws: NDArray) -> Pose:
    """Start with the tool point 10 to 30 cm behind the grasp point, and 30 to 50 cm above it."""
    return Pose(tool_offset=[-0.3, -0.1, 0.3] + 0.2 * draws[:, :3], heading=0.2 * (draws[:, 3] - 0.5))
