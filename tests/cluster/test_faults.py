"""What goes wrong in a shared lab, done for real."""

import json
import random
import re
import signal
import subprocess
import time
from collections import defaultdict

import psutil
import pytest
import torch

from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.checkpoints import Checkpoints, read_checkpoint
from aerograsp.pipeline.tune.plans import Recipes

STAGES = 14


def long_stage(checkpoints):
    return ["teacher", "stage=approach", f"teacher.stages.approach.env_steps={512 * checkpoints}"]


def progress(storage):
    """Each stage's latest checkpoint, and infinity once it has its result."""
    latest = defaultdict(int)
    for folder, _, name in (key.rpartition("/") for key in storage.names("stages")):
        number = re.fullmatch(r"checkpoint-(\d+)\.safetensors", name)
        latest[folder] = max(
            latest[folder], float("inf") if name == "result.json" else int(number[1]) if number else 0
        )
    return latest


def after_more_checkpoints(command, storage, count=2):
    def furthest():
        return max(progress(storage).values(), default=0)

    goal = furthest() + count
    assert command.until(lambda: furthest() >= goal) and furthest() < float("inf")


def assert_mlflow_has_all_of_it_once(lab, prefix):
    storage, runs = lab.storage(prefix), lab.runs(prefix)
    by_key = {run.data.tags["aerograsp.key"]: run.info.run_id for run in runs.values()}
    assert {run.info.status for run in runs.values() if "stage" in run.data.tags} == {"FINISHED"}
    assert "RUNNING" not in {run.info.status for run in runs.values()}
    assert len(progress(storage)) == sum("stage" in run.data.tags for run in runs.values())
    for folder in progress(storage):
        result, run_id = json.loads(storage.read(f"stages/{folder}/result.json")), by_key[folder[-16:]]
        for name in {name for _, row in result["history"] for name in row if "/reward/" not in name}:
            logged = [(point.step, point.value) for point in lab.mlflow.get_metric_history(run_id, name)]
            assert sorted(logged) == sorted(
                (step, row[name]) for step, row in result["history"] if name in row
            )
        expected = {name for name in result["files"] if not name.startswith(("checkpoint", "shard"))}
        found = {each.path for each in lab.mlflow.list_artifacts(run_id)}
        assert {name for name in found if not name.startswith(("MLmodel", "output"))} == expected | {
            "config.json"
        }


def worker_group(lab):
    return [
        each
        for host in lab.workers
        for title in ("Worker", "Runner", "StageTrial")
        for each in host.processes(f"ray::{title}")
    ]


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.long)])
def test_a_driver_killed_at_random_moments_finishes_and_never_goes_back(lab, kills):
    prefix = f"kills{kills}"
    rng, storage, seed, hit = random.Random(5), lab.storage(prefix), 0, []
    for moment in sorted(rng.uniform(i, i + 1) * STAGES / kills for i in range(kills)):
        while sum(each == float("inf") for each in progress(storage).values()) > STAGES * (seed + 1) - 2:
            lab.run(prefix, "pipeline", f"seeds=[{seed}]").ends_with(0)  # too little is left for a kill
            seed += 1
        before, command = progress(storage), lab.run(prefix, "pipeline", f"seeds=[{seed}]")
        command.until(
            lambda c=command, m=moment: (
                "started" in c.output and c.output.count("done") >= min(int(m), STAGES - 3)
            )
        )
        time.sleep(2 * (moment % 1))
        (driver,) = lab.hosts["head"].processes("aerograsp pipeline")
        driver.kill()
        assert command.process.wait() == -signal.SIGKILL
        hit.append(re.findall("(.*): started", command.output)[-1])
        after = progress(storage)
        assert all(after[folder] >= number for folder, number in before.items())
        # What a run had logged it does not do again, so at most the iteration under way was lost.
        assert not any("superseded" in name for name in lab.runs(prefix))
    print("killed during:", hit)
    assert "Table III" in lab.run(prefix, "pipeline", f"seeds=[{seed}]").ends_with(0)
    assert_mlflow_has_all_of_it_once(lab, prefix)
    assert not any("superseded" in name for name in lab.runs(prefix))


def test_training_goes_on_after_a_runner_and_then_a_node_has_died(lab):
    """Its two learners and two runners fill both workers, so it waits for the node that takes the place."""
    storage = lab.storage("deaths")
    command = lab.run("deaths", *long_stage(30), "teacher.resources.runners=1")
    after_more_checkpoints(command, storage)
    next(each for host in lab.workers for each in host.processes("ray::Runner")).kill()
    command.until(lambda: "going on from the last good checkpoint" in command.output)
    after_more_checkpoints(command, storage)
    lab.hosts["worker2"].die()
    lab.start_node("worker2")
    assert command.ends_with(0).count("going on from the last good checkpoint") >= 2
    assert_mlflow_has_all_of_it_once(lab, "deaths")


def test_a_trial_moves_to_the_node_that_is_left(lab):
    storage = lab.storage("moves")
    command = lab.run("moves", *long_stage(30))
    after_more_checkpoints(command, storage)
    lost = next(host for host in lab.workers if host.processes("ray::Worker"))
    lost.die()
    try:
        assert "was lost" in command.ends_with(0)
    finally:
        lab.start_node(lost.name)
    assert_mlflow_has_all_of_it_once(lab, "moves")


