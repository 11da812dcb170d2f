import json
import shlex
import subprocess
import sys

import imageio.v3 as imageio
import mujoco
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from aerograsp.envs.single import GraspEnv
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.evaluation.camera_panels import CameraPanels
from aerograsp.pipeline.evaluation.summary import summarise, wilson_interval
from aerograsp.pipeline.evaluation.table import markdown, paper_comparison
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.pipeline.training.scoring import score_episodes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy
from helpers import policy_of


def episodes(seeds, errors, ends):
    table = pd.DataFrame({"seed": seeds, "acquire_error_m": errors, "end": ends, "steps": 100})
    table["success"], table["acquired"] = (
        (table["end"] == "success").astype(int),
        table["acquire_error_m"].notna(),
    )
    return table.assign(acquire_speed_m_s=errors, close_time_s=1.0, aperture_time_s=1.1, acquire_time_s=1.2)


def test_the_interval_is_wilsons():
    metrics = summarise(episodes(1, np.nan, ["success"] * 81 + ["crash"] * 182))
    # Newcombe's example (Statistics in Medicine 17, 1998): 81 of 263.
    assert (metrics["success_low_pct"], metrics["success_high_pct"]) == pytest.approx(
        (25.53, 36.62), abs=0.005
    )
    assert metrics["end/crash"] == 182 and "alignment_p90_mm" not in metrics


def test_alignment_is_the_weighted_mean_of_each_seeds_percentile():
    errors = [*np.arange(11) / 1000, 0.021, np.nan]
    metrics = summarise(episodes([1] * 11 + [2, 2], errors, "success"))
    assert metrics["alignment_p90_mm"] == pytest.approx((11 * 9 + 21) / 12)
    assert metrics["alignment_worst_p90_mm"] == pytest.approx(21)


def test_the_table_shows_every_seed_their_mean_and_a_failed_seed_as_missing():
    good, half = (summarise(episodes(1, 0.004, ["success", end])) for end in ("success", "missed"))
    cells = {("teacher", "nominal", 0): good, ("teacher", "nominal", 1): half, ("teacher", "dr", 0): good}
    lines = markdown(paper_comparison(cells, [0, 1])).splitlines()[2:8]
    rows = [[cell.strip() for cell in line.split("|")[3:-1]] for line in lines]
    assert [row[:2] for row in rows] == [
        ["0", "100.00 (100.00)"],
        ["1", "50.00 (100.00)"],
        ["mean", "75.00 (100.00)"],
        ["0", "100.00 (99.90)"],
        ["1", "missing"],
        ["mean", "- (99.90)"],
    ]
    assert rows[1][-2:] == ["1/2", "1 missed"]


def evaluate(folder, *args):
    assert main(["evaluate", f"out={folder}", "eval_seeds=[11]", *args]) == 0
    return pd.read_csv(folder / "episodes.csv")


@pytest.mark.parametrize(
    ("policy", "condition"), [("teacher", "dr"), ("student", "nominal"), ("student", "dr_camera")]
)
def test_the_shipped_policies_succeed_on_fresh_episodes(tmp_path, policy, condition):
    table = evaluate(tmp_path, f"policy={policy}", f"condition={condition}", "episodes=60")
    assert list(table["episode"]) == list(range(60)) and set(table["seed"]) == {11}
    assert table["success"].sum() >= 58
    assert table["acquire_error_m"].max() <= 0.015 and table["start_distance_m"].min() > 0.3
    assert json.loads((tmp_path / "summary.json").read_text())["successes"] == table["success"].sum()


@pytest.mark.parametrize("name", ["teacher", "student", "generalist", "carrier"])
def test_the_shipped_policies_say_where_they_came_from(name):
    _, provenance = parse_policy(shipped_policies()[name].read_bytes())
    assert provenance["stage"] == ("teacher/full" if name == "teacher" else "student/consolidation")
    assert len(provenance["commit"]) == 40


def test_a_student_without_cameras_fails(tmp_path):
    assert evaluate(tmp_path, "cameras=[]", "episodes=10")["success"].sum() == 0


def test_two_policies_and_two_world_counts_meet_the_same_episodes(tmp_path):
    many = evaluate(tmp_path / "a", "policy=teacher", "condition=dr", "episodes=120")
    few = evaluate(tmp_path / "b", "policy=teacher", "condition=dr", "episodes=5")
    other = evaluate(tmp_path / "c", "policy=student", "condition=dr", "episodes=5")
    assert (
        list(many["start_distance_m"][:5]) == list(few["start_distance_m"]) == list(other["start_distance_m"])
    )
    assert list(many["steps"][:5]) == list(few["steps"])


@pytest.mark.slow
def test_the_papers_protocol_leaves_out_unfinished_episodes(tmp_path):
    table = evaluate(tmp_path, "policy=teacher", "protocol=paper")
    assert 64 * (2000 - 400) < table["steps"].sum() < 64 * 2000


def test_default_folders_keep_different_results_apart(tmp_path):
    for mass in (0.1, 0.12):
        assert (
            main(["evaluate", "policy=teacher", "episodes=1", f"home={tmp_path}", f"object.mass={mass}"]) == 0
        )
    assert len(list(tmp_path.glob("results/*/episodes.csv"))) == 2


