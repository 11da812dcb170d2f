"""What the lab's engineer does when nothing goes wrong."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from aerograsp.envs.robot.design import ROBOT_FILE
from aerograsp.policies.files import dump_policy, parse_policy, weights_digest
from aerograsp.policies.networks.student import Student
from helpers import STUDENT_TERMS

PASSWORD = "not-for-logs"


def test_check_tries_every_node(lab):
    output = lab.run("check", "check", on="laptop").ends_with(0)
    assert re.search(r"node +cores +GPUs +versions +storage +tracking", output)
    for host in lab.workers:
        assert re.search(rf"{host.address} +2 +ok +ok +ok", output)
    assert lab.storage("check").names("") == []


def test_check_names_the_node_that_cannot_use_the_storage_or_has_other_versions(lab):
    (other := lab.hosts["worker2"].folder / "site" / "mujoco-9.9.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: mujoco\nVersion: 9.9\n")
    try:
        output = lab.run("", "check", "storage=runs").ends_with(3)  # a folder of the head alone
    finally:
        shutil.rmtree(other)
    named = re.search(r"on ([\d., ]+): \S+/runs is not the driver's", output)[1]
    assert set(named.split(", ")) == {host.address for host in lab.workers}
    assert re.search(rf"on {lab.hosts['worker2'].address}: mujoco is 9.9, and the driver's 4", output)


def test_a_request_that_the_cluster_cannot_meet_is_refused_with_the_numbers(lab):
    args = ["teacher.resources.learners=1", "teacher.resources.learner_cpus=3"]
    output = lab.run("large", "teacher", *args, on="laptop").ends_with(2)
    assert "asks for 3 cores" in output and "at most 4 cores and 0 GPUs, with room for 0" in output
    assert lab.storage("large").names("") == []


def test_a_cluster_that_can_grow_is_judged_by_its_ceiling(lab):
    args = ["check", "teacher.resources.learners=5", "teacher.resources.learner_cpus=3"]
    assert "at most 20 cores and 2 GPUs, with room for 4" in (
        lab.run("large", *args, AEROGRASP_AUTOSCALE="2x8x1").ends_with(2)
    )
    assert "takes 15 cores" in lab.run("large", *args, AEROGRASP_AUTOSCALE="2x8, 1X4").ends_with(0)


def test_a_job_needs_the_clusters_token(lab):
    output = lab.run("token", "check", on="laptop", RAY_AUTH_TOKEN="another").ends_with(3)
    assert "refused" in output and len(output.splitlines()) == 1


@pytest.fixture(scope="module")
def finished(lab):
    """A pipeline of two seeds, whose laptop died early. Then a second command for its results."""
    config = lab.top / "laptop" / "my settings.yaml"
    config.write_text(
        "seeds: [0, 1]\nteacher: {reward: {hold: 1.25, speeding: -1}}\n"
        "plugins: [mine.py]\nrobot: {mjcf: mine.xml}\n"
    )
    shutil.copy(Path(__file__).parents[2] / "examples" / "own_task.py", config.with_name("mine.py"))
    shutil.copy(ROBOT_FILE, config.with_name("mine.xml"))
    server = lab.mlflow.tracking_uri.replace("//", f"//me:{PASSWORD}@")
    args = ["pipeline", "--config", config]
    first = lab.run("main", *args, on="laptop", MLFLOW_TRACKING_URI=server)
    first.until(lambda: "started" in first.output)
    first.process.send_signal(signal.SIGKILL)
    refused = lab.run("main", *args, MLFLOW_TRACKING_URI=server, on="laptop").ends_with(2)

    job = re.search(r"--follow (\S+)", first.output)[1]
    address = f"--address=http://{lab.hosts['head'].address}:8265"
    log = subprocess.run(
        ["ray", "job", "logs", "--follow", address, job], capture_output=True, text=True
    ).stdout
    again = lab.run("main", *args, "out=results", on="laptop").ends_with(0)
    return refused, log, again


def first_seed(lab):
    return ["--config", lab.top / "laptop" / "my settings.yaml", "seeds=[0]"]


def test_the_job_outlives_the_laptop_and_runs_its_seeds_side_by_side(lab, finished):
    _, log, again = finished
    assert "Table III" in log and "succeeded" in log, log
    events = re.findall(r"^teacher/approach seed \d: (\w+)", log, re.MULTILINE)
    assert events == ["started", "started", "done", "done"]
    assert ": started" not in again and again.count("already done") == 2 * 14
    out = lab.top / "laptop" / "results"
    assert "student" in (out / "table3.md").read_text()
    recipe = parse_policy((out / "teacher-seed1.safetensors").read_bytes())[1]["recipe"]
    assert recipe["world"]["reward"]["hold"] == 1.25
    assert recipe["world"]["plugins"][0]["name"] == "mine.py" and "text" in recipe["world"]["robot"]


def test_the_same_command_is_refused_meanwhile(finished):
    assert "another command is training in s3://lab/main" in finished[0]


def test_the_server_has_each_stage_once_and_the_policies_as_models(lab, finished):
    runs = lab.runs("main")
    assert len(runs) == 1 + 2 * 14 and {run.info.status for run in runs.values()} == {"FINISHED"}
    assert [run.info.status for run in lab.runs("main", "aerograsp").values()] == ["FINISHED"] * 2
    (student,) = lab.mlflow.search_model_versions(
        f"run_id = '{runs['student/consolidation seed 1'].info.run_id}'"
    )
    teacher = lab.mlflow.get_model_version(*student.tags["teacher"].split("/")[1:])
    assert teacher.run_id == runs["teacher/full seed 1"].info.run_id
    assert re.fullmatch(r"[0-9a-f]{40}(-dirty)?|unknown", student.tags["commit"])
    args = [f"policy=models:/{student.name}/{student.version}", "out=scored"]
    lab.run("main", "evaluate", *args, on="laptop").ends_with(0)
    assert (
        json.loads((lab.top / "laptop/scored/summary.json").read_text())["weights"] == student.tags["weights"]
    )


def test_a_changed_setting_trains_again_only_what_it_can_affect(lab, finished):
    before = lab.runs("main")
    args = ["student", *first_seed(lab), "student.consolidation.epochs=1"]
    output = lab.run("main", *args).ends_with(0)
    assert re.findall("(.*): started", output) == ["student/consolidation seed 0"]
    experiment = next(iter(before.values())).info.experiment_id
    mine = f"tags.`aerograsp.storage` = '{lab.storage('main').read('storage.id').decode()}'"
    assert len(lab.mlflow.search_runs([experiment], mine)) == len(before) + 2


def test_one_machine_trains_the_same_weights_as_the_cluster(lab, finished):
    alone = {"RAY_ADDRESS": "", "MLFLOW_TRACKING_URI": ""}
    args = ["teacher", *first_seed(lab), "out=alone"]
    lab.run("alone", *args, on="laptop", **alone).ends_with(0)
    files = (lab.top / "laptop" / folder / "teacher-seed0.safetensors" for folder in ("alone", "results"))
    assert len({weights_digest(parse_policy(file.read_bytes())[0]) for file in files}) == 1
    # With no server, MLflow's own files go to the storage too. Each stage's run has a policy, and the seed's.
    assert sum(name.endswith("policy.safetensors") for name in lab.storage("alone").names("artifacts")) == 5
    output = lab.run("elsewhere", *args[:-1], on="laptop", **alone).ends_with(2)
    assert "keep their files in s3://lab/alone/artifacts" in output


@pytest.mark.long
def test_the_fast_teacher_learns_as_well_as_on_one_machine(lab):
    print(lab.run("fast", "teacher", "profile=fast", "out=fast", on="laptop").ends_with(0))
    for condition, least in (("nominal", 2997), ("dr", 2991)):
        args = [
            "profile=fast",
            "policy=fast/teacher-seed0.safetensors",
            f"condition={condition}",
            "out=fast",
        ]
        print(lab.run("fast", "evaluate", *args, on="laptop").ends_with(0))
        assert pd.read_csv(lab.top / "laptop/fast/episodes.csv")["success"].sum() >= least
    print(weights_digest(parse_policy((lab.top / "laptop/fast/teacher-seed0.safetensors").read_bytes())[0]))


def test_nightly_as_a_job_reports_a_regression_of_a_file_from_the_laptop(lab):
    (lab.top / "laptop" / "idle.safetensors").write_bytes(
        dump_policy(Student(STUDENT_TERMS, estimator_outputs=0), {})
    )
    args = ["nightly", "nightly.train=false", "candidate=idle.safetensors", "out=night"]
    assert "regression in: candidate" in lab.run("nights", *args, on="laptop").ends_with(1)
    cases = ElementTree.parse(lab.top / "laptop" / "night" / "junit.xml").iter("testcase")
    assert {case.get("name"): case.find("failure") is None for case in cases} == {
        "champion": True,
        "candidate": False,
    }


def test_no_secret_is_in_a_log_a_run_or_a_stored_file(lab, finished):
    texts = [command.output.encode() for command in lab.commands]
    texts += [(lab.hosts["mlflow"].folder / "mlflow.db").read_bytes()]
    for host in (lab.hosts["head"], *lab.workers):
        texts += [path.read_bytes() for path in host.folder.glob("ray/session_2*/**/*") if path.is_file()]
    for storage in map(lab.storage, ("main", "mlflow")):
        texts += [storage.read(name) for name in storage.names("")]
    assert len(texts) > 300
    for secret in (*lab.secrets.values(), PASSWORD):
        assert not any(secret.encode() in text for text in texts)
