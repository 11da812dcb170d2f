"""What an observation term declares, and the readings that it is computed from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sensors.cameras import SLOTS
from aerograsp.envs.utils.arrays import Array, Worlds, into

from .guidance import Guidance


@dataclass(frozen=True)
class Scale:
    """A network gets `gain * (x - centre) / spread`, through asinh if `compress` is set.

    The values are chosen so that each input spans about ±1 in ordinary flight.
    """

    spread: ArrayLike
    centre: ArrayLike | Callable[[Robot], ArrayLike] = 0.0
    gain: float = 1.0
    compress: bool = False


@dataclass(frozen=True, eq=False)
class ObservationTerm:
    """The observation space, the networks' inputs, their normalisers and the manifest derive from terms."""

    name: str
    compute: Callable[["ObservationContext"], Array]
    shape: tuple[int, ...]
    unit: str
    visible_to: Literal["teacher", "student", "both"]
    """A student may read only what real hardware could report."""
    scale: Scale = Scale(1.0)
    group: str | None = None
    """The terms of a group are joined into one vector under that key. Any other term has a key of its own."""
    optional: bool = False
    """An optional term is computed only if `EnvConfig.optional_observations` names it."""
    pose_columns: tuple[int, ...] = ()
    """Which of its columns describe the robot's pose. The student's single-frame estimator reads these."""
    is_point_cloud: bool = False
    dtype: type = np.float32

    @property
    def key(self) -> str:
        return self.group or self.name


class ObservationContext:
    """One step's state in some of the worlds. Values that several terms share are computed once."""

    def __init__(self, simulation: Any, worlds: Worlds, guidance: Guidance) -> None:
        self.simulation, self.worlds, self.guidance = simulation, worlds, guidance
        self.state = simulation.now.state
        self.base_frame, self.base = self.state.base_frame[worlds], self.state.base[worlds]

    def from_base(self, points: Array) -> Array:
        """Take one point for every world, and return those of the selected worlds in their body frames."""
        return into(self.base_frame, points[self.worlds] - self.base)

    @cached_property
    def motion(self) -> Array:
        """The measured velocity, body rate and gravity, side by side."""
        return self.simulation.estimator.motion(self.worlds, self.state)

    @cached_property
    def views(self) -> dict[str, tuple[Array, Array, Array]]:
        """Each camera's points, their validity and its quality values."""
        count, enabled = len(self.base), self.simulation.config.cameras
        empty = np.zeros((count, SLOTS, 3), np.float32), np.zeros((count, SLOTS), bool), np.zeros((count, 4))
        return {
            name: camera.read(self.worlds, self.state) if name in enabled else empty
            for name, camera in self.simulation.cameras.items()
        }
