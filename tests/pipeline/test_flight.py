"""The supervisor and the flight program. The rehearsals use real MAVLink on loopback."""

import io
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.settings.schema import REHEARSED_FAULTS
from aerograsp.policies.runtime import Frame, Limits, Runtime, State, Supervisor, Telemetry

pytest.importorskip("pyrealsense2", exc_type=ImportError)
PATIENT = Limits(state_age_s=30, frame_age_s=30, step_s=0.4, attempt_s=30)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", "policy=generalist", f"out={folder}"]) == 0
    return folder


class Bench:
    """An autopilot, an arm and a camera that stand still before a box, and log what they are sent."""

    def __init__(self, runtime, on_rates=lambda bench: None):
        camera = runtime.manifest["cameras"]["body"]
        (fx, fy, cx, cy), (rows, columns) = camera["intrinsics"], np.indices((240, 424))
        x, y, z = np.tensordot(camera["rotation"], [(columns - cx) / fx, (rows - cy) / fy, rows * 0 + 1], 1)
        box = (np.abs(0.7 * y / x) < 0.03) & (np.abs(0.7 * z / x + 0.25) < 0.05)
        self.frame = Frame(
            np.where(box, 0.7 / x, np.where(z < -0.05, -0.3 / z, 0)), None, camera["intrinsics"]
        )
        self.click = ("body", columns[box].mean(), rows[box].mean())
        self.state = Telemetry(np.inf, np.zeros(3), np.zeros(3), np.zeros(3), np.array([0, 0, -1.0]))
        self.current, self.log, self.on_rates, self.read_s = "hold", [], on_rates, np.inf

    def telemetry(self):
        return self.state

    def mode(self):
        return self.current

    def send_rates(self, throttle, body_rate):
        self.log.append("rates")
        if self.current == "offboard" and self.log[-3:] == ["rates", "arm", "rates"]:
            self.on_rates(self)

    def request_mode(self, mode):
        self.current = mode
        self.log.append(mode)

    def read(self):
        return [0, 0.6, -0.6], [0, 0], self.read_s

    def write(self, joint_targets, close):
        self.log.append("arm")

    def frames(self):
        return {"body": self.frame}


def supervised(exported, on_rates=lambda bench: None, limits=PATIENT, **options):
    bench = Bench(runtime := Runtime(exported), on_rates)
    supervisor = Supervisor(
        runtime, bench, bench, lambda: bench.frames(), limits, report=lambda text: None, **options
    )
    supervisor.select(*bench.click)
    return supervisor, bench


def setting(**values):
    return lambda bench: vars(bench).update(values)


def with_state(**values):
    return lambda bench: setattr(bench, "state", replace(bench.state, **values))


def raising(error):
    def fail():
        raise error

    return setting(frames=fail)


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("lost_target", setting(frames=dict)),
        ("stale_state", with_state(received_s=-100)),
        ("stale_state", setting(read_s=-100)),
        ("late_step", setting(frames=lambda: time.sleep(0.6) or {})),
        ("tilt", with_state(gravity=np.array([0.6, 0, -0.8]))),
        ("distance", with_state(position=np.array([0, 3.1, 0]))),
        ("error", with_state(velocity=np.full(3, np.nan))),
        ("error", raising(SystemExit())),
        ("interrupted", raising(KeyboardInterrupt())),
    ],
)
def test_a_fault_asks_for_hold_and_no_command_follows(exported, end, cause):
    supervisor, bench = supervised(exported, cause)
    assert supervisor.run().end == end
    assert bench.log[-1] == "hold" and bench.log.count("offboard") == bench.log.count("hold") == 1
    assert "arm" not in bench.log[: bench.log.index("offboard")]


def test_the_pilots_own_mode_is_left_alone(exported):
    supervisor, bench = supervised(exported, setting(current="position"))
    assert supervisor.run().end == "pilot" and "hold" not in bench.log and bench.log.count("arm") <= 3


def test_a_mode_that_the_pilot_chooses_before_offboard_begins_is_left_alone_too(exported):
    supervisor, bench = supervised(exported)
    bench.request_mode = lambda mode: (bench.log.append(mode), setattr(bench, "current", "other"))
    assert supervisor.run().end == "pilot" and set(bench.log) == {"rates", "offboard"}


def test_the_steps_add_up_to_the_real_time_however_long_each_takes(exported):
    supervisor, _ = supervised(exported, limits=replace(PATIENT, attempt_s=0.5))
    step, calls = supervisor._runtime.step, []

    def slow_step(state, frames, elapsed_s):
        calls.append((time.monotonic(), elapsed_s or 0))
        time.sleep(0.03)
        return step(state, frames, elapsed_s)

    supervisor._runtime.step = slow_step
    supervisor.run()
    assert sum(elapsed_s for _, elapsed_s in calls) == pytest.approx(calls[-1][0] - calls[0][0], rel=0.2)


@pytest.mark.parametrize(("fingers", "lifted"), [(0, False), (0.03, True), (0.052, False)])
def test_a_lift_needs_something_between_the_fingers(exported, fingers, lifted):
    state = State([0, 0, 0], [0, 0, 0], [0, 0, -1], 0.17, [0, 0.6, -0.6], [fingers] * 2)
    assert supervised(exported)[0]._is_lifted(state, open_altitude=0) == lifted


