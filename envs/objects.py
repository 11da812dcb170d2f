"""The geometry of the object. Its frame has its origin at the grasp point and z up its axis."""

import mujoco
import numpy as np

from .arrays import Array
from .config import Cylinder


def add_object(spec: mujoco.MjSpec, cylinder: Cylinder) -> mujoco.MjsGeom:
    body = spec.worldbody.add_body(name="object")
    body.add_freejoint(name="object")
    return body.add_geom(
        name="object",
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=[cylinder.radius, cylinder.height / 2, 0],
        pos=[0, 0, cylinder.height / 2 - cylinder.grasp_height],
        mass=cylinder.mass,
        rgba=[0.1, 0.45, 0.85, 1],
    )


def width_along(cylinder: Cylinder, directions: Array) -> Array:
    """The object's extent along unit vectors given in its own frame."""
    axial = np.minimum(np.abs(directions[:, 2]), 1.0)
    return 2 * cylinder.radius * np.sqrt(1 - axial**2) + cylinder.height * axial


def surface_points(cylinder: Cylinder, count: int) -> Array:
    """Points spread evenly by area, on a golden spiral over the foot, the side and the top."""
    radius, height = cylinder.radius, cylinder.height
    cap = radius / (2 * (radius + height))
    share = (np.arange(count) + 0.5) / count
    from_axis = radius * np.sqrt(np.minimum(np.minimum(share, 1 - share) / cap, 1))
    up = height * np.clip((share - cap) / (1 - 2 * cap), 0, 1)
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([from_axis * np.cos(angle), from_axis * np.sin(angle), up - cylinder.grasp_height])
