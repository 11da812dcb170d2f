"""Between the runtime's forward-left-up frame and PX4's forward-right-down. None of this has flown."""

import numpy as np
from aerograsp_runtime import Command, State
from numpy.typing import ArrayLike

FLIP = np.array([1, -1, -1])


def rates_setpoint(command: Command) -> dict[str, float | list[float]]:
    """The fields of VehicleRatesSetpoint. PX4's thrust model must make thrust linear in this throttle."""
    roll, pitch, yaw = (FLIP * command.body_rate).tolist()
    return {"roll": roll, "pitch": pitch, "yaw": yaw, "thrust_body": [0.0, 0.0, -command.throttle]}


def state_from_odometry(
    q: ArrayLike,
    velocity: ArrayLike,
    angular_velocity: ArrayLike,
    altitude: float,
    arm: ArrayLike,
    fingers: ArrayLike,
) -> State:
    """The first three are VehicleOdometry's, with the velocity in north-east-down.

    PX4 measures height from where it started. `altitude` must be the height above the floor.
    """
    w, *axis = np.asarray(q, float)

    def in_the_body(vector: ArrayLike) -> np.ndarray:
        twice = 2 * np.cross(vector, axis)
        return FLIP * (vector + w * twice + np.cross(twice, axis))

    return State(
        in_the_body(velocity), FLIP * angular_velocity, in_the_body([0, 0, 1]), altitude, arm, fingers
    )