def test_a_refused_hold_is_asked_for_again_and_then_position_mode_is(exported):
    def go_deaf(bench):
        bench.frames, bench.request_mode = dict, bench.log.append

    supervisor, bench = supervised(exported, go_deaf)
    assert not supervisor.run().handed_back
    assert bench.log[bench.log.index("hold") :] == ["hold", "hold", "position"]


@pytest.mark.parametrize(
    "cause", [setting(current="other"), with_state(velocity=np.array([0.5, 0, 0])), setting(frames=dict)]
)
def test_nothing_is_sent_until_the_aircraft_hovers_steadily_with_a_target(exported, cause):
    supervisor, bench = supervised(exported)
    cause(bench)
    threading.Timer(1.3, supervisor.interrupt).start()
    assert supervisor.run().end == "interrupted" and not bench.log


def test_a_dry_run_flies_the_policy_and_sends_nothing(exported):
    supervisor, bench = supervised(exported, limits=replace(PATIENT, attempt_s=0.2), dry_run=True)
    assert supervisor.run().end == "timeout" and not bench.log


@pytest.mark.parametrize(("frame", "velocity"), [(1, (2, 0, 0)), (12, (0, -2, 0))], ids=["NED", "FRD"])
def test_odometry_is_read_in_the_frame_that_it_names(frame, velocity):
    from aerograsp.policies.flight.px4_link import telemetry_from

    # Facing east with its nose 30 degrees up, it flies north: to its left.
    q = Rotation.from_euler("ZY", [90, 30], degrees=True).as_quat(scalar_first=True)
    motion = dict(
        zip(("vx", "vy", "vz", "rollspeed", "pitchspeed", "yawspeed"), (*velocity, 0, 0, 1), strict=True)
    )
    state = telemetry_from(SimpleNamespace(q=q, x=0, y=0, z=-3, child_frame_id=frame, **motion), 0)
    assert [*state.velocity, *state.gravity, *state.body_rate, state.position[2]] == pytest.approx(
        [0, 2, 0, -0.5, 0, -(0.75**0.5), 0, 0, -1, 3]
    )


def flight_program(folder, *arguments):
    """Run the exported program where the training stack cannot be imported."""
    banned = ["aerograsp", "gymnasium", "mlflow", "mujoco", "numba", "ray", "scipy", "torch"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({banned}));"
    script += " runpy.run_path('aerograsp_flight.py', run_name='__main__')"
    return subprocess.run(
        [sys.executable, "-B", "-c", script, *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "--connect --replay is required"),
        (["--connect=udpin:127.0.0.1:0"], "--camera NAME=SERIAL"),
        (["--connect=udpin:127.0.0.1:0", "--camera=body=1"], "make_arm"),
        (["--connect=udpin:127.0.0.1:0", "--max-step-s=nan"], "not a number above 0"),
        (["--replay=policy.json"], "policy.json"),
    ],
)
def test_the_program_names_bad_input_and_has_no_default_address(exported, arguments, reason):
    ran = flight_program(exported, *arguments)
    assert ran.returncode == 2 and reason in ran.stderr and "Traceback" not in ran.stderr


def test_a_policy_that_no_real_aircraft_could_fly_is_refused(tmp_path, capsys):
    assert main(["rehearse", "policy=student", f"home={tmp_path}"]) == 2
    assert "position_input=displacement" in capsys.readouterr().err


@pytest.mark.slow
def test_a_rehearsal_is_recorded_and_its_replay_gives_the_same_commands(exported, tmp_path):
    assert (
        main(["rehearse", "policy=generalist", "eval_seeds=[11]", "rehearsal.flights=1", f"out={tmp_path}"])
        == 0
    )
    (flight,) = pd.read_csv(tmp_path / "flights.csv").itertuples()
    assert flight.hold_s > 0 and flight.rates_after_hold == 0
    table = pd.read_csv(io.StringIO(flight_program(exported, f"--replay={tmp_path / 'flight.mcap'}").stdout))
    assert len(table) and table.filter(like="replayed").to_numpy() == pytest.approx(
        table.filter(like="recorded").to_numpy()
    )
    with (tmp_path / "flight.mcap").open("r+b") as file:  # A power cut leaves a file with no end.
        file.truncate(file.seek(0, 2) - 100)
    assert (
        len(flight_program(exported, f"--replay={tmp_path / 'flight.mcap'}").stdout.splitlines())
        == len(table) + 1
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_rehearsal_stays_on_loopback_and_each_fault_ends_the_commands(tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect", "-o", tmp_path / "calls"]
    settings = [
        "policy=generalist",
        "eval_seeds=[11]",
        "rehearsal.flights=1",
        f"rehearsal.faults={list(REHEARSED_FAULTS)}",
    ]
    subprocess.run(
        [*trace, sys.executable, "-m", "aerograsp.pipeline", "rehearse", *settings, f"out={tmp_path}"],
        check=True,
    )
    addresses = [line for line in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in line]
    assert addresses and all('"127.0.0.1"' in line or '"::1"' in line for line in addresses)
    flights = pd.read_csv(tmp_path / "flights.csv")
    # On a busy machine, a late step may end a flight before its own fault is due.
    caused = flights[flights["supervisor"] == flights["fault"]]
    assert len(caused) >= 3 and not flights["rates_after_hold"].any()
    assert (caused["hold_s"].isna() == (caused["fault"] == "pilot")).all()
