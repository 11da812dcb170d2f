"""One rehearsed flight: the simulator steps in real time, beside the flight program's process."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from aerograsp.envs.config import EnvConfig, Rules
from aerograsp.envs.mdp.actions import FULL_JOINT_SPEED_RAD_S, FULL_RATE_RAD_S
from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.sensors.depth_images import DEPTH_SCALE_M, DepthStream
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.evaluation.runtime_agent import clicked_pixel
from aerograsp.policies.runtime import Limits

from . import robot_side
from .position_hold import PositionHold
from .px4_stand_in import LOOPBACK, Px4StandIn

_ONLY_WORLD = np.array([0])
_START_S, _WAIT_S, _AFTER_S, _AFTER_FAULT_S, _CLICK_PERIOD_S = 60.0, 10.0, 1.0, 0.3, 2.0
_FAULT_WITHIN_S, _KNOCKED_DEG, _JUMP_M = (0.2, 2.0), 42, np.array([0, 4.0, 0])


@dataclass(frozen=True)
class Plan:
    export: Path
    env_config: EnvConfig
    seed: int
    episode: int
    fault: str
    """The fault to cause at a random moment of the attempt, or "" for none."""
    recording: Path


def rehearse_flight(plan: Plan) -> dict[str, Any]:
    """Return the flight's row of results."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    (pipe, far_end), cameras = Pipe(), plan.env_config.cameras or []
    arguments = [
        f"--connect=udpin:{LOOPBACK}:{port}",
        f"--record={plan.recording}",
        *(f"--camera={name}={name}" for name in cameras),
    ]
    command = [
        sys.executable,
        "-B",
        "-P",
        robot_side.__file__,
        str(far_end.fileno()),
        str(plan.export),
        *arguments,
    ]
    with (
        pipe,
        tempfile.TemporaryFile("w+") as output,
        closing(Px4StandIn(port)) as px4,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            text=True,
            pass_fds=[far_end.fileno()],
        ) as program,
    ):
        far_end.close()
        try:
            row = _Flight(plan, px4, pipe, program).run()
            program.terminate()
            program.wait(_WAIT_S)
        finally:
            program.kill()
        output.seek(0)
        lines = output.read().splitlines()
    if not (outcomes := [line for line in lines if line.startswith('{"end"')]):
        raise RunFailed(f"the flight program failed: {lines[-1] if lines else 'it printed nothing'}")
    outcome = json.loads(outcomes[-1])
    return row | {"supervisor": outcome["end"], "message": outcome["message"]}


