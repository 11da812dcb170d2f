"""PX4 over MAVLink. The link can ask for offboard, hold or position mode, and can send rates and thrust."""

import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymavlink import mavutil
from pymavlink.dialects.v20 import development as mavlink

from aerograsp.policies.runtime import Telemetry

_FLIP = np.array([1, -1, -1])  # This turns PX4's forward-right-down into forward-left-up, and back.
_PX4_MODES = {"position": (3, 0), "hold": (4, 3), "offboard": (6, 0)}  # These are main modes and sub-modes.
_STREAM_INTERVALS_US = {mavlink.MAVLINK_MSG_ID_ODOMETRY: 10_000, mavlink.MAVLINK_MSG_ID_CURRENT_MODE: 20_000}
_HEARTBEAT_PERIOD_S, _SILENCE_S, _RECEIVE_S = 1.0, 3.0, 0.05
_READ_BYTES = 4096
_BODY_FRAMES = (mavlink.MAV_FRAME_BODY_FRD, mavlink.MAV_FRAME_BODY_NED)


def telemetry_from(odometry: Any, received_s: float) -> Telemetry:
    """Convert an ODOMETRY message, whose velocity is in the frame that `child_frame_id` names."""
    w, *axis = odometry.q

    def to_body_frame(vector: NDArray) -> NDArray:
        twice = 2 * np.cross(vector, axis)
        return vector + w * twice + np.cross(twice, axis)

    velocity = np.array([odometry.vx, odometry.vy, odometry.vz])
    return Telemetry(
        received_s,
        _FLIP * [odometry.x, odometry.y, odometry.z],
        _FLIP * (velocity if odometry.child_frame_id in _BODY_FRAMES else to_body_frame(velocity)),
        _FLIP * [odometry.rollspeed, odometry.pitchspeed, odometry.yawspeed],
        _FLIP * to_body_frame(np.array([0.0, 0.0, 1.0])),
    )


class Px4Link:
    """It follows the first PX4 that it hears at the address. A `silent` link only listens."""

    def __init__(self, address: str, baud: int, silent: bool) -> None:
        self._port = mavutil.mavlink_connection(address, baud=baud)
        self._mavlink = mavlink.MAVLink(self._port, srcComponent=mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._mavlink.robust_parsing = True
        self._silent, self._sending = silent, threading.Lock()
        self._px4: tuple[int, int] | None = None
        self._odometry: tuple[Any, float] | None = None
        self._armed, self._custom_mode, self._heard_s = False, 0, 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def telemetry(self) -> Telemetry | None:
        return telemetry_from(*self._odometry) if self._odometry else None

    def mode(self) -> str:
        numbers = self._custom_mode >> 16 & 0xFF, self._custom_mode >> 24
        named = [name for name, own in _PX4_MODES.items() if own == numbers]
        return named[0] if named and self._armed else "other"

    def send_rates(self, throttle: float, body_rate: NDArray) -> None:
        ignore_attitude = mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
        fields = (ignore_attitude, [1, 0, 0, 0], *_FLIP * body_rate, throttle)
        self._send(mavlink.MAVLink_set_attitude_target_message(0, *self._px4 or (0, 0), *fields))

    def request_mode(self, mode: str) -> None:
        self._command(
            mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *_PX4_MODES[mode]
        )

    def _command(self, command: int, *parameters: float) -> None:
        if self._px4:
            padded = (*parameters, *[0] * (7 - len(parameters)))
            self._send(mavlink.MAVLink_command_long_message(*self._px4, command, 0, *padded))

    def _send(self, message: Any) -> None:
        if not self._silent:
            with self._sending:
                self._mavlink.send(message)

    def _listen(self) -> None:
        announced_s = 0.0
        while True:
            if time.monotonic() - announced_s >= _HEARTBEAT_PERIOD_S:
                announced_s = time.monotonic()
                kind = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
                self._send(mavlink.MAVLink_heartbeat_message(*kind, 0, 0, mavlink.MAV_STATE_ACTIVE, 3))
            if self._port.select(_RECEIVE_S):
                for message in self._mavlink.parse_buffer(self._port.recv(_READ_BYTES) or b"") or ():
                    self._take(message)

    def _take(self, message: Any) -> None:
        source, kind = (message.get_srcSystem(), message.get_srcComponent()), message.get_type()
        is_heartbeat = kind == "HEARTBEAT" and message.autopilot == mavlink.MAV_AUTOPILOT_PX4
        if is_heartbeat and not self._px4:
            self._px4, self._mavlink.srcSystem = source, source[0]
        if source != self._px4:
            return
        if is_heartbeat:
            self._armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            if time.monotonic() - self._heard_s > _SILENCE_S:  # PX4 is new, or may have started again.
                for number, interval_us in _STREAM_INTERVALS_US.items():
                    self._command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, number, interval_us)
            self._heard_s = time.monotonic()
        if is_heartbeat or kind == "CURRENT_MODE":
            self._custom_mode = message.custom_mode
        elif kind == "ODOMETRY":
            self._odometry = message, time.monotonic()
