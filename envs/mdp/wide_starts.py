"""A wide start lies anywhere in a region before the object from which a camera can see it."""

import numpy as np

from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.utils.arrays import Array, rotate_z
from aerograsp.envs.utils.rng import EpisodeRng, Stream

EXTRA_STEPS = 200
# These are the tool point's distance and height, the direction of the line of sight, and the heading off it.
_LOWEST = np.array([0.5, 0.1, -np.radians(30), -np.radians(45)])
_HIGHEST = np.array([2.5, 0.5, np.radians(30), np.radians(45)])
_LAST_RESORT = [0.5, 0.15, 0.0, 0.0]
_CANDIDATES, _IMAGE_IN_USE = 48, 0.92  # The rest of the image is left for the errors of the mount.


def draw_wide_poses(
    worlds: Array, rng: EpisodeRng, robot: Robot, objects: Objects, holes_px: Array
) -> tuple[Array, Array]:
    """Return the vector from the grasp point to the base, and the heading.

    Each world takes its first candidate that has the object in view. That means that the grasp point is in a
    camera's image, and that the object is wide enough there to have depth between the holes at its outline.
    """
    draws = rng.uniform(worlds, Stream.WIDE_START, 4 * _CANDIDATES).reshape(-1, _CANDIDATES, 4)
    candidates = _LOWEST + (_HIGHEST - _LOWEST) * draws
    candidates[:, -1] = _LAST_RESORT
    distance, height, bearing, off_heading = candidates.reshape(-1, 4).T
    heading, owners = bearing + off_heading, worlds.repeat(_CANDIDATES)
    tool = rotate_z(np.column_stack([-distance, np.zeros_like(distance), height]), bearing)
    base = tool - rotate_z(robot.tool[None], heading)

    across = rotate_z(np.array([[0.0, 1.0, 0.0]]), bearing - objects.yaw[owners])
    width_m, needed_px = objects.width_along(across, owners), 2 * holes_px.repeat(_CANDIDATES) + 1
    in_view = np.zeros(len(base), bool)
    for optics in robot.optics.values():
        *offsets, back = ((rotate_z(-base, -heading) - optics.position) @ optics.frame).T
        from_centre = (2 * np.abs(offsets).T * optics.focal / optics.resolution).max(axis=1)
        in_view |= (from_centre <= -back * _IMAGE_IN_USE) & (optics.focal[0] * width_m >= -back * needed_px)
    in_view[_CANDIDATES - 1 :: _CANDIDATES] = True
    chosen = np.arange(len(worlds)) * _CANDIDATES + in_view.reshape(-1, _CANDIDATES).argmax(axis=1)
    return base[chosen], heading[chosen]
