"""The commands as users run them, on real Ray and MLflow."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import joblib
import pandas as pd
import pytest
from filelock import FileLock
from mlflow import MlflowClient

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.tracking.store import store_uri
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.files import parse_policy

AEROGRASP = str(Path(sys.executable).with_name("aerograsp"))
# One stage is long enough to be stopped in the middle.
SMOKE = ["profile=smoke", "teacher.stages.closure.env_steps=10240"]
NAME = "smoke,closure.env_steps=10240"
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def run(*args, before=(), **options):
    return subprocess.run(
        [*before, AEROGRASP, *map(str, args)], capture_output=True, text=True, timeout=500, **options
    )


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def runs(home, experiment="stages"):
    client = MlflowClient(store_uri(home))
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    assert len({each.info.run_name for each in found}) == len(found)
    return client, {each.info.run_name: each for each in found}


def stop_during_closure(home, how, *args):
    process = subprocess.Popen([AEROGRASP, *args, *SMOKE, f"home={home}"], stderr=subprocess.PIPE, text=True)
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
    progress = r" *(teacher|student|evaluation)/|\d+ stages? left, "
    assert all(re.match(progress, line) for line in resumed.stderr.splitlines())
    assert max(len(line) for line in resumed.stdout.splitlines() if line.startswith("|")) <= 100
    assert "Not the standard scoring: episodes=4, paper_protocol.worlds=2, " in resumed.stdout
    assert "grasp: latch; robot: default; object: the shape cylinder, 40 x 40 x 95 mm" in resumed.stdout
    (out,) = home.glob("results/*")
    assert list(pd.read_csv(out / "table3.csv")["episodes"]) == [12] * 7
    assert {path.stem for path in out.glob("*.safetensors")} == {"teacher-seed0", "bc-seed0", "student-seed0"}


def test_mlflow_holds_one_finished_child_for_each_stage_with_whole_curves(finished):
    client, found = runs(finished[0])
    parent = found[NAME]
    assert len(found) == 1 + 4 + 3 + 7
    assert {each.info.status for each in found.values()} == {"FINISHED"}
    assert {each.data.tags.get("mlflow.parentRunId") for each in found.values()} == {None, parent.info.run_id}
    assert "success_pct/student/dr/mean" in parent.data.metrics
    assert parent.data.params == {
        "profile": "smoke",
        "seeds": "[0]",
        "teacher.stages.closure.env_steps": "10240",
    }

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


@pytest.mark.parametrize("args", [["pipeline"], ["student"], ["teacher", "stage=bridge"]])
def test_after_success_nothing_is_trained_again(finished, args, monkeypatch):
    home, before = finished[0], modified(finished[0])
    monkeypatch.delattr("ray.init")
    assert main([*args, *SMOKE, f"home={home}"]) == 0
    assert modified(home) == before and len(runs(home)[1]) == 15
    (row,) = runs(home, "aerograsp")[1].values()
    assert (row.info.status, row.data.tags["policy"]) == ("FINISHED", "student/consolidation")


def test_a_seeds_run_has_its_changes_its_whole_curves_its_scores_and_its_policy(finished):
    (client, stages), (row,) = runs(finished[0]), runs(finished[0], "aerograsp")[1].values()
    assert row.info.run_name == f"{NAME}/seed0"
    assert row.data.params == {
        "name": NAME,
        "seed": "0",
        "profile": "smoke",
        "teacher.stages.closure.env_steps": "10240",
    }

    def curve(run, name):
        return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, name))

    parts = [stages[f"teacher/{name} seed 0"] for name in ("approach", "closure", "bridge", "full")]
    for name in ("loss/value", "validation/success"):
        assert curve(row, f"teacher/{name}") == [point for part in parts for point in curve(part, name)]
    assert [step for step, _ in curve(row, "student/loss/gripper")] == [1, 2, 3, 4, 5]
    (out,) = finished[0].glob("results/*/table3.csv")
    table = pd.read_csv(out)
    for cell in table.itertuples():
        assert row.data.metrics[f"success_pct/{cell.policy}/{cell.condition}"] == cell.success_pct
    assert len(client.load_table(row.info.experiment_id, "table3.json")) == len(table)
    settings = load_settings([f"home={finished[0]}"])
    stored = find_policy(f"runs:/{row.info.run_id}/policy.safetensors", settings, EnvConfigs.of(settings))[1]
    assert stored == out.with_name("student-seed0.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["latest", NAME, f"{NAME}/seed0"])
def test_a_policy_is_found_by_its_runs_name(finished, name):
    settings = resolve("export", [f"policy={name}", f"home={finished[0]}"])[0]
    (file,) = finished[0].glob("results/*/student-seed0.safetensors")
    assert find_policy(settings.policy, settings, EnvConfigs.of(settings))[1] == file.read_bytes()
    with pytest.raises(BadInput, match="no policy file"):
        resolve("export", [f"policy={NAME}/seed1", f"home={finished[0]}"])


def test_runs_lists_the_experiment_with_its_scores_and_its_size(finished, capsys):
    assert main(["runs", f"home={finished[0]}"]) == 0
    output = capsys.readouterr().out
    size = sum(path.stat().st_size for path in finished[0].glob("stages/*/*/[!.]*"))
    (table,) = finished[0].glob("results/*/table3.csv")
    rate = pd.read_csv(table)["success_pct"].iloc[-1]
    assert re.search(
        rf" 0 .* {rate:.2f}% +{size / 1e6:.1f} MB +{NAME}\n +changed: closure.env_steps=10240\n", output
    )


def test_a_dry_run_says_what_would_run_and_why_and_changes_nothing(finished, tmp_path, capsys):
    before = files_in(finished[0])
    assert main(["pipeline", *SMOKE, "student.dagger.epochs=3", "dry_run=true", f"home={finished[0]}"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[4:7] == [
        "reuse  student/bc seed 0: already done",
        "train  student/dagger1 seed 0: running again, since schedule.epochs changed",
        "train  student/consolidation seed 0: it starts from a stage that has yet to run",
    ]
    assert lines[-1].startswith("5 of 14 stages would run") and files_in(finished[0]) == before
    assert main(["teacher", "dry_run=true", f"home={tmp_path / 'new'}"]) == 0
    assert "it has not been run before" in capsys.readouterr().out and not any(tmp_path.iterdir())


def test_after_clean_nothing_is_trained_again_and_a_later_stage_gets_its_shards_back(
    finished, tmp_path, capsys, monkeypatch
):
    home = shutil.copytree(finished[0], tmp_path / "home")
    monkeypatch.delattr("ray.init")
    before = {path: path.read_bytes() for path in home.glob("stages/*/*/[!.]*")}
    assert main(["clean", "dry_run=true", f"home={home}"]) == 0 and all(path.exists() for path in before)
    assert main(["clean", f"home={home}"]) == 0
    gone = [path for path in before if not path.exists()]
    assert {path.name.partition("-")[0] for path in gone} == {"shard", "checkpoint"}
    assert f"Freed {sum(len(before[path]) for path in gone) / 1e6:.1f} MB" in capsys.readouterr().out
    assert not any(home.glob("stages/*/*/shard-*")) and main(["pipeline", *SMOKE, f"home={home}"]) == 0

    assert main(["student", *SMOKE, "student.consolidation.epochs=1", "debug=true", f"home={home}"]) == 0
    assert capsys.readouterr().err.count("collecting its shards again") == 2
    needed = [
        path for path in gone if path.name.startswith("shard") and "consolidation" not in path.parent.name
    ]
    assert len(needed) == 2 and all(path.read_bytes() == before[path] for path in needed)


def test_evaluate_takes_a_policy_from_mlflow_and_agrees_with_the_table(finished, tmp_path):
    home = finished[0]
    uri = f"runs:/{runs(home)[1]['student/consolidation seed 0'].info.run_id}/policy.safetensors"
    assert (
        main(
            ["evaluate", "profile=smoke", f"policy={uri}", "condition=dr", f"home={home}", f"out={tmp_path}"]
        )
        == 0
    )
    (cell,) = home.glob("stages/*/evaluation-student-dr-*/episodes.csv")
    assert (tmp_path / "episodes.csv").read_text() == cell.read_text()
    client, found = runs(home, "evaluations")
    tracked = found[f"{NAME}/seed0,dr,smoke"]
    assert tracked.data.metrics["episodes"] == 12 and tracked.data.params["policy"] == uri
    assert (
        Path(client.download_artifacts(tracked.info.run_id, "episodes.csv")).read_text() == cell.read_text()
    )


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
    assert (
        find_policy("models:/aerograsp-student/1", settings, EnvConfigs.of(settings))[1] == copy.read_bytes()
    )
    for uri in ("aerograsp-student/2", "aerograsp-student@champion", "other/1", "aerograsp-student"):
        with pytest.raises(BadInput, match=uri):
            find_policy(f"models:/{uri}", settings, EnvConfigs.of(settings))


def test_a_registered_policy_loads_through_pyfunc(finished):
    script = "import mlflow, numpy as np; model = mlflow.pyfunc.load_model('models:/aerograsp-teacher/1')\n"
    script += "sizes = {'proprioception': (2, 26), 'privileged': (2, 7), 'surface': (2, 64, 3)}\n"
    script += "print(model.predict({name: np.zeros(size) for name, size in sizes.items()})['action'].shape)"
    environment = {**os.environ, "MLFLOW_TRACKING_URI": store_uri(finished[0])}
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert ran.stdout == "(2, 8)\n", ran.stderr


@pytest.mark.parametrize(
    ("command", "name"), [("pipeline", "table3.md"), ("student", "bc-seed0.safetensors")]
)
def test_training_replaces_only_its_own_files_in_out(finished, tmp_path, capsys, monkeypatch, command, name):
    monkeypatch.delattr("ray.init")
    args = [command, *SMOKE, f"home={finished[0]}", f"out={tmp_path}"]
    assert main(args) == main(args) == 0
    written = (tmp_path / name).read_bytes()
    (tmp_path / name).write_text("mine")
    assert main(args) == 2 and f"{name} was not written by aerograsp" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"
    assert main([*args, "overwrite=true"]) == 0 and (tmp_path / name).read_bytes() == written
    # Another first stage gives another teacher, and that is refused before anything is trained.
    assert main([*args, "teacher.stages.approach.env_steps=512"]) == 2
    assert "teacher-seed0.safetensors is another trained policy" in capsys.readouterr().err


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_moved_home_opens_and_a_copy_trains_into_itself(finished, tmp_path, monkeypatch):
    original = finished[0]
    run_id = runs(original)[1]["student/consolidation seed 0"].info.run_id
    copy = shutil.copytree(original, tmp_path / "copy")
    before = files_in(original)
    with monkeypatch.context() as patch:
        patch.delattr("ray.init")
        # It is a new experiment, with a run and files of its own, whose stages are all done.
        assert main(["teacher", *SMOKE, "teacher.checkpoints_per_validation=7", f"home={copy}"]) == 0
        assert main(["promote", "profile=smoke", "nightly.episodes=1", "policy=teacher", f"home={copy}"]) == 0
    assert files_in(original) == before

    moved = copy.rename(tmp_path / "moved é 50%")
    original.rename(away := original.with_name("away"))
    try:
        for uri in ("models:/aerograsp-student/1", f"runs:/{run_id}/policy.safetensors"):
            args = [f"policy={uri}", "episodes=1", "eval_seeds=[7]", f"home={moved}"]
            assert main(["evaluate", *args]) == 0
    finally:
        away.rename(original)
    client = MlflowClient(store_uri(moved), store_uri(moved))
    sources = [each.source for each in client.search_model_versions()]
    assert len(sources) == 3 and all(each.startswith(moved.as_uri()) for each in sources)


@pytest.mark.slow
def test_the_ui_prints_the_address_of_the_runs_once_it_answers_and_stops_cleanly(finished):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        args = ["ui", f"home={finished[0]}", f"port={(port := spare.getsockname()[1])}"]
        assert main(args) == 2
    experiment = runs(finished[0], "aerograsp")[1].popitem()[1].info.experiment_id
    with subprocess.Popen([AEROGRASP, *args], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"Open http://127.0.0.1:{port}/#/experiments/{experiment}/runs" in server.stdout.readline()
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id={experiment}"
            assert json.load(browser.open(url))["experiment"]["name"] == "aerograsp"
            assert b"machine_learning" in browser.open(f"http://127.0.0.1:{port}/").read()
        finally:
            server.terminate()
    assert server.returncode == 0
    socket.create_server(("127.0.0.1", port)).close()  # Nothing holds the port any more.


@pytest.mark.slow
def test_a_failed_seed_gives_status_three_and_the_others_finish(tmp_path):
    stage = Stage("teacher", "approach", 1, Recipes.of(load_settings(SMOKE)).teacher["approach"], {})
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
    rows = runs(tmp_path, "aerograsp")[1]
    assert [rows[f"{NAME}/seed{seed}"].info.status for seed in (1, 2)] == ["FAILED", "FINISHED"]
    assert re.search(r"\| 1 +\| - +\|\n\| 2 +\| [\d.]+ +\|\n\| mean +\| - ", swept.stdout)


@pytest.mark.slow
def test_a_teacher_with_a_runner_hands_its_cores_on_to_a_student_with_other_resources(tmp_path):
    args = [
        "teacher.resources.learners=1",
        "teacher.resources.runners=1",
        "student.dagger_teacher_shares=[]",
    ]
    trained = run("student", "profile=smoke", *args, f"home={tmp_path}", f"out={tmp_path}")
    assert trained.returncode == 0, trained.stderr
    used = parse_policy((tmp_path / "teacher-seed0.safetensors").read_bytes())[1]["resources"]
    assert (used["learners"], used["runners"]) == (1, min(joblib.cpu_count() - 1, 1))


@pytest.mark.slow
def test_a_stopped_command_marks_its_runs_killed(tmp_path):
    assert stop_during_closure(tmp_path, signal.SIGTERM, "teacher").returncode == 130
    assert sorted(each.info.status for each in runs(tmp_path)[1].values()) == ["FINISHED", "KILLED", "KILLED"]


def test_a_second_command_in_the_same_home_is_refused(tmp_path, capsys):
    with FileLock(tmp_path / "training.lock"):
        assert main(["teacher", f"home={tmp_path}"]) == 2
    assert "another command is training" in capsys.readouterr().err


@pytest.mark.slow
def test_a_missing_gpu_is_refused_before_the_teacher_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    refused = run("pipeline", "student.resources.learner_gpus=1", f"home={tmp_path}")
    assert refused.returncode == 2 and "finds no GPU" in refused.stderr and not any(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.slow
def test_training_listens_on_and_connects_to_loopback_alone_and_leaves_no_temporary_file(tmp_path):
    log = tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto", "-o", log]
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # It is short enough for Ray's sockets.
        environment = {name: value for name, value in os.environ.items() if "TORCHINDUCTOR" not in name}
        args = ["teacher", "stage=approach", *SMOKE, f"home={tmp_path}"]
        assert run(*args, before=strace, env=environment | {"TMPDIR": scratch}).returncode == 0
        assert not list(Path(scratch).iterdir())
    addresses = addresses_in(log)
    assert addresses and addresses <= LOOPBACK


def addresses_in(log):
    return set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text()))


def run_without_a_network(script, log):
    """Return the finished process, and the addresses that it bound, connected or sent to."""
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto", "-o", log]
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    ran = subprocess.run([*alone, *strace, sys.executable, "-c", script], capture_output=True, text=True)
    return ran, addresses_in(log)


@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("ip")), reason="needs strace and ip")
@pytest.mark.slow
def test_ray_stays_on_loopback_in_a_program_that_imported_it_first(tmp_path):
    """With no network to reach, in case it tried."""
    script = "import ray; from aerograsp.pipeline.cluster.local import local_ray\n"
    script += "with local_ray(): print(ray.get(ray.remote(lambda: 5).remote()))"
    ran, addresses = run_without_a_network(script, tmp_path / "calls")
    assert ran.stdout == "5\n", ran.stderr
    assert addresses <= LOOPBACK


@pytest.mark.slow
def test_odd_names_a_long_tmpdir_and_a_closed_pipe_do_not_stop_training(tmp_path):
    (scratch := tmp_path / ("t" * 75)).mkdir()
    (config := tmp_path / "odd.yaml").write_text(
        "conditions: {dr+wind: {gust_n: 0.5}, ../a//" + "b" * 300 + ": {}}\n"
        "shapes: {bottle (0.5L): {mass: 0.1, parts: [{kind: cylinder, width: 0.05, height: 0.2}]}}\n"
        "object.shape: bottle (0.5L)\nteacher.stages.approach.conditions: {dr+wind: 1}\n"
    )
    args = ["teacher", "--config", config, "stage=approach", *SMOKE, f"home={tmp_path}"]
    read_end, write_end = os.pipe()
    os.close(read_end)
    environment = {**os.environ, "TMPDIR": str(scratch)}
    assert (
        subprocess.run([AEROGRASP, *args], stdout=write_end, stderr=write_end, env=environment).returncode
        == 0
    )
    found = runs(tmp_path)[1]
    assert {each.info.status for each in found.values()} == {"FINISHED"}
    (parent,) = (each for name, each in found.items() if name.startswith("smoke,"))
    assert parent.data.params["conditions.dr_2B_wind.gust_n"] == "0.5"


@pytest.mark.parametrize(
    ("death", "retries", "cause"),
    [("sys.exit(4)", 0, "the reward term fatal raised SystemExit(4)"), ("os._exit(4)", 1, "no node lost")],
)
@pytest.mark.slow
def test_a_worker_that_is_certain_to_die_is_not_taken_for_a_lost_node(tmp_path, death, retries, cause):
    (plugin := tmp_path / "fatal.py").write_text(
        "import os, sys\nfrom aerograsp.envs.plugins import term\n"
        f"@term\ndef fatal(now):\n    print('about to die')\n"
        f"    return {death} if len(now.failed) <= 16 else 0\n"
    )
    args = [f"plugins=[{plugin}]", "teacher.reward.fatal=1", "stage=approach", f"home={tmp_path}"]
    failed = run("teacher", *SMOKE, *args)
    assert failed.returncode == 3 and cause in failed.stderr.splitlines()[-1], failed.stderr
    assert failed.stderr.count("going on from") == retries and "node was lost" not in failed.stderr
    (folder,) = tmp_path.glob("stages/*/*")
    assert f"its traceback and output are in {folder}" in failed.stderr and (folder / "error.txt").exists()
    if not retries:
        client, found = runs(tmp_path)
        outputs = [
            each.path
            for each in client.list_artifacts(found["teacher/approach seed 0"].info.run_id)
            if "output" in each.path
        ]
        assert outputs and all("about to die" in (folder / name).read_text() for name in outputs)


@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("ip")), reason="needs strace and ip")
@pytest.mark.slow
def test_the_dashboard_answers_on_loopback_alone(tmp_path):
    script = "import socket; from aerograsp.pipeline.cluster.local import local_ray\n"
    script += "with local_ray(dashboard=True): socket.create_connection(('127.0.0.1', 8265)).close()"
    ran, addresses = run_without_a_network(script, tmp_path / "calls")
    assert ran.returncode == 0 and "http://127.0.0.1:8265" in ran.stderr, ran.stderr
    assert addresses <= LOOPBACK
