"""The regression run, on real Ray and MLflow, and the test that it rests on."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from mlflow import MlflowClient

from aerograsp.envs.robot.design import ROBOT_FILE
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.nightly.baseline import SHIPPED, Baseline
from aerograsp.pipeline.nightly.paired import compare
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.tracking.store import store_uri
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import dump_policy, parse_policy, weights_digest
from aerograsp.policies.networks.teacher import Teacher
from helpers import TEACHER_TERMS

AEROGRASP = str(Path(sys.executable).with_name("aerograsp"))
USUAL = load_settings().nightly


def test_the_interval_is_agresti_and_mins():
    # With a half added to each cell: (10.5 - 30.5) / 1002, and an error of sqrt(41 - 400 / 1002) / 1002.
    old = np.repeat([True, True, False, False], [950, 30, 10, 10])
    new = np.repeat([True, False, True, False], [950, 30, 10, 10])
    found = compare(old, new)
    assert (found.lost, found.gained, found.change_pct) == (30, 10, pytest.approx(-2))
    assert (found.low_pct, found.high_pct) == pytest.approx((-3.042, -0.950), abs=1e-3)
    assert found.is_worse(0.9) and not found.is_worse(1) and compare(new, old).is_better(0.9)


@pytest.mark.parametrize("episodes", [1, 5, 20, 3000])
def test_no_bound_lies_beyond_a_hundred_points(episodes):
    every, none = np.ones(episodes, bool), np.zeros(episodes, bool)
    assert -100 <= compare(every, none).low_pct < 0 < compare(none, every).high_pct <= 100


@pytest.mark.parametrize(("loss_pct", "lowest", "highest"), [(2, 0.99, 1), (0.5, 0, 0.01), (0, 0, 0)])
def test_the_usual_size_and_margin_tell_two_points_from_another_training_seed(loss_pct, lowest, highest):
    """The failures are independent here, which is the worst case for a paired test."""
    rng, rates = np.random.default_rng(0), np.array([[0.997], [0.997 - loss_pct / 100]])
    alarms = [
        compare(*(rng.random((2, USUAL.episodes)) < rates)).is_worse(USUAL.margin_pct) for _ in range(2000)
    ]
    assert lowest <= np.mean(alarms) <= highest


@pytest.mark.parametrize("kind", ["teacher", "student"])
def test_the_shipped_baselines_are_the_shipped_policies_on_the_usual_episodes(kind):
    baseline = Baseline.parse((SHIPPED / f"{kind}.json").read_bytes())
    assert baseline.weights == weights_digest(parse_policy(shipped_policies()[kind].read_bytes())[0])
    assert load_settings([*baseline.overrides, f"nightly.episodes={baseline.episodes}"]) == load_settings()


def nightly(home, *args, **options):
    args = [AEROGRASP, "nightly", "profile=smoke", f"home={home}", f"out={home / 'out'}", *args]
    done = subprocess.run(args, capture_output=True, text=True, timeout=900, **options)
    report = json.loads((home / "out" / "nightly.json").read_text())
    return done.returncode, report, {each["question"]: each["outcome"] for each in report["verdicts"]}


@pytest.mark.slow
def test_a_night_passes_the_shipped_student_and_fails_one_that_learnt_nothing(tmp_path):
    (old := tmp_path / "nightly" / "nightly-2020-01-01-abc" / "stages").mkdir(parents=True)
    (old / "shard").touch()
    status, report, outcomes = nightly(tmp_path, "student.dagger_teacher_shares=[]")
    assert (status, outcomes) == (1, {"champion": "passed", "trained/seed0": "regression"})
    assert report["champion"] == "student" and report["verdicts"][1]["comparison"]["lost"] == 20
    assert report["scored"]["champion"]["shipped"] and report["scored"]["trained"]["grasp"] == "latch"
    (suite,) = ElementTree.parse(tmp_path / "out" / "junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("2", "1", 1)
    assert [path.name for path in tmp_path.glob("nightly/*/")] == [report["night"]]

    client = MlflowClient(store_uri(tmp_path), store_uri(tmp_path))
    (trend,) = client.search_runs([client.get_experiment_by_name("nightly").experiment_id])
    assert (trend.data.metrics["success_pct/champion"], trend.data.metrics["change_pct/trained/seed0"]) == (
        100,
        -100,
    )
    assert not client.get_registered_model("aerograsp-student").aliases


@pytest.mark.slow
def test_the_baseline_moves_on_request_and_a_champion_that_no_longer_matches_it_is_a_regression(tmp_path):
    (idle := tmp_path / "idle.safetensors").write_bytes(dump_policy(Teacher(TEACHER_TERMS), {}))
    scoring = ["nightly.train=false", f"candidate={idle}"]
    assert nightly(tmp_path, *scoring)[::2] == (1, {"champion": "passed", "candidate": "regression"})
    assert main(["promote", "profile=smoke", f"policy={idle}", f"home={tmp_path}"]) == 0
    status, report, _ = nightly(tmp_path, *scoring)
    assert (status, report["champion"]) == (0, "models:/aerograsp-teacher/1")

    (stored,) = tmp_path.glob("artifacts/*/artifacts/baseline-*.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"failed": []}))
    assert nightly(tmp_path, *scoring)[::2] == (1, {"champion": "regression", "candidate": "passed"})

    (held,) = tmp_path.glob("artifacts/*/artifacts/policy.safetensors")
    held.write_bytes(dump_policy(Teacher(TEACHER_TERMS), {}))
    status, report, _ = nightly(tmp_path, *scoring)
    assert status == 3 and "is damaged" in report["verdicts"][0]["message"]


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "RAY_ADDRESS"])
@pytest.mark.slow
def test_a_server_that_is_away_is_no_regression_and_shows_no_password(tmp_path, variable):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = {variable: f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}", "RAY_AUTH_TOKEN": "any"}
        status, report, outcomes = nightly(tmp_path, f"storage={tmp_path}", env=os.environ | server)
    assert (status, outcomes) == (3, {"infrastructure": "error"})
    assert "cannot reach" in str(report) and "hunter2" not in str(report)
    assert ElementTree.parse(tmp_path / "out" / "junit.xml").find("*/*/error") is not None


def test_a_baseline_finds_its_robots_file_where_todays_settings_have_it():
    today = load_settings([f"robot.mjcf={ROBOT_FILE}"])
    own, usual = (Baseline("", "", args, 10, []) for args in (["robot.mjcf=moved.xml"], []))
    assert (own.settings(today, b"").robot.mjcf, usual.settings(today, b"").robot.mjcf) == (
        str(ROBOT_FILE),
        None,
    )


@pytest.mark.slow
def test_a_champion_is_scored_in_its_own_world_and_compared_in_no_other_unasked(tmp_path, capsys):
    assert main(["promote", "policy=carrier", "nightly.episodes=1", f"home={tmp_path}"]) == 0
    status, report, _ = nightly(tmp_path, "nightly.train=false")
    assert status == 0 and {name: each["task"] for name, each in report["scored"].items()} == {
        "champion": "carry"
    }
    assert main(["nightly", f"home={tmp_path}"]) == 2
    assert "the champion was trained with task=carry, grasp=contact" in capsys.readouterr().err
