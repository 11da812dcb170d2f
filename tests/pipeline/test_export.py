import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.spatial.transform import Rotation

from aerograsp.envs.mdp.actions import CLOSE_BELOW
from aerograsp.envs.sensors import mask_noise, odometry
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.constants import TABLE_HEIGHT_M
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.training.rollout import Actor
from aerograsp.policies import runtime
from aerograsp.policies.networks.policy import TEACHER_CLOSES_BELOW
from aerograsp.policies.runtime import Command, Frame, Runtime, State, TargetLost, dead_reckoning, manifests
from helpers import policy_of

ROOT = Path(__file__).parents[2]
SETTINGS = load_settings()
TASKS = {
    "student": "task=lift",
    "teacher": "task=lift",
    "carrier": "task=carry position_input=displacement",
    "generalist": "grasp=contact position_input=displacement",
}
LEVEL = State([0, 0, 0], [0, 0, 0], [0, 0, -1], 1.0, [0, 0.6, -0.6], [0, 0])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mon export")
    for name in TASKS:
        assert main(["export", f"policy={name}", f"out={folder / name}"]) == 0
    return folder


@pytest.mark.parametrize("name", TASKS)
def test_onnx_and_pyfunc_match_pytorch_over_whole_episodes(exported, name):
    settings = load_settings([f"policy={name}", *TASKS[name].split()])
    policy = policy_of(settings)
    session = onnxruntime.InferenceSession(exported / name / "policy.onnx")
    model = mlflow.pyfunc.load_model(str(exported / name))
    listed = json.loads((exported / name / "policy.json").read_text())["inputs"]
    assert [(each["name"], ["batch", *each["shape"][1:]]) for each in listed] == [
        (i.name, i.shape) for i in session.get_inputs()
    ]
    env = GraspEnv(EnvConfigs.of(settings).scored("dr_camera", with_cameras=True))
    for episode in range(2):
        (observation, info), actor = env.reset(seed=7, options={"episode": episode}), Actor(policy, 1)
        memory, remembered = np.zeros((1, 128), np.float32), {}
        while "end" not in info:
            seen = {key: observation[key][None] for key in policy.observation_keys}
            expected = actor.act(seen, np.array([False])).numpy()
            action, memory = session.run(None, seen | {"memory": memory})
            answer = model.predict(seen | remembered)
            remembered = {"memory": answer["next_memory"]}
            assert max(np.abs(each - expected).max() for each in (action, answer["action"])) < 1e-4
            observation, *_, info = env.step(expected[0])
        assert info["end"] == "success"


@pytest.mark.parametrize("name", TASKS)
def test_the_onnx_file_suits_old_runtimes_and_takes_any_batch(exported, name):
    model = onnx.load(exported / name / "policy.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(each.domain, each.version) for each in model.opset_import]) == (6, [("", 11)])
    session, random = onnxruntime.InferenceSession(exported / name / "policy.onnx"), np.random.default_rng(0)
    batch = {
        i.name: random.normal(0, 0.1, [5, *i.shape[1:]]).astype(np.float32) for i in session.get_inputs()
    }
    batch |= {"valid": batch["valid"] > 0} if "valid" in batch else {}
    one_by_one = [session.run(None, {key: rows[[i]] for key, rows in batch.items()})[0] for i in range(5)]
    assert session.run(None, batch)[0] == pytest.approx(np.vstack(one_by_one), abs=1e-4)


def test_the_world_and_the_networks_agree_on_what_each_must_state_for_itself():
    assert (CLOSE_BELOW, mask_noise._MAX_DEPTH_M) == (TEACHER_CLOSES_BELOW, manifests.MAX_DEPTH_M)
    assert TABLE_HEIGHT_M == manifests.DEFAULT_TABLE_M
    assert odometry._ALTITUDE_SMOOTHING == dead_reckoning.ALTITUDE_SMOOTHING


def test_the_export_names_no_path_of_this_machine(exported):
    for file in (exported / "student").iterdir():
        assert str(ROOT).encode() not in file.read_bytes() and b"site-packages" not in file.read_bytes()


@pytest.mark.opengl
@pytest.mark.slow
def test_the_runtime_flies_plain_mujoco_from_rendered_images_without_the_trainer(exported):
    world = EnvConfigs.of(SETTINGS).scored("nominal", with_cameras=True)
    record_episode(policy_of(SETTINGS), world, 7, 0).save(exported / "student")
    banned = ["aerograsp", "gymnasium", "mlflow", "numba", "ray", "scipy", "torch"]
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({banned})); runpy.run_path(sys.argv.pop(1))"
    )
    args = [sys.executable, "-c", script, ROOT / "examples" / "plain_mujoco.py", exported / "student", "2"]
    ran = subprocess.run(args, capture_output=True, text=True)
    assert ran.stdout.startswith("{'success': 2}"), ran.stdout + ran.stderr


