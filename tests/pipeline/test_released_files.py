"""What release 0.7.0 stored still opens. tests/data/release-0.7.0/README.md says how it was made."""

import json
import shutil
from pathlib import Path

import mlflow
import onnxruntime
import pandas as pd
import pytest
import torch

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.stages.stage import read_result
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.studies.findings import Findings
from aerograsp.pipeline.training.checkpoints import read_checkpoint
from aerograsp.pipeline.training.distillation.collectors import collect_labelled_rollouts
from aerograsp.pipeline.training.distillation.dataset import read_shard
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.policies.files import parse_policy, weights_digest
from aerograsp.policies.runtime import Runtime, State
from helpers import finish, policy_of, start, student_stage, teacher_stage


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(
        Path(__file__).parents[1] / "data/release-0.7.0/files.tar.xz", folder, filter="data"
    )
    return folder


def teacher_result(old):
    (path,) = old.glob("home/stages/*/*/result.json")
    return read_result(Folder(old / "home"), path.relative_to(old / "home").as_posix())[0]


def test_a_homes_champion_flies_the_episodes_that_it_flew_then(old):
    before = pd.read_csv(old / "evaluation" / "episodes.csv")
    args = ["policy=models:/aerograsp-teacher@champion", "condition=dr", f"home={old / 'home'}"]
    assert main(["evaluate", "profile=smoke", *args, f"out={old / 'evaluation'}"]) == 0
    assert "scored" in json.loads((old / "evaluation" / "summary.json").read_text())
    pd.testing.assert_frame_equal(pd.read_csv(old / "evaluation" / "episodes.csv"), before, atol=1e-3)


def test_training_goes_on_from_its_result_and_its_checkpoint(old, tmp_path):
    home, result = shutil.copytree(old / "home", tmp_path / "home"), teacher_result(old)
    assert weights_digest(result.policy(Folder(home))) == result.weights and len(result.history) == 3
    trainer = start(teacher_stage("closure", previous=result), home)
    stored = read_checkpoint(Folder(home), result.checkpoint)[0]
    torch.testing.assert_close(trainer.learner.snapshot(), stored, rtol=0, atol=0)
    assert finish(trainer).env_steps == 512 + 1024


@torch.no_grad()
def test_its_shard_has_the_fields_of_a_new_one(old):
    student = parse_policy((old / "export" / "policy.safetensors").read_bytes())[0]
    teacher, recipe = teacher_result(old).policy(Folder(old / "home")), student_stage("bc").recipe
    rollout = Rollout(recipe.env_config, recipe.imitation.worlds, seed=0)
    new = next(collect_labelled_rollouts(rollout, student, torch.Generator(), teacher=teacher, recipe=recipe))
    stored = read_shard(Folder(old), "shard-0000.safetensors")
    assert {name: each.shape for name, each in stored.items()} == {name: new[name].shape for name in new}


@torch.no_grad()
def test_its_student_acts_as_its_exported_graph_does_in_pytorch_in_pyfunc_and_in_the_runtime(old):
    student = parse_policy((old / "export" / "policy.safetensors").read_bytes())[0]
    rollout = Rollout(student_stage("bc").recipe.env_config, 1, seed=0)
    observation = {key: rollout.env.observation[key] for key in student.observation_keys}
    session = onnxruntime.InferenceSession(old / "export" / "policy.onnx")
    expected, _ = session.run(None, observation | {"memory": torch.zeros(1, 128).numpy()})
    assert Actor(student, 1).act(observation, rollout.episode_starts).numpy() == pytest.approx(
        expected, abs=1e-5
    )
    model = mlflow.pyfunc.load_model(str(old / "export"))
    assert model.predict(observation)["action"] == pytest.approx(expected, abs=1e-5)
    level = State([0, 0, 0], [0, 0, 0], [0, 0, -1], 1.0, [0, 0.6, -0.6], [0, 0])
    assert 0 < Runtime(old / "export").step(level, {}).throttle < 1


def test_its_findings_lose_nothing(old):
    data = (old / "findings.json").read_bytes()
    findings = Findings.parse(data)
    assert len(findings.by_run) == 57 and findings.dump().encode() == data


@pytest.mark.slow
def test_nightly_uses_its_baseline_and_reports_all_that_it_reported_then(old):
    before = json.loads((old / "nightly" / "nightly.json").read_text())
    args = ["candidate=models:/aerograsp-teacher/1", "nightly.train=false", "nightly.episodes=6"]
    assert main(["nightly", "profile=smoke", *args, f"home={old / 'home'}", f"out={old / 'nightly'}"]) == 0
    after = json.loads((old / "nightly" / "nightly.json").read_text())
    assert after.keys() > before.keys() and after["champion"] == before["champion"]
    assert after["verdicts"] == before["verdicts"]


def test_its_home_lists_its_experiments_finds_its_policy_and_is_cleaned_with_no_loss(old, tmp_path, capsys):
    home = shutil.copytree(old / "home", tmp_path / "home")
    assert main(["runs", f"home={home}"]) == main(["clean", f"home={home}"]) == 0
    output = capsys.readouterr().out
    assert "smoke-7507852286fd69cb" in output and "0 shards (0.0 MB) and 1 spare checkpoints" in output
    for name in ("latest", "smoke-7507852286fd69cb"):
        assert (
            weights_digest(policy_of(resolve("export", [f"policy={name}", f"home={home}"])[0]))
            == teacher_result(old).weights
        )
