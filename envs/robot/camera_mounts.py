"""Adding a depth camera, with its housing, to a robot."""

import mujoco
import numpy as np

from aerograsp.envs.utils.arrays import Array, rotate_z

from .dimensions import Mount

_FOCAL_LENGTH_M = 0.001
# Each housing has its offset from the lens, its half size and its mass.
_SMALL_HOUSING = (-0.013, 0, -0.01), (0.01, 0.02, 0.017), 0.02
_WIDE_HOUSING = (-0.011, 0, 0), (0.006, 0.04, 0.011), 0.03


def add_camera(body: mujoco.MjsBody, name: str, mount: Mount, origin: Array) -> None:
    """Add a camera to a body whose axes are forward, left and up. The mount's position is from `origin`."""
    pitch, yaw, lens = np.radians(mount.pitch_deg), np.radians([mount.yaw_deg]), origin + mount.position
    offset, half_size, mass = _SMALL_HOUSING if mount.link == "tool" else _WIDE_HOUSING
    offset, right, top = rotate_z(np.array([offset, [0, -1, 0], [np.sin(pitch), 0, np.cos(pitch)]]), yaw)
    body.add_geom(
        name=f"{name}_camera",
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=half_size,
        pos=lens + offset,
        quat=[np.cos(yaw[0] / 2), 0, 0, np.sin(yaw[0] / 2)],
        mass=mass,
    )
    body.add_camera(
        name=name,
        pos=lens,
        xyaxes=[*right, *top],
        resolution=mount.pixels,
        userdata=[mount.blind],
        focal_length=[_FOCAL_LENGTH_M] * 2,
        sensor_size=2 * _FOCAL_LENGTH_M * np.tan(np.radians(mount.field_deg) / 2),
    )
