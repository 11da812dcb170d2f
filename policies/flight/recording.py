"""A flight's recording is an MCAP file of every call of the runtime, so another policy can replay it."""

import json
import struct
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mcap.exceptions import McapError
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer

from aerograsp.policies.runtime import Command, Frame, Runtime, State

_RECORDING_FORMAT = {"format": "aerograsp.flight", "version": "1"}
_DEPTH_TOPIC = "/depth/"


class Recorder:
    """A thread of its own encodes and writes the messages, so that no step waits for the disk."""

    def __init__(self, path: Path, weights: str) -> None:
        self._file = path.open("xb")
        self._writer, self._thread = (
            Writer(self._file, compression=CompressionType.LZ4),
            ThreadPoolExecutor(1),
        )
        self._writer.start(library="aerograsp")
        self._writer.add_metadata("aerograsp", _RECORDING_FORMAT | {"weights": weights})
        self._channels: dict[str, int] = {}
        self._failure: BaseException | None = None

    def add(self, topic: str, content: dict[str, Any] | Frame) -> None:
        self._thread.submit(self._write, topic, content, time.time_ns())

    def close(self) -> None:
        """Finish the file. Raise OSError if a message could not be written."""
        self._thread.shutdown()
        with self._file:
            if self._failure:
                raise self._failure
            self._writer.finish()

    def _write(self, topic: str, content: dict[str, Any] | Frame, time_ns: int) -> None:
        is_image = isinstance(content, Frame)
        fields = _as_raw_image(content, time_ns) if isinstance(content, Frame) else content
        data = json.dumps(fields, default=lambda array: array.tolist()).encode()
        try:
            if topic not in self._channels:
                name = "foxglove.RawImage" if is_image else f"aerograsp{topic.replace('/', '.')}"
                schema = self._writer.register_schema(name, "jsonschema", _schema(fields, is_image))
                self._channels[topic] = self._writer.register_channel(topic, "json", schema)
            self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        except OSError as error:
            self._failure = error


def _schema(fields: dict[str, Any], is_image: bool) -> bytes:
    properties = {"data": {"type": "string", "contentEncoding": "base64"}} if is_image else {}
    return json.dumps({"type": "object", "properties": {name: {} for name in fields} | properties}).encode()


def _as_raw_image(frame: Frame, time_ns: int) -> dict[str, Any]:
    height, width = frame.depth.shape
    return {
        "timestamp": dict(zip(("sec", "nsec"), divmod(time_ns, 10**9), strict=True)),
        "frame_id": "",
        "width": width,
        "height": height,
        "encoding": "16UC1",
        "step": 2 * width,
        "data": b64encode(frame.depth.astype("<u2").tobytes()).decode(),
        **{name: getattr(frame, name) for name in ("intrinsics", "age_s", "depth_scale_m")},
    }


class RecordedRuntime(Runtime):
    recorder: Recorder | None = None

    def reset(self) -> None:
        self._record("/reset", {})
        super().reset()

    def select(self, camera: str, column: int, row: int) -> None:
        self._record("/select", {"camera": camera, "column": column, "row": row})
        super().select(camera, column, row)

    def watch(self, state: State, frames: Mapping[str, Frame | None]) -> None:
        self._record("/watch", {"state": asdict(state)}, frames)
        super().watch(state, frames)

    def step(
        self, state: State, frames: Mapping[str, Frame | None], elapsed_s: float | None = None
    ) -> Command:
        self._record("/step", {"state": asdict(state), "elapsed_s": elapsed_s}, frames)
        command = super().step(state, frames, elapsed_s)
        self._record("/command", asdict(command))
        return command

    def _record(
        self, topic: str, content: dict[str, Any], frames: Mapping[str, Frame | None] | None = None
    ) -> None:
        if self.recorder:
            for name, frame in (frames or {}).items():
                if frame is not None:
                    self.recorder.add(_DEPTH_TOPIC + name, frame)
            self.recorder.add(topic, content)


def replay(path: Path, runtime: Runtime) -> Iterator[tuple[float, Command, Command | None]]:
    """Yield each command's time, the recorded command, and this runtime's, or None if it gave none."""
    frames: dict[str, Frame] = {}
    answer = None
    for topic, time_s, content in _messages(path):
        if topic.startswith(_DEPTH_TOPIC):
            depth = np.frombuffer(b64decode(content["data"]), "<u2").reshape(content["height"], -1)
            lens = content["intrinsics"], content["age_s"], content["depth_scale_m"]
            frames[topic.removeprefix(_DEPTH_TOPIC)] = Frame(depth, None, *lens)
        elif topic == "/command":
            yield time_s, Command(**content), answer
        elif topic in ("/reset", "/select", "/watch", "/step"):
            if "state" in content:
                content, frames = content | {"state": State(**content["state"]), "frames": frames}, {}
            try:
                answer = getattr(runtime, topic.removeprefix("/"))(**content)
            except ValueError:
                answer = None


def _messages(path: Path) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """Read the file from its start, so that one which a power cut has ended early gives all that it has."""
    topics, is_ours = {}, False
    with path.open("rb") as file, suppress(McapError, struct.error):
        for record in StreamReader(file).records:
            if isinstance(record, Metadata):
                is_ours |= _RECORDING_FORMAT.items() <= record.metadata.items()
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message) and is_ours:
                yield topics[record.channel_id], record.log_time / 1e9, json.loads(record.data)
    if not is_ours:
        raise ValueError(f"{path} is not a recording of format version {_RECORDING_FORMAT['version']}")
