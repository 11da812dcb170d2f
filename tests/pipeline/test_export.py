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
import onnxruntime
import pytest
import torch
from scipy.spatial.transform import Rotation

from aerograsp.envs import masks
from aerograsp.envs.flight import CLOSE_BELOW
from aerograsp.envs.single import GraspEnv
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.training.rollout import Pilot
from aerograsp.policies import runtime
from aerograsp.policies.policy import TEACHER_CLOSES_BELOW
from aerograsp.policies.runtime import Command, Frame, Runtime, State

ROOT = Path(__file__).parents[2]
SETTINGS = load_settings()
TASKS = {"student": "task=lift", "teacher": "task=lift", "carrier": "task=carry"}
LEVEL = State([0, 0, 0], [0, 0, 0], [0, 0, -1], 1.0, [0, 0.6, -0.6], [0, 0])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mon export")
    for name, task in TASKS.items():
        assert main(["export", f"policy={name}", task, f"out={folder / name}"]) == 0
    return folder


@pytest.mark.parametrize("name", TASKS)
def test_onnx_and_pyfunc_match_pytorch_over_whole_episodes(exported, name):
    settings = load_settings([f"policy={name}", TASKS[name]])
    policy = find_policy(settings)
    session = onnxruntime.InferenceSession(exported / name / "policy.onnx")
    model = mlflow.pyfunc.load_model(str(exported / name))
    listed = json.loads((exported / name / "policy.json").read_text())["inputs"]
    assert [(each["name"], each["shape"]) for each in listed] == [
        (i.name, i.shape) for i in session.get_inputs()
    ]
    env = GraspEnv(scored_world(settings, "dr_camera", with_cameras=True))
    for episode in range(2):
        (observation, info), pilot = env.reset(seed=7, options={"episode": episode}), Pilot(policy, 1)
        memory, remembered = np.zeros((1, 128), np.float32), {}
        while "end" not in info:
            seen = {key: observation[key][None] for key in policy.reads}
            expected = pilot.act(seen, np.array([False])).numpy()
            action, memory = session.run(None, seen | {"memory": memory})
            answer = model.predict(seen | remembered)
            remembered = {"memory": answer["next_memory"]}
            assert max(np.abs(each - expected).max() for each in (action, answer["action"])) < 1e-4
            observation, *_, info = env.step(expected[0])
        assert info["end"] == "success"


def test_the_world_and_the_networks_agree_on_what_each_must_state_for_itself():
    assert (CLOSE_BELOW, masks._FURTHEST_M) == (TEACHER_CLOSES_BELOW, runtime._FURTHEST_M)


def test_the_export_names_no_path_of_this_machine(exported):
    for file in (exported / "student").iterdir():
        assert str(ROOT).encode() not in file.read_bytes() and b"site-packages" not in file.read_bytes()


def test_the_runtime_flies_plain_mujoco_from_rendered_images_without_the_trainer(exported):
    world = scored_world(SETTINGS, "nominal", with_cameras=True)
    record_episode(find_policy(SETTINGS), world, 7, 0).save(exported / "student")
    banned = ["aerograsp", "gymnasium", "mlflow", "numba", "ray", "scipy", "torch"]
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({banned})); runpy.run_path(sys.argv.pop(1))"
    )
    words = [sys.executable, "-c", script, ROOT / "examples" / "plain_mujoco.py", exported / "student", "2"]
    ran = subprocess.run(words, capture_output=True, text=True)
    assert ran.stdout.startswith("{'success': 2}"), ran.stdout + ran.stderr


class Spy:
    """Keeps what the runtime feeds the network."""

    def __init__(self, session):
        self.session = session

    def run(self, names, inputs):
        self.inputs = inputs
        return self.session.run(names, inputs)


@pytest.fixture
def pilot(exported):
    pilot = Runtime(exported / "student")
    pilot._session = Spy(pilot._session)
    return pilot


