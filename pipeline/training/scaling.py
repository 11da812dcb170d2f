"""Input scales, set by hand so that each input spans about ±1 in ordinary flight."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from aerograsp.envs.config import TABLE_HEIGHT_M
from aerograsp.envs.observations import LAYOUT
from aerograsp.envs.robot import Robot
from aerograsp.policies.normaliser import Normaliser
from aerograsp.policies.student import Student
from aerograsp.policies.teacher import Teacher


class Scale(NamedTuple):
    scale: ArrayLike
    centre: ArrayLike = 0.0
    gain: float = 1.0
    compress: bool = False


def _fill(normaliser: Normaliser, widths: dict[str, int], scales: dict[str, Scale]) -> None:
    columns = {
        field: np.concatenate(
            [np.broadcast_to(getattr(scales[part], field), n) for part, n in widths.items()]
        )
        for field in Scale._fields
    }
    normaliser.load_state_dict({field: torch.from_numpy(values) for field, values in columns.items()})


def scale_teacher(teacher: Teacher, robot: Robot) -> None:
    scales = {
        "velocity": Scale(0.25),
        "body_rate": Scale(0.67),
        "gravity": Scale(0.17, centre=[0, 0, -1]),
        "altitude": Scale(0.125, centre=TABLE_HEIGHT_M + 0.17 - robot.tool[2]),
        "arm": Scale(0.25, centre=robot.nominal_arm),
        "fingers": Scale(0.02),
        "tool": Scale(0.05, centre=robot.tool),
        "previous_action": Scale(0.67),
        "integrated_error": Scale(0.2),
        "error": Scale(0.02, gain=0.6, compress=True),
        "height_to_go": Scale(0.02, gain=0.5, compress=True),
        "direction": Scale(0.3),
        "lean": Scale(0.1, compress=True),
        "goal": Scale(0.1, centre=robot.tool - [0, 0, 0.1], gain=0.5, compress=True),
        "points": Scale(0.1, centre=robot.tool, compress=True),
    }
    _fill(teacher.scale_proprioception, LAYOUT["proprioception"], scales)
    extras = {name: width for name, width in teacher.privileged.items() if name not in LAYOUT}
    _fill(teacher.scale_privileged, LAYOUT["privileged"] | extras, scales)
    _fill(teacher.scale_points, {"points": 3}, scales)
    if teacher.scale_goal:
        _fill(teacher.scale_goal, {"goal": 3}, scales)


def scale_student(student: Student) -> None:
    """Only its own inputs: the shared ones keep the teacher's scales."""
    camera = Scale([1, 0.04, 1, 0.01], centre=[1, 0, 1, 0.005])
    scales = dict.fromkeys(LAYOUT["quality"], camera) | {"velocity_quality": Scale([1, 0.04], centre=[1, 0])}
    _fill(student.scale_quality, LAYOUT["quality"], scales)
