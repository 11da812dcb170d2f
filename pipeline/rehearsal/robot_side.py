"""The flight program's process. Its cameras are librealsense's software devices, and its arm is a pipe.

The arguments are the pipe's descriptor, the export's folder, and then the flight program's own.
"""

import importlib
import json
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pyrealsense2 as rs
from numpy.typing import NDArray

DEPTH_SCALES_M = {"body": 0.001, "wrist": 0.0001, "extra": 0.001}  # These are a D435's and a D405's.
_HANG_S = 1.0


class _SoftwareCamera:
    def __init__(self, name: str, camera: dict[str, Any]) -> None:
        self.device, self._scale_m, self._count = rs.software_device(), DEPTH_SCALES_M[name], 0
        self.device.register_info(rs.camera_info.serial_number, name)
        self._sensor, lens, stream = self.device.add_sensor("Depth"), rs.intrinsics(), rs.video_stream()
        stream.width, stream.height = lens.width, lens.height = camera["pixels"]
        lens.fx, lens.fy, lens.ppx, lens.ppy = camera["intrinsics"]
        stream.type, stream.fmt, stream.bpp, stream.fps, stream.intrinsics = (
            rs.stream.depth,
            rs.format.z16,
            2,
            30,
            lens,
        )
        self._profile = self._sensor.add_video_stream(stream).as_video_stream_profile()
        self._sensor.add_read_only_option(rs.option.depth_units, self._scale_m)

    def deliver(self, depth: NDArray, captured_s: float) -> None:
        frame, self._count = rs.software_video_frame(), self._count + 1
        frame.pixels, frame.stride, frame.bpp, frame.depth_units = depth, depth.strides[0], 2, self._scale_m
        frame.timestamp, frame.domain = 1000 * captured_s, rs.timestamp_domain.system_time
        frame.frame_number, frame.profile = self._count, self._profile
        self._sensor.on_video_frame(frame)


class _PipedArm:
    def __init__(self, pipe: Connection, cameras: dict[str, _SoftwareCamera]) -> None:
        self._pipe, self._cameras, self._fault = pipe, cameras, ""
        self._reading: tuple[Any, Any, float] = (np.zeros(0), np.zeros(0), -np.inf)
        threading.Thread(target=self._receive, daemon=True).start()

    def read(self) -> tuple[Any, Any, float]:
        if self._fault == "error":
            raise OSError("the arm's driver was made to fail")
        if self._fault == "late_step":
            time.sleep(_HANG_S)
        return self._reading

    def write(self, joint_targets: NDArray, close: bool) -> None:
        self._pipe.send((joint_targets, close))

    def _receive(self) -> None:
        self._pipe.send(None)
        with suppress(EOFError, OSError):
            while True:
                self._reading, images, self._fault = self._pipe.recv()
                for name, image in images.items():
                    self._cameras[name].deliver(*image)


def _main(descriptor: str, folder: str, *arguments: str) -> int:
    sys.path.insert(0, folder)
    program, manifest = (
        importlib.import_module("aerograsp_flight"),
        json.loads(Path(folder, "policy.json").read_bytes()),
    )
    cameras = {name: _SoftwareCamera(name, camera) for name, camera in manifest["cameras"].items()}
    devices = [camera.device for camera in cameras.values()]
    return program.main(arguments, devices, _PipedArm(Connection(int(descriptor)), cameras))


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