@pytest.mark.opengl
def test_play_saves_an_episode_that_plain_mujoco_can_show(tmp_path):
    assert main(["play", "eval_seeds=[11]", "episode=2", f"out={tmp_path}"]) == 0
    trace, qpos = pd.read_csv(tmp_path / "trace.csv"), np.load(tmp_path / "qpos.npy")
    scored = evaluate(tmp_path / "scored", "episodes=3").iloc[2]
    assert len(trace) == len(qpos) == pytest.approx(scored["steps"] + 1, abs=2)
    assert trace["t"][0] == 0 and trace["error_m"][0] == pytest.approx(scored["start_distance_m"])
    assert trace["object_z"].iloc[-1] - trace["object_z"][0] > 0.15

    model = mujoco.MjModel.from_binary_path(str(tmp_path / "scene.mjb"))
    data = mujoco.MjData(model)
    for step in (0, len(qpos) // 2, -1):
        data.qpos = qpos[step]
        mujoco.mj_forward(model, data)
        for name, place in (
            ("base", data.body("base")),
            ("gripper", data.site("tool")),
            ("object", data.body("object")),
        ):
            assert place.xpos == pytest.approx(
                trace.filter(regex=f"{name}_[xyz]").iloc[step].to_numpy(), abs=1e-6
            )
    frames = imageio.imread(tmp_path / "video.mp4")
    assert len(frames) == (len(qpos) + 1) // 2 and np.abs(frames[0] - frames[-1].astype(int)).mean() > 5
    assert imageio.imread(tmp_path / "trace.png").std() > 10

    assert trace["arm2_rad"].to_numpy() == pytest.approx(qpos[:, model.joint("arm2").qposadr[0]])
    closes = trace["t"][trace["action_gripper"] < -0.2].iloc[0]
    assert (
        closes == pytest.approx(scored["close_time_s"], abs=0.021)
        and trace.iloc[-1].filter(like="action_").isna().all()
    )
    assert (
        trace["reward/alive"][:-1].to_numpy() == pytest.approx(1.1)
        and (trace["reward/acquisition"] >= 20).sum() == 1
    )


@pytest.mark.parametrize("name", ["student", "teacher"])
def test_the_videos_panels_show_the_policys_points_on_the_object(name):
    panels, env = (
        CameraPanels(name == "student"),
        GraspEnv(EnvConfigs.of(load_settings()).scored("nominal", True)),
    )
    observation = env.reset(seed=11)[0]
    panels.record(env.simulation, observation)
    _, mask = env.simulation.cameras["body"].image()
    rows, columns = np.nonzero((panels.frames[0][:238].astype(int) @ [1, 0, -1]) > 150)  # the yellow dots
    object_rows, object_columns = np.nonzero(mask)
    assert (rows.mean(), columns.mean() * 424 / 432) == pytest.approx(
        (object_rows.mean(), object_columns.mean()), abs=3
    )


def test_evaluate_ends_with_a_command_that_replays_its_first_failure(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("aerograsp.pipeline.commands.play.save_video", lambda folder: False)
    args = ["policy=student", "condition=harsh", "object.mass=0.3", "episodes=30", "eval_seeds=[11,12]"]
    assert main(["evaluate", *args, "out=my scores", "name=heavy"]) == 0
    *_, purpose, command = capsys.readouterr().out.splitlines()
    first = pd.read_csv("my scores/episodes.csv").query("success == 0").iloc[0]
    assert purpose == f"To replay the first failure ({first['end']}):" and main(shlex.split(command)[1:]) == 0
    ending = "Seed {seed}, episode {episode}: {end} after {0:.2f} s".format(first["steps"] * 0.02, **first)
    assert ending in capsys.readouterr().out


def test_a_score_is_kept_if_mlflow_cannot_take_it(tmp_path, capsys):
    (tmp_path / "home").write_text("a file")
    assert main(["evaluate", "episodes=1", f"home={tmp_path / 'home'}", f"out={tmp_path}"]) == 0
    assert (
        "not added to MLflow" in capsys.readouterr().err and len(pd.read_csv(tmp_path / "episodes.csv")) == 3
    )


def test_play_without_opengl_saves_the_rest_and_names_the_package(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    script = "import sys; from aerograsp.pipeline.cli import main\n"
    script += "print(main(['play', 'out=.']), 'ray' in sys.modules)"
    played = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert played.stdout.endswith("0 False\n") and "libosmesa6" in played.stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        *("trace.csv", "trace.png", "scene.mjb", "qpos.npy", ".aerograsp.json")
    }


@pytest.mark.parametrize(
    ("successes", "count"), [(0, 1), (1, 1), (0, 3000), (2999, 3000), (3000, 3000), (7, 30)]
)
def test_the_interval_is_scipys_at_the_extremes_too(successes, count):
    expected = binomtest(successes, count).proportion_ci(0.95, method="wilson")
    assert wilson_interval(successes, count) == pytest.approx(tuple(expected), abs=1e-12)


def test_scoring_gives_the_episodes_of_the_vector_env_whose_worlds_restart():
    settings = load_settings(["policy=student"])
    policy, env_config = policy_of(settings), EnvConfigs.of(settings).scored("dr_camera", with_cameras=True)
    rollout = Rollout(env_config, 3, seed=11)
    for _ in rollout.run(Actor(policy, 3).act, 600):
        pass
    expected = rollout.episodes().sort_values("episode", ignore_index=True)[:6]
    pd.testing.assert_frame_equal(score_episodes(policy, env_config, 11, range(6)), expected, atol=1e-3)


def test_a_score_does_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    tables = []
    for cores in (1, 2, 5):
        monkeypatch.setattr("aerograsp.pipeline.evaluation.cell.cpu_count", lambda cores=cores: cores)
        tables.append(evaluate(tmp_path / str(cores), "policy=student", "condition=dr_camera", "episodes=21"))
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2])
