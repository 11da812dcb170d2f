"""The supervisor flies one attempt, and gives the aircraft back to the autopilot at its end or at a fault.

It cannot arm or take off, since its interface to the autopilot has no such call.
"""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .messages import Command, Frame, State, TargetLost
from .stepping import Runtime

_STEADY_M_S, _STEADY_RAD_S, _STEADY_TILT_DEG = 0.2, 0.5, 10.0
_STREAM_FIRST_S = 1.1  # PX4 enters offboard mode only after a second of set-points.
_LIFT_M, _LIFTED_STEPS, _LIFTED_M_S, _LIFTED_TILT_DEG, _LEAST_GAP_M = 0.155, 15, 0.15, 8.0, 0.004
_CONFIRM_S, _RETRY_S, _POLL_S = 1.5, 0.1, 0.005
# A request can be lost, and PX4 refuses hold without a global position. More retries could undo a takeover
# by the pilot that has not yet been reported.
_RETRIED_MODES = ("hold", "position")


@dataclass(frozen=True)
class Limits:
    state_age_s: float = 0.1
    """The age at which the autopilot's or the arm's state is stale."""
    frame_age_s: float = 0.3
    """How long a camera may repeat one image. A camera that gives none has the runtime's limit."""
    step_s: float = 0.1
    """The longest time between two commands."""
    tilt_deg: float = 35.0
    distance_m: float = 3.0
    """How far the aircraft may go from where the attempt began."""
    attempt_s: float = 12.0


@dataclass(frozen=True)
class Telemetry:
    """The autopilot's latest estimate. `position` is in any fixed frame with z up."""

    received_s: float
    """The time of the estimate, by `time.monotonic`."""
    position: NDArray
    velocity: NDArray
    body_rate: NDArray
    gravity: NDArray


class Autopilot(Protocol):
    def telemetry(self) -> Telemetry | None: ...

    def mode(self) -> str:
        """Return `offboard`, `hold` or `position` if the aircraft is armed and in it, or else `other`."""

    def send_rates(self, throttle: float, body_rate: NDArray) -> None: ...

    def request_mode(self, mode: str) -> None:
        """Ask for `offboard`, `hold` or `position`, without waiting."""


class Arm(Protocol):
    """The driver of the arm and the gripper. Neither call may block."""

    def read(self) -> tuple[ArrayLike, ArrayLike, float]:
        """Return the joints' angles, how far each finger has closed, and their `time.monotonic`."""

    def write(self, joint_targets: NDArray, close: bool) -> None: ...


class Outcome(NamedTuple):
    end: str
    """`lifted`, or the name of the fault."""
    message: str
    handed_back: bool = True
    """False if the autopilot was last heard to be still in offboard mode."""


class _Ended(Exception):
    """The attempt is over. The arguments are those of its Outcome."""