class Spy:
    """Keeps what the runtime feeds the network."""

    def __init__(self, session):
        self.session = session

    def run(self, names, inputs):
        self.inputs = inputs
        return self.session.run(names, inputs)


@pytest.fixture
def student_runtime(exported):
    student_runtime = Runtime(exported / "student")
    student_runtime._session = Spy(student_runtime._session)
    return student_runtime


def test_the_runtime_feeds_what_training_does_with_the_arm_anywhere(student_runtime):
    env = GraspEnv(EnvConfigs.of(SETTINGS).scored("nominal", with_cameras=True))
    env.reset(seed=1)
    world = env.simulation.world
    world.base_qpos[0, :3] = env.simulation.now.state.object[0] - [0.5, 0.02, -0.16]
    for _ in range(15):
        observation, *_ = env.step(np.array([-0.23, 0.1, 0, 0.3, 0.5, -0.4, 0.9, 1]))
    own, state = observation["proprioception"], env.simulation.now.state
    frames = {
        n: Frame(*c.image(), student_runtime.manifest["cameras"][n]["intrinsics"])
        for n, c in env.simulation.cameras.items()
    }
    student_runtime.step(State(own[:3], own[3:6], own[6:9], own[9], own[10:13], own[13:15]), frames)
    fed = {name: values[0] for name, values in student_runtime._session.inputs.items()}
    assert fed["proprioception"][:18] == pytest.approx(own[:18], abs=1e-6) and fed["valid"].all()
    assert fed["quality"] == pytest.approx(observation["quality"], abs=0.002)
    x, y, z = (fed["points"] @ state.base_frame[0].T + state.base[0] - state.object[0]).T
    assert np.minimum(np.abs(np.hypot(x, y) - 0.02), np.abs(z - 0.0275)).max() < 1e-5


def wall(depth, scale_m=None):
    mask = np.zeros((240, 424), np.uint8)
    mask[100:140, 200:220] = 255
    return Frame(np.broadcast_to(depth, mask.shape), mask, [220, 220, 211.5, 119.5], depth_scale_m=scale_m)


@pytest.mark.parametrize(
    ("depth", "scale_m"), [(np.uint16(500), 1e-3), (np.uint16(5000), 1e-4), (500.0, 1e-3)]
)
def test_depth_is_read_in_the_devices_own_units(exported, depth, scale_m):
    first, second = (
        Runtime(exported / "student").step(LEVEL, {"body": frame, "wrist": frame})
        for frame in (wall(np.float32(0.5)), wall(depth, scale_m))
    )
    assert first.throttle == pytest.approx(second.throttle, abs=1e-5)
    assert first.thrust_n == pytest.approx(first.throttle * 2.6 * 1.588 * 9.81)


@pytest.mark.parametrize(
    "frame",
    [
        *map(wall, [np.nan, np.inf, 0.0, -1.0]),
        *(wall(np.uint16(depth), 0.001) for depth in (0, 65535)),
        replace(wall(0.5), mask=np.zeros((240, 424))),
    ],
)
def test_a_frame_with_nothing_usable_is_an_empty_cloud(student_runtime, frame):
    command = student_runtime.step(LEVEL, {"body": frame, "wrist": frame})
    assert (
        not student_runtime._session.inputs["valid"].any()
        and not student_runtime._session.inputs["quality"][0, 2:].any()
    )
    assert 0 <= command.throttle <= 1 and np.isfinite([*command.body_rate, *command.joint_targets]).all()


def test_a_latched_policys_first_close_is_final_until_a_reset(student_runtime):
    grips = iter([1, -1, 1, 1])
    student_runtime._session.run = lambda _, fed: (np.array([[0.0] * 7 + [next(grips)]]), fed["memory"])
    assert [student_runtime.step(LEVEL, {}).close for _ in range(3)] == [False, True, True]
    student_runtime.reset()
    assert not student_runtime.step(LEVEL, {}).close


