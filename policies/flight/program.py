"""The flight program's command line."""

import argparse
import csv
import gc
import json
import runpy
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from aerograsp.policies.runtime import Arm, Command, Limits, Runtime, Supervisor

from .px4_link import Px4Link
from .realsense import RealSense, connected_devices
from .recording import RecordedRuntime, Recorder, replay

_NOT_LIFTED, _BAD_INPUT = 1, 2
_WHITE_AT_M = 3.0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Fly one attempt, or replay a recording through this folder's policy.",
        epilog="Type `look` to save the cameras' views, and `CAMERA COLUMN ROW` to select a target.",
    )
    parser.add_argument(
        "--policy", type=Path, default=Path(__file__).parent, help="an export; by default this one"
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--connect", metavar="ADDRESS", help="PX4's address, such as /dev/ttyUSB0 or udpin:IP:PORT"
    )
    source.add_argument(
        "--replay", type=Path, metavar="FILE.mcap", help="print a CSV of both policies' commands"
    )
    parser.add_argument("--baud", type=int, default=921600, help="the speed of a serial port")
    parser.add_argument(
        "--camera", action="append", default=[], metavar="NAME=SERIAL", help="once for each camera"
    )
    parser.add_argument("--fps", type=int, default=30, help="the cameras' frame rate")
    parser.add_argument("--arm", type=Path, metavar="FILE.py", help="your driver, with a function make_arm()")
    parser.add_argument(
        "--record", type=Path, default=Path(time.strftime("flight-%Y%m%d-%H%M%S.mcap")), metavar="FILE.mcap"
    )
    parser.add_argument("--dry-run", action="store_true", help="send nothing to PX4 or to the arm")
    for limit in fields(Limits):
        flag = f"--max-{limit.name.replace('_', '-')}"
        parser.add_argument(
            flag, dest=limit.name, type=_positive, default=limit.default, help=f"by default {limit.default}"
        )
    return parser


def _positive(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return value


def main(arguments: Sequence[str] | None = None, devices: Sequence[Any] = (), arm: Arm | None = None) -> int:
    """Return 0 after a lift or a replay. A rehearsal gives its own RealSense devices and arm."""
    options = _parser().parse_args(arguments)
    try:
        if options.replay:
            _print_replay(options.replay, Runtime(options.policy))
            return 0
        return _fly_once(options, devices, arm)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        print(f"aerograsp_flight: {error}", file=sys.stderr)
        return _BAD_INPUT


def _fly_once(options: argparse.Namespace, devices: Sequence[Any], arm: Arm | None) -> int:
    runtime = RecordedRuntime(options.policy)
    serials = _camera_serials(options.camera, runtime.manifest)
    require_flyable(runtime.manifest)
    arm = arm or _load_arm(options.arm)
    with ExitStack() as stack:
        devices, cameras = devices or connected_devices(), {}
        for name, serial in serials.items():
            cameras[name] = RealSense(
                devices, serial, runtime.manifest["cameras"][name]["pixels"], options.fps
            )
            stack.callback(cameras[name].close)
        link = Px4Link(options.connect, options.baud, silent=options.dry_run)
        runtime.recorder = recorder = Recorder(options.record, runtime.manifest["weights"])
        stack.callback(recorder.close)
        limits = Limits(**{limit.name: getattr(options, limit.name) for limit in fields(Limits)})
        supervisor = Supervisor(
            runtime,
            link,
            arm,
            lambda: {name: camera.poll() for name, camera in cameras.items()},
            limits,
            options.dry_run,
            lambda text: print(text, flush=True),
        )
        threading.Thread(target=_read_clicks, args=(supervisor, cameras, options.record), daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
            signal.signal(number, lambda *_: supervisor.interrupt())
        gc.freeze()  # Otherwise a collection that visits all the imported modules holds up a step.
        stack.callback(gc.unfreeze)
        outcome = supervisor.run()
        recorder.add("/outcome", outcome._asdict())
        print(json.dumps(outcome._asdict()), flush=True)
        if not outcome.handed_back:
            print("TAKE OVER: PX4 has not confirmed that it left offboard mode", file=sys.stderr, flush=True)
    return 0 if outcome.end == "lifted" and outcome.handed_back else _NOT_LIFTED


def _camera_serials(pairs: list[str], manifest: dict[str, Any]) -> dict[str, str]:
    serials, envelope = (
        {pair.partition("=")[0]: pair.partition("=")[2] for pair in pairs},
        manifest["envelope"],
    )
    needed = set(envelope["cameras"]) - set(envelope["optional_cameras"])
    if not (serials and needed <= set(serials) <= set(envelope["cameras"]) and all(serials.values())):
        raise ValueError(
            f"give --camera NAME=SERIAL for the policy's cameras: {', '.join(envelope['cameras'])}"
        )
    return serials


def require_flyable(manifest: dict[str, Any]) -> None:
    own_inputs = {spec["name"] for spec in manifest["inputs"]} - {
        "proprioception",
        "quality",
        "points",
        "valid",
        "memory",
    }
    if own_inputs:
        raise ValueError(
            f"the policy also reads {', '.join(sorted(own_inputs))}, which this program does not measure"
        )
    if manifest["envelope"]["altitude_m"]:
        raise ValueError(
            "the policy needs its altitude above the floor; train it with position_input=displacement"
        )
    if manifest["action"]["first_close_is_final"]:
        raise ValueError(
            "the policy was trained with the latch, which no real gripper has; train it with grasp=contact"
        )


def _load_arm(path: Path | None) -> Arm:
    if not (path and (make_arm := runpy.run_path(str(path)).get("make_arm"))):
        raise ValueError("give --arm FILE.py, a driver that defines make_arm()")
    return make_arm()


def _read_clicks(supervisor: Supervisor, cameras: dict[str, RealSense], recording: Path) -> None:
    # This opens the descriptor anew, since a thread that holds sys.stdin's lock aborts Python's exit.
    for line in open(sys.stdin.fileno(), errors="replace", closefd=False):  # noqa: SIM115
        match line.replace(",", " ").split():
            case ["look"]:
                for name, camera in cameras.items():
                    _save_view(camera, recording.with_name(f"{recording.stem}-{name}.pgm"))
            case [name, column, row] if name in cameras and column.isdecimal() and row.isdecimal():
                supervisor.select(name, int(column), int(row))
            case _:
                print(f"Type `look`, or `CAMERA COLUMN ROW` with one of: {', '.join(cameras)}", flush=True)


def _save_view(camera: RealSense, path: Path) -> None:
    if frame := camera.latest:
        grey = 255 * np.minimum(frame.depth * (frame.depth_scale_m or 1) / _WHITE_AT_M, 1)
        path.write_bytes(b"P5 %d %d 255\n" % frame.depth.shape[::-1] + grey.astype(np.uint8).tobytes())
        print(f"Saved {path}", flush=True)


def _print_replay(path: Path, runtime: Runtime) -> None:
    def values(command: Command | None) -> list[Any]:
        return (
            [command.throttle, *command.body_rate, *command.joint_targets, int(command.close)]
            if command
            else []
        )

    rows = [
        [time_s, *values(recorded), *values(replayed)] for time_s, recorded, replayed in replay(path, runtime)
    ]
    names = ["throttle", *runtime.manifest["action"]["order"][1:-1], "close"]
    header = ["time_s", *(f"{source}_{name}" for source in ("recorded", "replayed") for name in names)]
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    sys.exit(main())
