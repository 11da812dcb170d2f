"""Run an exported student, which turns depth images and the robot's state into a command.

This code needs only NumPy and onnxruntime, and `aerograsp export` writes it beside the policy as one file.
Vectors are in the body frame (forward, left, up), and all units are SI.
Input that the policy was not trained for raises ValueError and gives no command.
"""

from .messages import Command, Frame, State, TargetLost
from .stepping import Runtime
from .supervisor import Arm, Autopilot, Limits, Outcome, Supervisor, Telemetry

__all__ = [
    "Arm",
    "Autopilot",
    "Command",
    "Frame",
    "Limits",
    "Outcome",
    "Runtime",
    "State",
    "Supervisor",
    "TargetLost",
    "Telemetry",
]
