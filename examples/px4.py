"""Convert the runtime's values to and from PX4's uORB messages, as for ROS 2. This has never flown."""

import numpy as np
from aerograsp_runtime import Command, State
from numpy.typing import ArrayLike

FLIP = np.array([1, -1, -1])


def rates_setpoint(command: Command) -> dict[str, float | list[float]]:
    """Return VehicleRatesSetpoint's fields. PX4's thrust model must make thrust linear in the throttle."""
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
    """Build a State. The first three arguments are VehicleOdometry's, with the velocity in north-east-down.

    PX4 measures height from where it started. If the envelope has `altitude_m`, give it from the floor.
    """
    w, *axis = np.asarray(q, float)

    def to_body_frame(vector: ArrayLike) -> np.ndarray:
        twice = 2 * np.cross(vector, axis)
        return FLIP * (vector + w * twice + np.cross(twice, axis))

    return State(
        to_body_frame(velocity), FLIP * angular_velocity, to_body_frame([0, 0, 1]), altitude, arm, fingers
    )
