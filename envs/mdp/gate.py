"""The gate is the set of conditions under which the gripper is ready to grasp the object."""

import numpy as np

from aerograsp.envs.config import Rules
from aerograsp.envs.utils.arrays import Array, norm
from aerograsp.envs.world import State

GATE_CONDITIONS = ("position", "precision", "tilt", "level", "clearance", "motion", "visibility", "aperture")

_TOLERANCE_M = np.array([0.025, 0.012, 0.025])
_TILT_RAD, _COS_LEVEL = np.radians(12), np.cos(np.radians(20))
CLEARANCE_M = 0.005
_BODY_RATE_RAD_S = 1.0
_REST_M_S, _REST_RAD_S = 0.01, 0.2
_WINDOW_STEPS = 8


def at_rest(state: State) -> Array:
    """Return whether the object is at rest on the table."""
    return (norm(state.object_velocity - state.table_velocity) <= _REST_M_S) & (
        state.object_spin <= _REST_RAD_S
    )


class Gate:
    def __init__(self, worlds: int, rules: Rules) -> None:
        self._rules = rules
        self._since_steady, self._since_seen = np.zeros((2, worlds), int)
        self.passed = np.zeros((len(GATE_CONDITIONS), worlds), bool)
        """Whether each condition holds, with one row for each of GATE_CONDITIONS."""
        self.aligned = np.zeros(worlds, bool)
        """Whether the conditions on position, attitude and clearance hold."""
        self.ready = np.zeros(worlds, bool)
        """Whether the gripper is aligned and steady at this very step. This is the paper's b_t."""

    def reset(self, worlds: Array) -> None:
        self._since_steady[worlds] = self._since_seen[worlds] = _WINDOW_STEPS
        self.passed[:, worlds] = self.aligned[worlds] = self.ready[worlds] = False

    def update(self, state: State, in_view: Array, object_width: Array) -> None:
        steady = (
            (state.relative_speed <= self._rules.gate_speed_m_s)
            & (norm(state.body_rate) <= _BODY_RATE_RAD_S)
            & at_rest(state)
        )
        self._since_steady = (self._since_steady + 1) * ~steady
        self._since_seen = (self._since_seen + 1) * ~in_view
        pose = [
            (np.abs(state.error_in_gripper) <= _TOLERANCE_M).all(axis=1),
            state.distance <= self._rules.gate_distance_m,
            state.tilt <= _TILT_RAD,
            state.tool_frame[:, 2, 2] >= _COS_LEVEL,
            state.clearance >= CLEARANCE_M,
        ]
        recent = [self._since_steady < _WINDOW_STEPS, self._since_seen < _WINDOW_STEPS]
        self.passed = np.array([*pose, *recent, state.finger_gap > object_width])
        self.aligned = np.logical_and.reduce(pose)
        self.ready = self.aligned & steady
