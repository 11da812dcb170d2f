"""The commands as users run them, on real Ray and MLflow."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import joblib
import pandas as pd
import pytest
from filelock import FileLock
from mlflow import MlflowClient

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.errors import BadInput
from aerograsp.pipeline.evaluation.lookup import find_policy_file
from aerograsp.pipeline.experiment.stage import Stage
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.teacher.recipe import teacher_recipe
from aerograsp.pipeline.tracking.store import store_uri
from aerograsp.policies.files import parse_policy

AEROGRASP = str(Path(sys.executable).with_name("aerograsp"))
# One stage is long enough to be stopped in the middle.
SMOKE = ["profile=smoke", "teacher.stages.closure.env_steps=10240"]


def run(*words, before=()):
    return subprocess.run([*before, AEROGRASP, *map(str, words)], capture_output=True, text=True, timeout=500)


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def runs(home):
    client = MlflowClient(store_uri(home))
    found = client.search_runs([client.get_experiment_by_name("aerograsp").experiment_id])
    assert len({each.info.run_name for each in found}) == len(found)
    return client, {each.info.run_name: each for each in found}


def stop_during_closure(home, how, *words):
    process = subprocess.Popen([AEROGRASP, *words, *SMOKE, f"home={home}"], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: any(home.glob("stages/*/teacher-closure-*/checkpoint-*.safetensors")))
    process.send_signal(how)
    process.wait(60)
    assert not any(home.glob("stages/*/teacher-closure-*/result.json"))
    return process


def modified(home):
    return {path: path.stat().st_mtime_ns for path in home.glob("stages/*/*/*")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A smoke pipeline that was killed once, with what it had done by then and what it printed."""
    home = tmp_path_factory.mktemp("home") / "my runs? é 100%"
    stop_during_closure(home, signal.SIGKILL, "pipeline")
    early = {path: stamp for path, stamp in modified(home).items() if "approach" in path.parent.name}
    return home, early, run("pipeline", *SMOKE, f"home={home}")


def test_the_pipeline_continues_after_a_kill_and_prints_table_three(finished):
    home, early, resumed = finished
    assert resumed.returncode == 0, resumed.stderr
    assert early and early.items() <= modified(home).items()
    assert re.search(r"\| student +\| dr_camera +\| 0 +\| [\d.]+ \(95.84\) .*/12 ", resumed.stdout)
    assert all(re.match("(teacher|student|evaluation)/", line) for line in resumed.stderr.splitlines())
    assert "Not the standard scoring: episodes=4, paper_protocol.worlds=2, " in resumed.stdout
    (out,) = home.glob("results/*")
    assert list(pd.read_csv(out / "table3.csv")["episodes"]) == [12] * 7
    assert {path.stem for path in out.glob("*.safetensors")} == {"teacher-seed0", "bc-seed0", "student-seed0"}


def test_mlflow_holds_one_finished_child_for_each_stage_with_whole_curves(finished):
    client, found = runs(finished[0])
    (parent,) = (each for name, each in found.items() if name.startswith("smoke-"))
    assert len(found) == 1 + 4 + 3 + 7
    assert {each.info.status for each in found.values()} == {"FINISHED"}
    assert {each.data.tags.get("mlflow.parentRunId") for each in found.values()} == {None, parent.info.run_id}
    assert "table3/student/dr/seed0" in parent.data.metrics and parent.data.params["profile"] == "smoke"

    closure = found["teacher/closure seed 0"]
    steps = [point.step for point in client.get_metric_history(closure.info.run_id, "loss/value")]
    assert sorted(steps) == list(range(1280 + 512, 1280 + 10240 + 1, 512))
    for name in ("reward/approach_velocity", "success_by_start/lifting", "blocked/precision", "end/crash"):
        assert f"train/{name}" in closure.data.metrics
    assert (
        closure.data.params["recipe.env_steps"] == "10240" and closure.data.tags["mlflow.source.git.commit"]
    )
    assert {each.path for each in client.list_artifacts(closure.info.run_id)} == {
        "config.json",
        "policy.safetensors",
    }
    assert {"loss/gripper", "validation/success"} <= found["student/dagger1 seed 0"].data.metrics.keys()


@pytest.mark.parametrize("words", [["pipeline"], ["student"], ["teacher", "stage=bridge"]])
def test_after_success_nothing_is_trained_again(finished, words, monkeypatch):
    home, before = finished[0], modified(finished[0])
    monkeypatch.delattr("ray.init")
    assert main([*words, *SMOKE, f"home={home}"]) == 0
    assert modified(home) == before and len(runs(home)[1]) == 15


def test_evaluate_takes_a_policy_from_mlflow_and_agrees_with_the_table(finished, tmp_path):
    home = finished[0]
    uri = f"runs:/{runs(home)[1]['student/consolidation seed 0'].info.run_id}/policy.safetensors"
    assert main(["evaluate", *SMOKE, f"policy={uri}", "condition=dr", f"home={home}", f"out={tmp_path}"]) == 0
    (cell,) = home.glob("stages/*/evaluation-student-dr-*/episodes.csv")
    assert (tmp_path / "episodes.csv").read_text() == cell.read_text()


