"""What gives a policy's inputs and actions their meaning on a robot.

Mass and rotor layout are not part of it: the rate loop and the mixer hide them.
"""

import numpy as np

from .model import Robot

Interface = dict[str, list[float]]
_TOLERANCES = {
    "m": 0.003,
    "rad": 0.02,
    "deg": 1.5,
    "weight": 0.1,
    "axes": 0.02,
    "top": 0.026,
}  # by the last word of the name


def interface_of(robot: Robot, with_cameras: bool) -> Interface:
    facts = {
        "thrust_to_weight": robot.thrust_to_weight,
        "tool_point_m": robot.tool,
        "nominal_arm_rad": robot.nominal_arm,
        "arm_limits_rad": robot.arm_limits.T,
        "arm_axes": robot.arm_axes,
        "arm_joints_m": robot.arm_anchors,
        "finger_opening_m": robot.open_width_m,
    }
    for name, optics in robot.optics.items() if with_cameras else ():
        forward, left, up = -optics.frame[:, 2]
        facts[f"{name}_camera_position_m"] = optics.position
        facts[f"{name}_camera_yaw_and_pitch_deg"] = np.degrees([np.arctan2(left, forward), -np.arcsin(up)])
        facts[f"{name}_camera_top"] = optics.frame[:, 1]
        facts[f"{name}_camera_field_deg"] = 2 * np.degrees(np.arctan(optics.resolution / optics.focal / 2))
    return {name: (np.ravel(values).round(4) + 0.0).tolist() for name, values in facts.items()}


def differences(trained: Interface, given: Interface) -> list[str]:
    return [
        f"{name} is {_shown(given[name])}, not {_shown(values)}"
        for name, values in trained.items()
        if np.abs(np.subtract(values, given[name])).max() > _TOLERANCES[name.rpartition("_")[2]]
    ]


def _shown(values: list[float]) -> str:
    text = ", ".join(f"{value:.3g}" for value in values)
    return f"[{text}]" if len(values) > 1 else text
