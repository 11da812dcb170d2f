"""Batched vector arithmetic: the first axis is always the world."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerograsp.conf.compiled import kernel

Array = NDArray[Any]
Worlds = Array | slice
EVERY_WORLD = slice(None)


# These three are compiled, since a step calls them dozens of times and NumPy is slow on rows of three.
@kernel()
def dot(a: Array, b: Array) -> Array:
    assert a.shape == b.shape, "dot needs two arrays of one shape"
    sums = np.zeros(len(a))
    for world in range(len(a)):
        for i in range(a.shape[1]):
            sums[world] += a[world, i] * b[world, i]
    return sums


@kernel()
def norm(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


@kernel()
def into(frames: Array, vectors: Array) -> Array:
    """Express world vectors in frames given as rotation matrices."""
    assert len(frames) == len(vectors), "into needs a vector for each frame"
    result = np.zeros((len(frames), 3))
    for world in range(len(frames)):
        for axis in range(3):
            for i in range(3):
                result[world, axis] += frames[world, i, axis] * vectors[world, i]
    return result


def tilt_of(frames: Array) -> Array:
    return np.arccos(np.maximum(np.minimum(frames[:, 2, 2], 1.0), -1.0))


def rotate_z(vectors: Array, yaw: Array) -> Array:
    """Rotate vectors about the vertical axis."""
    x, y, z = vectors.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.column_stack(np.broadcast_arrays(cos * x - sin * y, sin * x + cos * y, z))


def retention(time_constant_s: Array, period_s: float) -> Array:
    """Return the fraction of a first-order lag's error that remains after one period."""
    return np.exp(-period_s / np.maximum(time_constant_s, 1e-9))