def test_the_policies_are_registered_with_their_lineage_and_load_by_version(finished):
    client, found = runs(finished[0])
    teacher, student = (client.get_model_version(f"aerograsp-{kind}", "1") for kind in ("teacher", "student"))
    assert len(client.search_model_versions()) == 2
    assert (teacher.run_id, student.run_id) == tuple(
        found[f"{stage} seed 0"].info.run_id for stage in ("teacher/full", "student/consolidation")
    )
    assert (student.tags["teacher"], student.tags["seed"]) == ("models:/aerograsp-teacher/1", "0")
    (copy,) = finished[0].glob("results/*/student-seed0.safetensors")
    settings = load_settings([f"home={finished[0]}"])
    assert find_policy_file("models:/aerograsp-student/1", settings)[1] == copy.read_bytes()
    for uri in ("aerograsp-student/2", "aerograsp-student@champion", "other/1", "aerograsp-student"):
        with pytest.raises(BadInput, match=uri):
            find_policy_file(f"models:/{uri}", settings)


def test_a_registered_policy_loads_through_pyfunc(finished):
    script = "import mlflow, numpy as np; model = mlflow.pyfunc.load_model('models:/aerograsp-teacher/1')\n"
    script += "sizes = {'proprioception': (2, 26), 'privileged': (2, 7), 'surface': (2, 64, 3)}\n"
    script += "print(model.predict({name: np.zeros(size) for name, size in sizes.items()})['action'].shape)"
    environment = {**os.environ, "MLFLOW_TRACKING_URI": store_uri(finished[0])}
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert ran.stdout == "(2, 8)\n", ran.stderr


def test_the_ui_serves_the_store(finished):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = subprocess.Popen(
        [AEROGRASP, "ui", f"home={finished[0]}", f"port={port}"], start_new_session=True
    )
    answers = []

    def answered():
        url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name?experiment_name=aerograsp"
        with suppress(OSError):
            answers.append(json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)))
        return answers

    try:
        wait_for(answered)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert answers[0]["experiment"]["name"] == "aerograsp"


def test_a_failed_seed_gives_status_three_and_the_others_finish(tmp_path):
    stage = Stage("teacher", "approach", 1, teacher_recipe(load_settings(SMOKE), "approach"), {})
    blocked = tmp_path / stage.file("checkpoint-0002.safetensors")
    blocked.mkdir(parents=True)
    swept = run("teacher", "stage=approach", "seeds=[1,2]", *SMOKE, f"home={tmp_path}")
    assert swept.returncode == 3
    assert re.match(
        f"aerograsp: teacher/approach seed 1 failed: cannot write {blocked}: Is a directory",
        swept.stderr.splitlines()[-1],
    )
    statuses = {name: each.info.status for name, each in runs(tmp_path)[1].items()}
    assert (statuses["teacher/approach seed 1"], statuses["teacher/approach seed 2"]) == (
        "FAILED",
        "FINISHED",
    )


def test_a_teacher_with_a_runner_hands_its_cores_on_to_a_student_with_other_resources(tmp_path):
    words = [
        "teacher.resources.learners=1",
        "teacher.resources.runners=1",
        "student.dagger_teacher_shares=[]",
    ]
    trained = run("student", "profile=smoke", *words, f"home={tmp_path}", f"out={tmp_path}")
    assert trained.returncode == 0, trained.stderr
    used = parse_policy((tmp_path / "teacher-seed0.safetensors").read_bytes())[1]["resources"]
    assert (used["learners"], used["runners"]) == (1, min(joblib.cpu_count() - 1, 1))


def test_a_stopped_command_marks_its_runs_killed(tmp_path):
    assert stop_during_closure(tmp_path, signal.SIGTERM, "teacher").returncode == 130
    assert sorted(each.info.status for each in runs(tmp_path)[1].values()) == ["FINISHED", "KILLED", "KILLED"]


def test_a_second_command_in_the_same_home_is_refused(tmp_path, capsys):
    with FileLock(tmp_path / "training.lock"):
        assert main(["teacher", f"home={tmp_path}"]) == 2
    assert "another command is training" in capsys.readouterr().err


def test_a_missing_gpu_is_refused_before_the_teacher_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    refused = run("pipeline", "student.resources.learner_gpus=1", f"home={tmp_path}")
    assert refused.returncode == 2 and "finds no GPU" in refused.stderr and not any(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_training_listens_on_and_connects_to_loopback_alone(tmp_path):
    log = tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto", "-o", log]
    assert run("teacher", "stage=approach", *SMOKE, f"home={tmp_path}", before=strace).returncode == 0
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
