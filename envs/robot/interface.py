"""A robot's interface is the set of properties that give a policy's inputs and actions their meaning.

Mass and rotor layout are not part of it: the rate loop and the mixer hide them.
"""

import numpy as np

from .model import Robot

Interface = dict[str, list[float]]
# The last word of a property's name selects its tolerance.
_TOLERANCES = {"m": 0.003, "rad": 0.02, "deg": 1.5, "weight": 0.1, "axes": 0.02, "top": 0.026}


def interface_of(robot: Robot, with_cameras: bool) -> Interface:
    entries = {
        "thrust_to_weight": robot.thrust_to_weight,
        "tool_point_m": robot.tool,
        "nominal_arm_rad": robot.nominal_arm,
        "arm_limits_rad": robot.arm_limits.T,
        "arm_axes": robot.arm_axes,
        "arm_joints_m": robot.arm_anchors,
        "finger_opening_m": robot.open_width_m,
    }
    cameras = robot.optics if with_cameras else {}
    for name, optics in cameras.items():
        forward, left, up = -optics.frame[:, 2]
        entries[f"{name}_camera_position_m"] = optics.position
        entries[f"{name}_camera_yaw_and_pitch_deg"] = np.degrees([np.arctan2(left, forward), -np.arcsin(up)])
        entries[f"{name}_camera_blind_m"] = optics.blind_m
        entries[f"{name}_camera_top"] = optics.frame[:, 1]
        entries[f"{name}_camera_field_deg"] = 2 * np.degrees(np.arctan(optics.resolution / optics.focal / 2))
    return {name: (np.ravel(values).round(4) + 0.0).tolist() for name, values in entries.items()}


def differences(trained: Interface, given: Interface) -> list[str]:
    return [
        f"{name} is {_format(given[name]) if given.get(name) else 'missing'}, not {_format(values)}"
        for name, values in trained.items()
        if len(values) != len(given.get(name, ()))
        or (np.abs(np.subtract(values, given[name])) > _TOLERANCES[name.rpartition("_")[2]]).any()
    ]


def _format(values: list[float]) -> str:
    text = ", ".join(f"{value:.3g}" for value in values)
    return f"[{text}]" if len(values) != 1 else text
