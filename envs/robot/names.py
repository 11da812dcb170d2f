"""The names by which the code finds a robot's parts in its MuJoCo model."""

import mujoco
import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CAMERA_NAMES

FINGERS = ("finger1", "finger2")
MAX_ARM_JOINTS = 6
_ARM = tuple(f"arm{number}" for number in range(1, MAX_ARM_JOINTS + 1))


class UnusableModel(ValueError):
    """A robot's file cannot be used. The message is a predicate, such as "lacks the site tool"."""


def arm_names(count: int) -> tuple[str, ...]:
    return _ARM[:count]


def names_in(model: mujoco.MjModel, kind: str, candidates: tuple[str, ...]) -> tuple[str, ...]:
    """Return those of the candidates that name a part of this kind, such as `joint`."""
    part_type = getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}")
    return tuple(name for name in candidates if mujoco.mj_name2id(model, part_type, name) >= 0)


def arm_of(model: mujoco.MjModel) -> tuple[str, ...]:
    return arm_names(len(names_in(model, "joint", _ARM)))


def cameras_of(model: mujoco.MjModel) -> tuple[str, ...]:
    return names_in(model, "camera", CAMERA_NAMES)


def nominal_arm(model: mujoco.MjModel) -> Array:
    """Return the joint angles at which the gripper is level. A robot with no joint need not state them."""
    return (
        model.numeric("nominal_arm").data.copy()
        if names_in(model, "numeric", ("nominal_arm",))
        else np.zeros(0)
    )