class Supervisor:
    """`select` and `interrupt` may be called from any thread. With `dry_run`, nothing is sent."""

    def __init__(
        self,
        runtime: Runtime,
        autopilot: Autopilot,
        arm: Arm,
        frames: Callable[[], Mapping[str, Frame | None]],
        limits: Limits | None = None,
        dry_run: bool = False,
        report: Callable[[str], None] = print,
    ) -> None:
        """`frames` returns each camera's new frame, or None for a camera that has none."""
        self._runtime, self._autopilot, self._arm, self._frames = runtime, autopilot, arm, frames
        self._limits, self._dry_run, self._report = limits or Limits(), dry_run, report
        self._clicks: list[tuple[str, int, int]] = []
        self._images: dict[str, tuple[NDArray, float]] = {}
        # The lock keeps a command from following the request for hold, which the watchdog may make.
        self._lock, self._outcome = threading.Lock(), Outcome("", "")
        self._has_control = self._interrupted = False
        self._own_modes = {"offboard"}
        """Any other mode during the attempt is the pilot's choice."""
        self._last_command_s, self._next_step_s = np.inf, 0.0

    def select(self, camera: str, column: int, row: int) -> None:
        self._clicks.append((camera, column, row))

    def interrupt(self) -> None:
        """End the attempt. This only sets a flag, so a signal handler may call it."""
        self._interrupted = True

    def run(self) -> Outcome:
        """Wait for a steady hover and a target, fly one attempt and hand the aircraft back."""
        watchdog = threading.Thread(target=self._run_watchdog)
        watchdog.start()
        try:
            self._wait()
            self._fly()
        except _Ended as ended:
            self._end(*ended.args)
        except TargetLost as error:
            self._end("lost_target", str(error))
        except KeyboardInterrupt:
            self.interrupt()
        except BaseException as error:
            self._end("error", f"{type(error).__name__}: {error}")
        watchdog.join()
        return self._outcome

    def _wait(self) -> None:
        ready_since_s, selected, said = time.monotonic(), False, ""
        hover = (self._runtime.manifest["action"]["hover"][0] + 1) / 2
        while time.monotonic() - ready_since_s < _STREAM_FIRST_S:
            self._sleep_until_next_step()
            try:
                state, _, frames = self._measure()
                while self._clicks:
                    self._runtime.select(*self._clicks.pop(0))
                    selected = True
                if selected:
                    self._runtime.watch(state, frames)
                reason = self._reason_to_wait(state)
            except (_Ended, ValueError) as error:
                self._runtime.reset()
                reason = str(error.args[-1])
                if selected:
                    reason += "; select the target again"
                selected = False
            if self._autopilot.mode() == "offboard" and not self._dry_run:
                self._has_control = True
                raise _Ended("early_offboard", "offboard mode began before the attempt")
            if reason:
                ready_since_s = time.monotonic()
                if reason != said:
                    self._report(f"Waiting: {reason}")
                    said = reason
            elif not self._dry_run:
                self._autopilot.send_rates(hover, np.zeros(3))  # PX4 ignores it outside offboard mode.

    def _reason_to_wait(self, state: State) -> str:
        """Return why the attempt cannot begin, or "" if it can."""
        if not self._dry_run and self._autopilot.mode() not in ("hold", "position"):
            return "the aircraft must be armed, and in hold or position mode"
        speed, rate = np.linalg.norm(state.velocity), np.linalg.norm(state.body_rate)
        if speed > _STEADY_M_S or rate > _STEADY_RAD_S or _tilt_deg(state) > _STEADY_TILT_DEG:
            return "the hover is not steady"
        if (target := self._runtime.target) is None:
            return "no target is selected"
        reach_m = self._runtime.manifest["envelope"]["start_distance_m"]
        if np.linalg.norm(target - self._runtime.manifest["interface"]["tool_point_m"]) > reach_m:
            return f"the target is over {reach_m:g} m from the gripper"
        return ""

    def _fly(self) -> None:
        limits, start, stepped_s, lifted_steps, open_altitude = self._limits, None, None, 0, 0.0
        self._own_modes = {"offboard", self._autopilot.mode()}
        self._report("Flying the attempt")
        began_s = self._last_command_s = time.monotonic()
        while lifted_steps < _LIFTED_STEPS:
            self._sleep_until_next_step()
            now_s, (state, position, frames) = time.monotonic(), self._measure()
            start = position if start is None else start
            is_offboard = self._dry_run or self._check_mode(now_s - began_s)
            _require(
                now_s - began_s < limits.attempt_s, "timeout", f"the attempt took {limits.attempt_s:g} s"
            )
            _require(
                _tilt_deg(state) <= limits.tilt_deg, "tilt", f"the tilt passed {limits.tilt_deg:g} degrees"
            )
            is_near = bool(np.linalg.norm(position - start) <= limits.distance_m)
            _require(is_near, "distance", f"the aircraft went over {limits.distance_m:g} m from its start")
            command = self._runtime.step(state, frames, None if stepped_s is None else now_s - stepped_s)
            self._send(command, is_offboard)
            stepped_s = now_s
            if not command.close:
                open_altitude = state.altitude
            if command.close and self._is_lifted(state, open_altitude):
                lifted_steps += 1
            else:
                lifted_steps = 0
        raise _Ended("lifted", "the lift is done")

    def _check_mode(self, flown_s: float) -> bool:
        """Return whether offboard mode has begun."""
        mode = self._autopilot.mode()
        _require(mode in self._own_modes, "pilot", "the pilot chose another mode")
        if mode == "offboard":
            self._own_modes = {mode}
        _require(mode == "offboard" or flown_s < _CONFIRM_S, "no_offboard", "PX4 did not enter offboard mode")
        return mode == "offboard"

    def _is_lifted(self, state: State, open_altitude: float) -> bool:
        opening_m = self._runtime.manifest["interface"]["finger_opening_m"][0]
        holds = _LEAST_GAP_M < np.sum(state.fingers) < opening_m - _LEAST_GAP_M
        is_calm = np.linalg.norm(state.velocity) <= _LIFTED_M_S and _tilt_deg(state) <= _LIFTED_TILT_DEG
        return bool(is_calm and holds and state.altitude - open_altitude >= _LIFT_M)

    def _sleep_until_next_step(self) -> None:
        now_s = time.monotonic()
        self._next_step_s = max(self._next_step_s + self._runtime.period_s, now_s)
        time.sleep(self._next_step_s - now_s)
        if self._outcome.end:  # The watchdog has ended the attempt.
            raise _Ended(*self._outcome[:2])

    def _measure(self) -> tuple[State, NDArray, Mapping[str, Frame | None]]:
        frames, limits = self._frames(), self._limits
        telemetry, (joints, fingers, read_s) = self._autopilot.telemetry(), self._arm.read()
        now_s = time.monotonic()
        if telemetry is None or now_s - telemetry.received_s > limits.state_age_s:
            raise _Ended("stale_state", f"the autopilot has sent no state for {limits.state_age_s:g} s")
        is_fresh = now_s - read_s <= limits.state_age_s
        _require(is_fresh, "stale_state", f"the arm has given no reading for {limits.state_age_s:g} s")
        for name, frame in frames.items():
            if frame is not None:
                image, first_s = self._images.get(name, (None, now_s))
                if image is None or not np.array_equal(image, frame.depth):
                    self._images[name], first_s = (frame.depth.copy(), now_s), now_s
                is_new = now_s - first_s <= limits.frame_age_s
                _require(is_new, "repeated_frame", f"the {name} camera repeats one image")
        motion = telemetry.velocity, telemetry.body_rate, telemetry.gravity
        return State(*motion, telemetry.position[2], joints, fingers), telemetry.position, frames

    def _send(self, command: Command, is_offboard: bool) -> None:
        with self._lock:
            if self._outcome.end:
                raise _Ended(*self._outcome[:2])
            self._last_command_s = time.monotonic()
            if self._dry_run:
                return
            self._autopilot.send_rates(command.throttle, command.body_rate)
            if not self._has_control:
                self._has_control = True
                self._autopilot.request_mode("offboard")
        if is_offboard:
            self._arm.write(command.joint_targets, command.close)

    def _run_watchdog(self) -> None:
        """End the attempt at an interruption or a late step, even one that never returns. Then hand back."""
        while not self._outcome.end:
            time.sleep(_POLL_S)
            if self._interrupted:
                self._end("interrupted", "the program was interrupted")
            elif time.monotonic() - self._last_command_s > self._limits.step_s:
                self._end("late_step", f"a step took over {self._limits.step_s:g} s")
        if self._has_control and not self._confirm_hand_back():
            self._outcome = self._outcome._replace(handed_back=False)

    def _end(self, end: str, message: str) -> None:
        with self._lock:
            if not self._outcome.end:
                self._has_control &= self._autopilot.mode() in self._own_modes
                self._outcome = Outcome(end, message)
                if self._has_control:
                    self._autopilot.request_mode("hold")

    def _confirm_hand_back(self) -> bool:
        """Return whether the aircraft leaves offboard mode in time."""
        retries, deadline_s = list(_RETRIED_MODES), time.monotonic() + _CONFIRM_S
        while time.monotonic() < deadline_s:
            time.sleep(_RETRY_S)
            if self._autopilot.mode() != "offboard":
                return True
            if retries:
                self._autopilot.request_mode(retries.pop(0))
        return False


def _require(condition: bool, end: str, message: str) -> None:
    if not condition:
        raise _Ended(end, message)


def _tilt_deg(state: State) -> float:
    gravity = np.asarray(state.gravity)
    return float(np.degrees(np.arccos(np.clip(-gravity[2] / np.linalg.norm(gravity), -1, 1))))
