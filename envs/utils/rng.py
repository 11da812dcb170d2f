"""Random draws that depend on an episode's seed and index alone.

Each draw is a hash of (seed, episode, stream, step), so it is the same whichever world runs the
episode, whatever the other worlds do, and whichever other streams are read.
"""

from enum import IntEnum

import numpy as np

from aerograsp.conf.compiled import kernel

from .arrays import Array, Worlds

Stride = tuple[int, int]
"""With a stride of (i, n), a reader gets every n-th draw of a stream, from the i-th on."""


class Stream(IntEnum):
    START = 1
    CONDITION = 2
    BIAS = 3
    HOLD = 4
    THRUST = 5
    IMU = 6
    MOUNT = 7
    PIXELS = 8
    DEPTH = 9
    LOSS = 10
    OBJECT = 11
    MASK = 12
    NEIGHBOUR = 13
    BLACKOUT = 14
    GUST_TIME = 15
    GUST_SIDE = 16
    DRIFT = 17
    ALTITUDE = 18
    GOAL = 19
    OWN_START = 20
    FORCED_FAILURE = 21
    TASK = 22
    ROTORS = 23
    GYRO = 24
    ALTITUDE_ZERO = 25
    WIDE_START = 26
    DEAD_CAMERA = 27
    CLUTTER = 28
    IMAGE = 29


@kernel()
def _splitmix(key: np.uint64, value: int) -> np.uint64:
    """Return output number `value` of the SplitMix64 generator seeded with `key`."""
    x = key + (np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel()
def _uniform(seeds: Array, episodes: Array, stream: int, steps: Array, count: int, stride: Stride) -> Array:
    draws = np.empty((len(episodes), count))
    for world in range(len(episodes)):
        root = _splitmix(np.uint64(0), seeds[world])
        key = _splitmix(_splitmix(_splitmix(root, episodes[world]), stream), steps[world])
        for i in range(count):
            draws[world, i] = (_splitmix(key, stride[0] + i * stride[1]) >> np.uint64(11)) * 2.0**-53
    return draws


class EpisodeRng:
    """A counter-based generator. Its counters are each world's seed, episode index and step."""

    def __init__(self, worlds: int) -> None:
        self.seed = np.zeros(worlds, np.int64)
        self.episode = np.zeros(worlds, np.int64)
        self.step = np.zeros(worlds, np.int64)

    def uniform(
        self, worlds: Worlds, stream: Stream, count: int, every: int = 1, stride: Stride = (0, 1)
    ) -> Array:
        """Return `count` uniform draws for each world. They change once in `every` steps."""
        counters = self.seed[worlds], self.episode[worlds], int(stream), self.step[worlds] // every
        return _uniform(*counters, count, stride)

    def in_burst(self, worlds: Worlds, stream: Stream, steps: Array | int, every: int) -> Array:
        """Return whether this step is in a burst of `steps` steps, placed at random in each `every` steps."""
        first = np.floor((every - steps + 1) * self.uniform(worlds, stream, 1, every)[:, 0])
        since = self.step[worlds] % every - first
        return (since >= 0) & (since < steps)

    def normal(self, worlds: Worlds, stream: Stream, count: int, stride: Stride = (0, 1)) -> Array:
        """Return standard normal draws by the Box-Muller transform.

        It runs in single precision, where NumPy's cosine is vectorised.
        """
        draws = (1 - self.uniform(worlds, stream, 2 * count, stride=stride)).astype(np.float32)
        return np.sqrt(-2 * np.log(draws[:, :count])) * np.cos(2 * np.pi * draws[:, count:])


def choose(weights: list[float], draws: Array) -> Array:
    """Return the index that each uniform draw picks, with these relative weights."""
    edges = np.cumsum(weights)
    return edges.searchsorted(draws * edges[-1], side="right")