def test_the_runtime_feeds_what_training_does_with_the_arm_anywhere(pilot):
    env = GraspEnv(scored_world(SETTINGS, "nominal", with_cameras=True))
    env.reset(seed=1)
    world = env.task.world
    world.base_qpos[0, :3] = env.task.now.state.object[0] - [0.5, 0.02, -0.16]
    for _ in range(15):
        observation, *_ = env.step(np.array([-0.23, 0.1, 0, 0.3, 0.5, -0.4, 0.9, 1]))
    own, state = observation["proprioception"], env.task.now.state
    frames = {
        n: Frame(*c.image(), pilot.manifest["cameras"][n]["intrinsics"]) for n, c in env.task.cameras.items()
    }
    pilot.step(State(own[:3], own[3:6], own[6:9], own[9], own[10:13], own[13:15]), frames)
    fed = {name: values[0] for name, values in pilot._session.inputs.items()}
    assert fed["proprioception"][:18] == pytest.approx(own[:18], abs=1e-6) and fed["valid"].all()
    assert fed["quality"] == pytest.approx(observation["quality"], abs=0.002)
    x, y, z = (fed["points"] @ state.base_frame[0].T + state.base[0] - state.object[0]).T
    assert np.minimum(np.abs(np.hypot(x, y) - 0.02), np.abs(z - 0.0275)).max() < 1e-5


def wall(depth):
    mask = np.zeros((240, 424), np.uint8)
    mask[100:140, 200:220] = 255
    return Frame(np.broadcast_to(depth, mask.shape), mask, [220, 220, 211.5, 119.5])


def test_millimetres_in_sixteen_bits_are_metres(exported):
    first, second = (
        Runtime(exported / "student").step(LEVEL, {"body": wall(depth), "wrist": wall(depth)})
        for depth in (np.float32(0.5), np.uint16(500))
    )
    assert first.throttle == pytest.approx(second.throttle, abs=1e-5)
    assert first.thrust_n == pytest.approx(first.throttle * 2.6 * 1.588 * 9.81)


@pytest.mark.parametrize(
    "frame",
    [
        *map(wall, [np.nan, np.inf, 0.0, -1.0, np.uint16(0), np.uint16(65535)]),
        replace(wall(0.5), mask=np.zeros((240, 424))),
    ],
)
def test_a_frame_with_nothing_usable_is_an_empty_cloud(pilot, frame):
    command = pilot.step(LEVEL, {"body": frame, "wrist": frame})
    assert not pilot._session.inputs["valid"].any() and not pilot._session.inputs["quality"][0, 2:].any()
    assert 0 <= command.throttle <= 1 and np.isfinite([*command.body_rate, *command.joint_targets]).all()


def test_a_latched_policys_first_close_is_final_until_a_reset(pilot):
    grips = iter([1, -1, 1, 1])
    pilot._session.run = lambda _, fed: (np.array([[0.0] * 7 + [next(grips)]]), fed["memory"])
    assert [pilot.step(LEVEL, {}).close for _ in range(3)] == [False, True, True]
    pilot.reset()
    assert not pilot.step(LEVEL, {}).close


def test_a_missing_frame_leaves_the_last_to_age(pilot):
    pilot.step(LEVEL, {"body": wall(0.5)})
    first = pilot._session.inputs["points"]
    pilot.step(LEVEL, {"body": None})
    assert (pilot._session.inputs["points"] == first).all()
    assert pilot._session.inputs["quality"][0, 2:] == pytest.approx([1, 0.02, 1, 0, 0, 0, 0, 0])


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
    ],
)
def test_bad_input_raises_and_leaves_no_trace(exported, pilot, state, frames, reason):
    with pytest.raises(ValueError, match=reason):
        pilot.step(state, frames)
    assert pilot.step(LEVEL, {}).throttle == Runtime(exported / "student").step(LEVEL, {}).throttle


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


def test_the_stable_baselines_example_trains(tmp_path):
    example = ROOT / "examples" / "stable_baselines.py"
    ran = subprocess.run([sys.executable, example, "2000"], cwd=tmp_path, capture_output=True, text=True)
    assert "policy_gradient_loss" in ran.stdout and (tmp_path / "ppo.zip").exists(), ran.stderr
