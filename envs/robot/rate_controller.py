"""The choice of the autopilot's rate controller, and PX4's gains under their own parameter names."""

from dataclasses import dataclass

import numpy as np

from aerograsp.conf import setting
from aerograsp.envs.utils.arrays import Array

LAWS = ("built_in", "px4")


@dataclass
class RateController:
    """The gains are PX4's defaults. They act under `law=px4`, and in any condition with `px4_rate_loop`."""

    law: str = "built_in"
    """`built_in` is a stiff PI loop that is tuned from the inertia. `px4` is PX4's multicopter rate law."""
    MC_ROLLRATE_K: float = setting(1.0, above=0, at_most=5)
    """The factor on the three gains of roll."""
    MC_ROLLRATE_P: float = setting(0.15, above=0, at_most=1)
    """The proportional gain of roll."""
    MC_ROLLRATE_I: float = setting(0.2, at_most=10)
    """The integral gain of roll."""
    MC_ROLLRATE_D: float = setting(0.003, at_most=0.05)
    """The derivative gain of roll."""
    MC_RR_INT_LIM: float = setting(0.3, at_most=1)
    """The limit of roll's integrator."""
    MC_PITCHRATE_K: float = setting(1.0, above=0, at_most=5)
    """The factor on the three gains of pitch."""
    MC_PITCHRATE_P: float = setting(0.15, above=0, at_most=1)
    """The proportional gain of pitch."""
    MC_PITCHRATE_I: float = setting(0.2, at_most=10)
    """The integral gain of pitch."""
    MC_PITCHRATE_D: float = setting(0.003, at_most=0.05)
    """The derivative gain of pitch."""
    MC_PR_INT_LIM: float = setting(0.3, at_most=1)
    """The limit of pitch's integrator."""
    MC_YAWRATE_K: float = setting(1.0, above=0, at_most=5)
    """The factor on the three gains of yaw."""
    MC_YAWRATE_P: float = setting(0.2, above=0, at_most=1)
    """The proportional gain of yaw."""
    MC_YAWRATE_I: float = setting(0.1, at_most=10)
    """The integral gain of yaw."""
    MC_YAWRATE_D: float = setting(0.0, at_most=0.05)
    """The derivative gain of yaw."""
    MC_YR_INT_LIM: float = setting(0.3, at_most=1)
    """The limit of yaw's integrator."""
    IMU_DGYRO_CUTOFF: float = setting(20.0, above=0, at_most=1000, unit="Hz")
    """The cut-off frequency of the filter on the angular acceleration, which the derivative term reads."""

    def gains(self) -> Array:
        """Return the rows P, I and D, with a column for each of roll, pitch and yaw."""
        axes = ("MC_ROLLRATE", "MC_PITCHRATE", "MC_YAWRATE")
        factors, *gains = ([getattr(self, f"{axis}_{term}") for axis in axes] for term in "KPID")
        return np.multiply(gains, factors)

    def integrator_limits(self) -> Array:
        return np.array([self.MC_RR_INT_LIM, self.MC_PR_INT_LIM, self.MC_YR_INT_LIM])