class _Flight:
    def __init__(self, plan: Plan, px4: Px4StandIn, pipe: Any, program: subprocess.Popen[str]) -> None:
        self._plan, self._px4, self._pipe, self._program = plan, px4, pipe, program
        # The messages' own delay replaces the condition's, and the supervisor has the time limit.
        conditions = [
            (replace(each, delay_steps=(0, 0)), weight) for each, weight in plan.env_config.conditions
        ]
        config = replace(plan.env_config, conditions=conditions, rules=Rules(time_limit_steps=2**31))
        self._simulation = simulation = Simulation(config, 1, keys=())
        simulation.rng.seed[:] = plan.seed
        simulation.reset(_ONLY_WORLD, np.array([plan.episode]))
        self._streams = {
            name: DepthStream(simulation.cameras[name], 0, simulation.parameters, simulation.rng)
            for name in config.cameras or ()
        }
        self._hover_throttle = simulation.controller.throttle[0]
        self._hold: PositionHold | None = None
        self._joint_targets = self._servo_targets = simulation.world.robot.nominal_arm
        self._close, self._end = False, ""
        self._images: dict[str, Array] = {}
        self._fault_after_s = np.random.default_rng([plan.seed, plan.episode]).uniform(*_FAULT_WITHIN_S)
        self._fault = ""
        self._began_s = self._fault_s = self._ended_s = np.inf
        self._clicked_s, self._late_steps = -np.inf, 0

    def run(self) -> dict[str, Any]:
        self._advance()  # The first step and image load the kernels, which must not hold up the clock.
        self._capture()
        self._pipe.poll(_START_S)
        next_s = started_s = time.monotonic()
        while (now_s := time.monotonic()) < self._last_moment_s(started_s):
            self._late_steps += now_s > next_s + CONTROL_PERIOD_S and self._px4.mode == "offboard"
            next_s = max(next_s, now_s - CONTROL_PERIOD_S) + CONTROL_PERIOD_S
            with suppress(EOFError, ConnectionError):  # The program exits before the last steps.
                while self._pipe.poll():
                    self._joint_targets, self._close = self._pipe.recv() or (self._joint_targets, self._close)
            self._advance()
            self._follow_the_attempt()
            self._report()
            time.sleep(max(next_s - time.monotonic(), 0))
        return self._row()

    def _last_moment_s(self, started_s: float) -> float:
        if self._began_s == np.inf:
            return started_s + _WAIT_S * (self._program.poll() is None)
        return min(
            self._ended_s + (_AFTER_FAULT_S if self._fault else _AFTER_S),
            self._began_s + 2 * Limits.attempt_s,
        )

    def _follow_the_attempt(self) -> None:
        """Note when the attempt begins and ends, and cause the fault when it is due."""
        now_s, is_offboard = time.monotonic(), self._px4.mode == "offboard"
        if is_offboard:
            self._began_s = min(self._began_s, now_s)
        elif self._began_s < now_s:
            self._ended_s = min(self._ended_s, now_s)
        if not (
            is_offboard
            and self._plan.fault
            and not self._fault
            and now_s >= self._began_s + self._fault_after_s
        ):
            return
        self._fault, self._fault_s = self._plan.fault, now_s
        if self._fault == "interrupted":
            self._program.send_signal(signal.SIGINT)
        elif self._fault == "pilot":
            self._px4.mode = "position"

    def _advance(self) -> None:
        simulation = self._simulation
        if self._px4.mode == "offboard":
            (throttle, rates), self._hold = self._px4.setpoint, None
        else:
            if not self._hold:
                load = (
                    simulation.grasp.acquired[0] * simulation.objects.mass[0] / simulation.world.robot.mass_kg
                )
                self._hold = PositionHold(simulation.now.state, self._hover_throttle * (1 + load))
            throttle, rates = self._hold.command(simulation.now.state)
        reach = FULL_JOINT_SPEED_RAD_S * CONTROL_PERIOD_S
        joints = ((self._joint_targets - self._servo_targets) / reach).clip(-1, 1)
        self._servo_targets = self._servo_targets + reach * joints
        action = [2 * throttle - 1, *rates / FULL_RATE_RAD_S, *joints, -1 if self._close else 1]
        if (termination := simulation.step(np.array([action]))[1][0]) != RUNNING:
            self._end = self._end or simulation.terminations.names[termination]

    def _report(self) -> None:
        """Send the estimate through MAVLink, and the arm's state and the images through the pipe."""
        state, estimator = self._simulation.now.state, self._simulation.estimator
        velocity, body_rate, gravity = np.split(estimator.motion(_ONLY_WORLD, state)[0], 3)
        tilt_error = Rotation.align_vectors([-state.base_frame[0, 2]], [gravity])[0]
        frame = state.base_frame[0] @ tilt_error.as_matrix()
        if self._fault == "tilt":
            frame = Rotation.from_euler("x", _KNOCKED_DEG, degrees=True).as_matrix()
        position = np.append(state.base[0, :2], estimator.altitude(_ONLY_WORLD, state))
        self._px4.update()
        if self._fault != "stale_state":
            self._px4.send_odometry(
                position + _JUMP_M * (self._fault == "distance"), frame, velocity, body_rate
            )
        with suppress(ConnectionError):
            self._pipe.send(
                ((state.arm[0], state.fingers[0], time.monotonic()), self._capture(), self._fault)
            )

    def _capture(self) -> dict[str, tuple[Array, float]]:
        images, now_s = {}, time.time()
        for number, (name, stream) in enumerate(self._streams.items()):
            if not (image := stream.step()):
                continue
            per_unit = round(DEPTH_SCALE_M / robot_side.DEPTH_SCALES_M[name])
            is_kept = (image.depth < 2**16 // per_unit) & ~(image.mask & (self._fault == "lost_target"))
            if not (self._fault == "repeated_frame" and number == 0):
                self._images[name] = image.depth * is_kept * np.uint16(per_unit)
            images[name] = self._images[name], now_s - image.age_s
            if number == 0 and image.mask.any():
                self._click(name, image.mask)
        return images

    def _click(self, camera: str, mask: Array) -> None:
        """Click on the target once the program has the state, and again if it then does not get ready."""
        now_s, px4 = time.monotonic(), self._px4
        is_waiting = px4.has_listener and self._began_s == np.inf and not px4.is_streaming()
        if is_waiting and now_s > self._clicked_s + _CLICK_PERIOD_S and self._program.stdin:
            self._clicked_s = now_s
            with suppress(ConnectionError):
                print(camera, *clicked_pixel(mask), file=self._program.stdin, flush=True)

    def _row(self) -> dict[str, Any]:
        plan, px4 = self._plan, self._px4
        hold_s = min(px4.hold_request_times, default=np.nan)
        return {
            "seed": plan.seed,
            "episode": plan.episode,
            "fault": plan.fault,
            "end": self._end or "none",
            "fault_s": self._fault_s - self._began_s if self._fault else np.nan,
            "hold_s": hold_s - self._began_s,
            "last_rates_s": max(px4.setpoint_times, default=np.nan) - self._began_s,
            "rates_after_hold": sum(time_s > hold_s for time_s in px4.setpoint_times),
            "late_steps": self._late_steps,
        }