def test_a_missing_frame_leaves_the_last_to_age(student_runtime):
    student_runtime.step(LEVEL, {"body": wall(0.5)})
    first = student_runtime._session.inputs["points"]
    student_runtime.step(LEVEL, {"body": None})
    assert (student_runtime._session.inputs["points"] == first).all()
    assert student_runtime._session.inputs["quality"][0, 2:] == pytest.approx([1, 0.02, 1, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("state", "frames", "reason"),
    [
        *(
            (replace(LEVEL, **{name: np.nan * np.ravel(value)}), {}, name)
            for name, value in vars(LEVEL).items()
            if value
        ),
        (replace(LEVEL, altitude=1e300), {}, "altitude"),
        (replace(LEVEL, gravity=[0, 0, -9.81]), {}, "unit vector"),
        (replace(LEVEL, arm=[0, 0]), {}, "arm must be 3"),
        (LEVEL, {"head": wall(0.5)}, "body, wrist"),
        (LEVEL, {"body": replace(wall(0.5), mask=np.ones((4, 4)))}, "one size"),
        (LEVEL, {"body": replace(wall(0.5), intrinsics=[np.nan] * 4)}, "intrinsics"),
        (LEVEL, {"body": wall(np.uint8(5))}, "uint8"),
        (LEVEL, {"body": wall(np.uint16(5000))}, "depth_scale_m"),
        (LEVEL, {"body": wall(np.int32(500))}, "depth_scale_m"),
        (LEVEL, {"body": wall(np.uint16(500), 1000)}, "at most 1 m, not 1000"),
        (LEVEL, {"body": wall(500.0)}, "500 m, .* 0.2 to 6 m"),
        (
            LEVEL,
            {"body": wall(0.5), "wrist": wall(np.uint16(4000), 0.001)},
            r"support is -0.\d+ m .* 0.75 to 0.75",
        ),
        (replace(LEVEL, arm=[0, 34, -34]), {}, r"arm\[1\] is 34 rad, .* 0 to 1.2 rad"),
        (replace(LEVEL, fingers=[20, 20]), {}, r"fingers\[0\] is 20 m, .* 0 to 0.052 m"),
        (replace(LEVEL, gravity=[0, 0, 1]), {}, "180 degrees, .* 0 to 45"),
        (replace(LEVEL, body_rate=[0, 30, 0]), {}, "body_rate is 30 rad/s, .* 0 to 6"),
        (replace(LEVEL, velocity=[50, 0, 0]), {}, "velocity is 50 m/s, .* 0 to 3"),
        (replace(LEVEL, altitude=0.25), {}, "altitude above the floor is 0.25 m, .* 0.5 to 1.75"),
        (replace(LEVEL, altitude=1.75), {"body": wall(0.5)}, r"support is 1.5\d m .* 0.75 to 0.75"),
        (replace(LEVEL, altitude=0.85), {"body": wall(0.5)}, r"support is 0.6\d m .* 0.75 to 0.75"),
        (LEVEL, {"body": replace(wall(0.5), age_s=-5)}, "age_s is -5 s, .* 0 to 0.4"),
        (LEVEL, {"body": replace(wall(0.5), age_s=40)}, "age_s is 40 s, .* 0 to 0.4"),
        (LEVEL, {"body": replace(wall(0.5), intrinsics=[440, 440, 423.5, 239.5])}, "view is .* 79 to 95"),
        (LEVEL, {"body": replace(wall(0.5), intrinsics=[211.5, 119.5, 220, 220])}, "view is .* 50 to 66"),
        (LEVEL, {"body": replace(wall(0.5), intrinsics=[250, 250, 239.5, 134.5])}, "cx is 239.5 pixels"),
    ],
)
def test_bad_input_raises_and_leaves_no_trace(exported, student_runtime, state, frames, reason):
    with pytest.raises(ValueError, match=reason):
        student_runtime.step(state, frames)
    assert student_runtime.step(LEVEL, {}).throttle == Runtime(exported / "student").step(LEVEL, {}).throttle


BOTH = {"body": wall(0.5), "wrist": wall(0.5)}
EMPTY = dict.fromkeys(BOTH, replace(wall(0.5), mask=np.zeros((240, 424))))


@pytest.mark.parametrize(("name", "spell_s"), [("student", 0.4), ("generalist", 0.5)])
@pytest.mark.parametrize(
    ("at_first", "then", "reason"),
    [
        ([BOTH], {}, "no camera has seen the target"),
        ([], EMPTY, "no camera has seen the target"),
    ],
)
def test_a_blind_spell_ends_the_attempt_until_a_reset(exported, name, spell_s, at_first, then, reason):
    student_runtime = Runtime(exported / name)
    for frames in [*at_first, *[then] * (round(spell_s / 0.02) - 1)]:
        student_runtime.step(LEVEL, frames)
    for frames in (then, BOTH):
        with pytest.raises(TargetLost, match=f"{reason} for {spell_s:.2f} s"):
            student_runtime.step(LEVEL, frames)
    student_runtime.reset()
    assert issubclass(TargetLost, ValueError) and student_runtime.step(LEVEL, BOTH).throttle > 0


def test_only_a_policy_that_was_trained_for_it_flies_on_with_a_dead_camera(exported, student_runtime):
    generalist = Runtime(exported / "generalist")
    generalist._session = Spy(generalist._session)
    for frames in [BOTH, *[{"body": wall(0.5)}] * 50]:
        generalist.step(LEVEL, frames)
    assert generalist._session.inputs["valid"].reshape(2, 64).sum(axis=1).tolist() == [64, 0]
    with pytest.raises(TargetLost, match=r"the wrist camera has given no frame for 0\.40 s"):
        for frames in [BOTH, *[{"body": wall(0.5)}] * 20]:
            student_runtime.step(LEVEL, frames)


def test_joint_targets_move_for_as_long_as_the_step_really_took(student_runtime):
    student_runtime._session.run = lambda _, fed: (np.array([[0, 0, 0, 0, 0.5, 0, 0, 1.0]]), fed["memory"])
    targets = [student_runtime.step(LEVEL, {}, elapsed_s).joint_targets[0] for elapsed_s in (None, 0.06)]
    assert targets == pytest.approx([0.01, 0.04])


def test_the_runtime_reckons_the_displacement_as_training_does_from_any_zero(exported):
    env = GraspEnv(resolve("play", ["policy=generalist"])[1].scored("field", True))
    generalist, (observation, info) = Runtime(exported / "generalist"), env.reset(seed=7)
    generalist._session = Spy(generalist._session)
    while "end" not in info:
        state = measured(env, observation)
        generalist.step(
            replace(state, altitude=state.altitude + 321), as_frames(env, observation, generalist.manifest)
        )
        fed = generalist._session.inputs["proprioception"][0, 9:12]
        assert fed == pytest.approx(observation["proprioception"][9:12], abs=1e-5)
        observation, *_, info = env.step(generalist._previous_action.astype(float))
    assert fed[2] > 0.15


def test_a_stream_that_repeats_its_image_while_the_aircraft_moves_has_stopped(student_runtime):
    for _ in range(30):
        student_runtime.step(LEVEL, BOTH)
    with pytest.raises(TargetLost, match=r"0\.40 s"):
        for _ in range(20):
            student_runtime.step(replace(LEVEL, velocity=[0.2, 0, 0]), {name: wall(0.5) for name in BOTH})


def as_frames(env, observation, manifest):
    """Draw the points that the env's cameras deliver, faults and all, into depth images."""
    state, frames = env.simulation.now.state, {}
    for number, (name, camera) in enumerate(manifest["cameras"].items()):
        slots, pose = slice(64 * number, 64 * (number + 1)), env.simulation.world.batch.camera(name)
        points = (
            observation["points"][slots][observation["valid"][slots]] @ state.base_frame[0].T + state.base
        )
        right, up, back = ((points - pose.xpos[0]) @ pose.xmat[0].reshape(3, 3)).T
        fx, fy, cx, cy = camera["intrinsics"]
        depth = np.zeros((240, 424))
        row, column = (
            (cy + fy * up / back).round().clip(0, 239),
            (cx - fx * right / back).round().clip(0, 423),
        )
        depth[row.astype(int), column.astype(int)] = -back
        frames[name] = Frame(depth, depth > 0, camera["intrinsics"], observation["quality"][3 + 4 * number])
    return frames


def measured(env, observation):
    truth, only = env.simulation.now.state, np.array([0])
    altitude = env.simulation.estimator.altitude(only, truth)[0, 0]
    motion = np.split(observation["proprioception"][:9], 3)
    return State(*motion, altitude, truth.arm[0], truth.fingers[0], observation.get("goal"))


def fly(folder, episodes, *args):
    settings = resolve("play", args)[0]
    env, student_runtime, ends = (
        GraspEnv(EnvConfigs.of(settings).scored(settings.condition, True)),
        Runtime(folder),
        [],
    )
    for episode in range(episodes):
        observation, info = env.reset(seed=7, options={"episode": episode})
        student_runtime.reset()
        while "end" not in info:
            student_runtime.step(
                measured(env, observation), as_frames(env, observation, student_runtime.manifest)
            )
            observation, *_, info = env.step(student_runtime._previous_action.astype(float))
        ends.append(info["end"])
    return ends


@pytest.mark.slow
def test_harsh_and_its_blackouts_lie_within_the_generalists_envelope(exported):
    assert fly(exported / "generalist", 8, "policy=generalist", "condition=harsh").count("success") >= 6


def test_a_delivery_lies_within_the_carriers_envelope(exported):
    assert "success" in fly(exported / "carrier", 2, "policy=carrier", "condition=dr_camera")


@pytest.mark.parametrize("height_m", [1.5, 0.55])
def test_a_table_outside_the_envelope_gets_no_command(exported, height_m):
    table = f"conditions.nominal.table_height_m=[{height_m},{height_m}]"
    with pytest.raises(ValueError, match=r"(support|altitude above the floor) is"):
        fly(exported / "student", 1, "policy=student", table)
    assert fly(exported / "generalist", 1, "policy=generalist", table) == ["success"]


def test_an_export_of_format_one_gets_the_envelope_of_its_training(exported, tmp_path):
    folder = shutil.copytree(exported / "student", tmp_path / "old")  # Its inputs are those of the manifest.
    shutil.copy(ROOT / "tests/data/release-0.7.0/generalist-policy.json", folder / "policy.json")
    old, new = Runtime(folder), Runtime(exported / "student")
    assert old.manifest["version"] == 1 and old.manifest["envelope"] == new.manifest["envelope"]
    assert old.manifest["envelope"]["support_height_m"] == [0.75, 0.75]
    assert old.step(LEVEL, BOTH).throttle == new.step(LEVEL, BOTH).throttle
    with pytest.raises(ValueError, match="export it again"):
        old.select("body", 200, 100)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_runtime_opens_no_socket_and_writes_no_file(exported, tmp_path):
    """With no network to reach, in case it tried."""
    script = (
        "from aerograsp_runtime import *; Runtime('.').step(State(*[[0, 0, -1]] * 3, 1, [0] * 3, [0, 0]), {})"
    )
    (home := tmp_path / "home").mkdir()
    traced = [
        "unshare",
        "--map-root-user",
        "--net",
        "strace",
        "-f",
        "-e",
        "trace=socket,exit_group",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run(
        [*traced, sys.executable, "-B", "-c", script],
        cwd=exported / "student",
        env={"HOME": str(home), "PATH": os.defpath},
        check=True,
    )
    calls = (tmp_path / "calls").read_text()
    assert "exit_group(0)" in calls and "AF_INET" not in calls and not list(home.iterdir())


def test_the_runtime_refuses_a_teacher(exported):
    with pytest.raises(ValueError, match="teacher"):
        Runtime(exported / "teacher")


def test_a_pickle_given_as_a_policy_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Trap(), tmp_path / "policy.safetensors")
    assert main(["export", f"policy={tmp_path / 'policy.safetensors'}", f"home={tmp_path}"]) == 2
    assert not (tmp_path / "ran").exists()


def test_px4_gets_forward_right_down(monkeypatch):
    monkeypatch.setitem(sys.modules, "aerograsp_runtime", runtime)
    spec = importlib.util.spec_from_file_location("px4", ROOT / "examples" / "px4.py")
    spec.loader.exec_module(px4 := importlib.util.module_from_spec(spec))
    command = Command(0.4, 16, np.array([0.1, 0.2, 0.3]), np.zeros(3), False)
    assert px4.rates_setpoint(command) == {
        "roll": 0.1,
        "pitch": -0.2,
        "yaw": -0.3,
        "thrust_body": [0, 0, -0.4],
    }
    # Facing east with its nose 30 degrees up, it flies north: to its left.
    q = Rotation.from_euler("ZY", [90, 30], degrees=True).as_quat(scalar_first=True)
    state = px4.state_from_odometry(q, [2, 0, 0], [0, 0, 1], 1, LEVEL.arm, LEVEL.fingers)
    assert [*state.velocity, *state.gravity, *state.body_rate] == pytest.approx(
        [0, 2, 0, -0.5, 0, -(0.75**0.5), 0, 0, -1]
    )


@pytest.mark.slow
def test_the_stable_baselines_example_trains(tmp_path):
    example = ROOT / "examples" / "stable_baselines.py"
    ran = subprocess.run([sys.executable, example, "2000"], cwd=tmp_path, capture_output=True, text=True)
    assert "policy_gradient_loss" in ran.stdout and (tmp_path / "ppo.zip").exists(), ran.stderr
