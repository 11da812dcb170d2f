"""A stand-in for PX4 that speaks MAVLink through MAVSDK, and follows PX4's documented offboard rules.

It is armed and in hold mode. It enters offboard mode only after a second of set-points at over 2 Hz, keeps
the last set-point when they stop, and leaves the mode after COM_OF_LOSS_T.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.logging import log_subscribe
from mavsdk.plugins.mavlink_direct_server import MavlinkDirectServer, MavlinkMessage
from scipy.spatial.transform import Rotation

from aerograsp.envs.utils.arrays import Array

_CUSTOM_MODES = {"position": 3 << 16, "hold": 4 << 16 | 3 << 24, "offboard": 6 << 16}
_SET_MODE, _SET_INTERVAL, _ODOMETRY, _CURRENT_MODE = 176, 511, 331, 436
_ACCEPTED, _REJECTED = 0, 1
_LOCAL_NED, _IGNORE_ATTITUDE = 1, 128
_HEARTBEAT = {"type": 2, "autopilot": 12, "base_mode": 128 | 1, "system_status": 4, "mavlink_version": 3}
_STREAM_FIRST_S, _LONGEST_GAP_S, _COM_OF_LOSS_T, _HEARTBEAT_PERIOD_S = 1.0, 0.5, 1.0, 1.0
_TO_PX4 = np.diag([1.0, -1.0, -1.0])
LOOPBACK = "127.0.0.1"


class Px4StandIn:
    def __init__(self, peer_port: int) -> None:
        log_subscribe(lambda *_: True)
        # MAVSDK's own UDP sender would listen on every interface, so its bytes go through this socket.
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self._socket.settimeout(0.05)
        self._mavsdk = Mavsdk(Configuration.create_with_component_type(ComponentType.AUTOPILOT))
        self._mavsdk.add_any_connection("raw://")
        self._mavsdk.subscribe_raw_bytes_to_be_sent(
            lambda data: self._socket.sendto(data, (LOOPBACK, peer_port))
        )
        self._link = MavlinkDirectServer(self._mavsdk.server_component())
        self._link.subscribe_message("SET_ATTITUDE_TARGET", self._take_setpoint)
        for command in (_SET_MODE, _SET_INTERVAL):
            self._link.subscribe_command(command, self._take_command)
        self.mode, self.setpoint = "hold", (0.0, np.zeros(3))
        self.setpoint_times: list[float] = []
        self.hold_request_times: list[float] = []
        self._streams: set[int] = set()
        self._stream_began_s, self._heartbeat_s, self._open = np.inf, 0.0, True
        self._receiver = threading.Thread(target=self._receive, args=(peer_port,))
        self._receiver.start()

    def close(self) -> None:
        self._open = False
        self._receiver.join()
        self._mavsdk.destroy()
        self._socket.close()

    @property
    def has_listener(self) -> bool:
        """Whether a program has asked for the estimate."""
        return _ODOMETRY in self._streams

    def is_streaming(self) -> bool:
        return bool(self.setpoint_times) and time.monotonic() - self.setpoint_times[-1] < _LONGEST_GAP_S

    def update(self) -> None:
        """Apply the time-out of offboard mode, and report the mode."""
        now_s = time.monotonic()
        if self.mode == "offboard" and now_s - self.setpoint_times[-1] > _COM_OF_LOSS_T:
            self.mode = "position"
        custom_mode = _CUSTOM_MODES[self.mode]
        if now_s - self._heartbeat_s >= _HEARTBEAT_PERIOD_S:
            self._heartbeat_s = now_s
            self._send("HEARTBEAT", **_HEARTBEAT, custom_mode=custom_mode)
        if _CURRENT_MODE in self._streams:
            self._send(
                "CURRENT_MODE", standard_mode=0, custom_mode=custom_mode, intended_custom_mode=custom_mode
            )

    def send_odometry(self, position: Array, frame: Array, velocity: Array, body_rate: Array) -> None:
        """Report the estimate, if it has been asked for. Position and frame are the world's, with z up."""
        if self.has_listener:
            q = Rotation.from_matrix(_TO_PX4 @ frame @ _TO_PX4).as_quat(scalar_first=True).tolist()
            names = "x", "y", "z", "vx", "vy", "vz", "rollspeed", "pitchspeed", "yawspeed"
            values = (np.array([position, frame @ velocity, body_rate]) @ _TO_PX4).ravel().tolist()
            fields = dict(zip(names, values, strict=True))
            self._send("ODOMETRY", frame_id=_LOCAL_NED, child_frame_id=_LOCAL_NED, q=q, **fields)

    def _send(self, name: str, **fields: Any) -> None:
        self._link.send_message(MavlinkMessage(name, fields_json=json.dumps(fields)))

    def _receive(self, peer_port: int) -> None:
        while self._open:
            with suppress(TimeoutError):
                data, sender = self._socket.recvfrom(65536)
                if sender == (LOOPBACK, peer_port):
                    self._mavsdk.pass_received_raw_bytes(data)

    def _take_setpoint(self, message: Any, _: Any) -> None:
        fields, now_s = json.loads(message.fields_json), time.monotonic()
        if fields["type_mask"] == _IGNORE_ATTITUDE:
            if not self.is_streaming():
                self._stream_began_s = now_s
            rates = [fields[f"body_{axis}_rate"] for axis in ("roll", "pitch", "yaw")]
            self.setpoint = fields["thrust"], _TO_PX4 @ rates
            self.setpoint_times.append(now_s)

    def _take_command(self, message: Any, _: Any) -> None:
        fields, now_s, result = json.loads(message.fields_json), time.monotonic(), _ACCEPTED
        wanted = int(fields["param2"]) << 16 | int(fields["param3"]) << 24
        has_streamed = self.is_streaming() and now_s - self._stream_began_s >= _STREAM_FIRST_S
        if fields["command"] == _SET_INTERVAL:
            self._streams.add(int(fields["param1"]))
        elif wanted == _CUSTOM_MODES["hold"]:
            self.mode = "hold"
            self.hold_request_times.append(now_s)
        elif wanted == _CUSTOM_MODES["offboard"] and has_streamed:
            self.mode = "offboard"
        else:
            result = _REJECTED
        self._send("COMMAND_ACK", command=fields["command"], result=result)