def test_with_no_worker_up_check_waits_for_one_only_where_the_cluster_can_grow(lab):
    for host in lab.workers:
        host.die()
    try:
        lab.until_nodes(1)
        assert "has no worker" in lab.run("empty", "check").ends_with(3)
        command = lab.run("empty", "check", AEROGRASP_AUTOSCALE="2x2")
        command.until(lambda: "Waiting for" in command.output)
    finally:
        lab.start_node("worker1"), lab.start_node("worker2")
    assert re.search(rf"{lab.workers[0].address} +2 +ok +ok +ok", command.ends_with(0))


def test_nothing_is_lost_while_mlflow_and_then_s3_are_away_for_a_minute(lab):
    """With three learners, which no one node can hold."""
    storage = lab.storage("outages")
    command = lab.run("outages", *long_stage(30), "teacher.resources.learners=3")
    after_more_checkpoints(command, storage)
    assert all(host.processes("ray::Worker") for host in lab.workers)
    lab.hosts.pop("mlflow").die()
    time.sleep(60)
    lab.start_mlflow()
    after_more_checkpoints(command, storage, 4)
    lab.hosts["s3"].plug("down")
    time.sleep(60)
    lab.hosts["s3"].plug("up")
    output = command.ends_with(0)
    assert re.search("MLflow at .* is unreachable", output) and "s3://lab/outages is unreachable" in output
    assert "going on from" not in output
    assert_mlflow_has_all_of_it_once(lab, "outages")


@pytest.mark.parametrize(("on", "how"), [("laptop", signal.SIGINT), ("head", signal.SIGTERM)])
def test_a_stop_marks_the_runs_killed_and_leaves_the_cluster_running_and_empty(lab, on, how):
    storage = lab.storage(f"stop-{on}")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
    command = lab.run(f"stop-{on}", *long_stage(9999), on=on)
    signal.signal(signal.SIGINT, before)
    after_more_checkpoints(command, storage)
    assert worker_group(lab)
    (command.process if on == "laptop" else lab.hosts["head"].processes("aerograsp teacher")[0]).send_signal(
        how
    )
    command.ends_with(130)
    assert [run.info.status for run in lab.runs(f"stop-{on}").values()] == ["KILLED"] * 2
    assert not psutil.wait_procs(worker_group(lab), timeout=30)[1] and not storage.exists("training.lock")
    assert not lab.hosts["head"].processes(" teacher ")
    assert all(host.processes("raylet") for host in lab.workers)


def test_one_seed_of_three_fails_and_a_truncated_checkpoint_does_not(lab):
    storage, recipe = lab.storage("seeds"), Recipes.of(load_settings(["profile=smoke"])).teacher["approach"]
    unfit, truncated = (Stage("teacher", "approach", seed, recipe, {}) for seed in (1, 2))
    Checkpoints(storage, unfit.folder).write(1, {"policy/of another network": torch.zeros(1)}, {})
    storage.write(truncated.file("checkpoint-0001.safetensors"), b"half a file")
    args = ["teacher", "stage=approach", "seeds=[0,1,2]", "teacher.resources.learners=1"]
    output = lab.run("seeds", *args).ends_with(3)
    assert re.search(r"seed 2: s3://\S+checkpoint-0001.safetensors is damaged", output)
    assert output.splitlines()[-1].startswith("aerograsp: teacher/approach seed 1 failed")
    runs = [lab.runs("seeds")[f"teacher/approach seed {seed}"].info for seed in range(3)]
    assert [run.status for run in runs] == ["FINISHED", "FAILED", "FINISHED"]
    assert "error.txt" in {each.path for each in lab.mlflow.list_artifacts(runs[1].run_id)}
    Checkpoints(storage, unfit.folder).keep_only([])
    assert re.findall("(.*): started", lab.run("seeds", *args).ends_with(0)) == [unfit.title]


def test_a_full_disk_is_named_and_the_same_command_goes_on_once_there_is_room(s3):
    (disk := s3.top / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "none", disk], check=True)
    args, alone = (
        [*long_stage(3), f"storage={disk}", "home=full"],
        {"RAY_ADDRESS": "", "MLFLOW_TRACKING_URI": ""},
    )
    try:
        output = s3.run("", *args, on="laptop", **alone).ends_with(3)
        assert re.search(r"cannot write \S+checkpoint-\d+.safetensors: No space left on device", output)
        (folder,) = disk.glob("stages/*/*")
        assert list(folder.glob("checkpoint-*")) and not list(disk.rglob("*.partial"))
        subprocess.run(["mount", "-o", "remount,size=99m", disk], check=True)
        good = sorted(folder.glob("checkpoint-*"))[-1]
        earlier = read_checkpoint(Folder(folder), good.name)[1]["history"]
        s3.run("", *args, on="laptop", **alone).ends_with(0)
        assert json.loads((folder / "result.json").read_text())["history"][: len(earlier)] == earlier
    finally:
        subprocess.run(["umount", disk], check=True)
