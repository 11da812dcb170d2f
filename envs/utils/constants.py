"""The constants that the whole simulation shares."""

CONTROL_PERIOD_S = 0.02
CAMERA_NAMES = ("body", "wrist", "extra")
"""A robot has one or more of these cameras."""
TABLE_HEIGHT_M = 0.75
NOMINAL_THRUST_TO_WEIGHT = 2.6
