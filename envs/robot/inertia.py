"""Keeping principal moments of inertia within what a rigid body can have."""

import numpy as np

from aerograsp.envs.utils.arrays import Array

# A flat body's largest moment equals the other two together, and MJCF text is rounded to six digits.
_ROUNDING_MARGIN = 0.9999


def realisable(moments: Array) -> Array:
    """Return the moments, with any that reaches the sum of the other two lowered to just under it."""
    return np.minimum(moments, _ROUNDING_MARGIN * (moments.sum() - moments))
