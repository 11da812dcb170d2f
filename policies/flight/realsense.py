"""RealSense depth cameras. Each frame has its own device's depth scale and intrinsics."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyrealsense2 as rs

from aerograsp.policies.runtime import Frame

_COMPUTER_CLOCKS = (rs.timestamp_domain.global_time, rs.timestamp_domain.system_time)
_OLDEST_S = 0.3  # An older frame counts as lost.


def connected_devices() -> list[Any]:
    return list(
        rs.context({"dds": False}).query_devices()
    )  # With DDS, librealsense would search the network.


class RealSense:
    def __init__(self, connected: Sequence[Any], serial: str, pixels: list[int], fps: int) -> None:
        devices = {device.get_info(rs.camera_info.serial_number): device for device in connected}
        if serial not in devices:
            raise ValueError(
                f"no RealSense has the serial number {serial}; connected: {', '.join(devices) or 'none'}"
            )
        modes = {
            (video.width(), video.height(), video.fps()): (sensor, video)
            for sensor in devices[serial].query_sensors()
            for profile in sensor.get_stream_profiles()
            if (profile.stream_type(), profile.format()) == (rs.stream.depth, rs.format.z16)
            for video in [profile.as_video_stream_profile()]
        }
        if (wanted := (pixels[0], pixels[1], fps)) not in modes:
            raise ValueError(f"the RealSense {serial} has no depth mode {wanted}; it has {sorted(modes)}")
        self._sensor, profile = modes[wanted]
        lens = profile.get_intrinsics()
        self._intrinsics, self._queue = (lens.fx, lens.fy, lens.ppx, lens.ppy), rs.frame_queue(1)
        self._sensor.open(profile)
        self._sensor.start(self._queue)
        self.latest: Frame | None = None

    def poll(self) -> Frame | None:
        """Return the newest frame if it has not been returned before, and is not too old to use."""
        if not (frame := self._queue.poll_for_frame()):
            return None
        has_clock = frame.get_frame_timestamp_domain() in _COMPUTER_CLOCKS
        age_s = max(time.time() - frame.get_timestamp() / 1000, 0.0) if has_clock else 0.0
        if age_s > _OLDEST_S:
            return None
        self.latest = Frame(
            np.array(frame.get_data()), None, self._intrinsics, age_s, frame.as_depth_frame().get_units()
        )
        return self.latest

    def close(self) -> None:
        self._sensor.stop()
        self._sensor.close()
