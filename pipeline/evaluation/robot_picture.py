"""A picture of a simulated scene, drawn by casting rays so that it needs no OpenGL."""

import mujoco
import numpy as np

from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array

_WIDTH, _HEIGHT, _FOCAL_PIXELS = 480, 360, 900
_TOWARDS_EYE = np.array([0.25, -0.9, 0.35]) / np.linalg.norm([0.25, -0.9, 0.35])
_MARGIN = 1.1


def robot_picture(simulation: Simulation) -> Array:
    """Return an RGB picture, from 0 to 1, of the first world's robot and object seen from the side."""
    world = simulation.world
    model = world.batch.get_model(0)
    data = mujoco.MjData(model)
    data.qpos = world.qpos[0]
    mujoco.mj_kinematics(model, data)

    geoms = np.append(world.robot.geoms, world.object_geoms)
    centres, radii = data.geom_xpos[geoms], model.geom_rbound[geoms, None]
    low, high = (centres - radii).min(axis=0), (centres + radii).max(axis=0)
    right = np.cross([0, 0, 1], _TOWARDS_EYE) / np.linalg.norm(_TOWARDS_EYE[:2])
    up = np.cross(_TOWARDS_EYE, right)
    size_per_pixel = max((high - low) @ np.abs(right) / _WIDTH, (high - low) @ np.abs(up) / _HEIGHT)
    eye = (low + high) / 2 + _MARGIN * size_per_pixel * _FOCAL_PIXELS * _TOWARDS_EYE
    columns, rows = np.meshgrid(np.arange(_WIDTH) - _WIDTH / 2, _HEIGHT / 2 - np.arange(_HEIGHT))
    rays = (columns.reshape(-1, 1) * right + rows.reshape(-1, 1) * up) / _FOCAL_PIXELS - _TOWARDS_EYE

    hit, distances, normals = np.empty(len(rays), np.int32), np.empty(len(rays)), np.empty(rays.size)
    mujoco.mj_multiRay(
        model, data, eye, rays.ravel(), None, True, -1, hit, distances, normals, len(rays), 100
    )
    light = 0.45 + 0.55 * np.abs(normals.reshape(-1, 3) @ _TOWARDS_EYE)
    colours = light[:, None] * model.geom_rgba[hit, :3]
    colours[(hit < 0) | (model.geom_type[hit] == mujoco.mjtGeom.mjGEOM_PLANE)] = 1
    return colours.reshape(_HEIGHT, _WIDTH, 3)
