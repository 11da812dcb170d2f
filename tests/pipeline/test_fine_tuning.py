"""Training that starts from a policy."""

import shutil

import pytest
import torch
import trimesh
from mlflow import MlflowClient

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.tracking.store import store_uri
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import dump_policy, parse_policy, weights_digest
from helpers import start

NEW_INPUTS = """from aerograsp.envs.mdp.observation_term import ObservationTerm, Scale
height = ObservationTerm("height", lambda now: now.base[:, 2:], (1,), "m", "both", Scale(0.5), GROUP)
place = ObservationTerm("place", lambda now: now.base[:, :2], (2,), "m", "both")
"""


def shipped(name):
    return parse_policy(shipped_policies()[name].read_bytes())[0]


def test_a_students_own_settings_and_its_teacher_become_the_defaults():
    settings = resolve("student", ["init=generalist", "student.imitation.near_weight=4"])[0]
    assert (settings.init_teacher, settings.grasp, settings.object.shape) == (
        "generalist_teacher",
        "contact",
        "procedural",
    )
    imitation, weights = settings.student.imitation, settings.student.dagger.conditions
    assert (imitation.slow_units, imitation.near_weight, weights["harsh"], weights["field"]) == (
        24,
        4,
        0.18,
        0.24,
    )
    assert list(Recipes.of(settings).student) == ["dagger1", "dagger2", "consolidation"]


@pytest.mark.parametrize("name", ["teacher", "generalist_teacher", "carrier_teacher"])
def test_a_teacher_goes_on_in_the_env_of_its_last_stage(name):
    (recipe,) = Recipes.of(resolve("teacher", [f"init={name}"])[0]).teacher.values()
    trained = parse_policy(shipped_policies()[name].read_bytes())[1]["recipe"]["world"]
    assert (recipe.env_config.reward, recipe.env_config.task) == (
        trained["reward"],
        trained.get("task", "lift"),
    )
    assert sorted(weight for _, weight in recipe.env_config.conditions) == sorted(
        weight for _, weight in trained["conditions"]
    )


@pytest.mark.parametrize(("name", "group"), [("teacher", "proprioception"), ("student", None)])
def test_with_new_inputs_the_first_network_acts_as_the_old_one(tmp_path, name, group):
    (plugin := tmp_path / "inputs.py").write_text(NEW_INPUTS.replace("GROUP", repr(group)))
    recipes = Recipes.of(resolve(name, ["profile=smoke", f"init={name}", f"plugins=[{plugin}]"])[0])
    for policy in recipes.given.values():
        policy.store(Folder(tmp_path))
    stage_name, recipe = next(iter(getattr(recipes, name).items()))
    new, old = (
        start(Stage(name, stage_name, 0, recipe, recipes.parents), tmp_path).learner.policy,
        shipped(name),
    )
    assert {"height", "place"} == {term.name for term in new.terms} - {term.name for term in old.terms}
    rollout, actors = Rollout(recipe.env_config, 3, seed=0), (Actor(new, 3), Actor(old, 3))
    for step in rollout.run(actors[0].act, 10):
        before = step.observation | {"proprioception": step.observation["proprioception"][:, :26]}
        torch.testing.assert_close(step.action, actors[1].act(before, step.episode_starts), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (
            "init=teacher robot.arm.joints=[elbow_pitch]",
            "reads 3 values of the observation arm, which now has 1",
        ),
        ("init=teacher network.gru=64", "has network.gru=128, not 64"),
        ("init=generalist_teacher teacher.direction=false", "reads the observation direction"),
        ("init=student robot.cameras.body.enabled=false", "reads the observation body_quality"),
        ("init=student init_teacher=generalist_teacher", "other observation terms: altitude, displacement"),
        (
            "init=generalist init_teacher=teacher position_input=altitude",
            "reads the observation displacement",
        ),
        ("init=student init_teacher=student", "must be a teacher"),
        ("init=student robot.gripper.opening=0.12", "trained for another robot"),
        ("init=teacher init_teacher=teacher", "is for a student"),
        ("init=student student.bc.epochs=3", "that stage does not run"),
        ("init_teacher=teacher", "no effect without init"),
    ],
)
def test_a_real_mismatch_is_refused_by_name_before_any_work(tmp_path, capsys, args, reason):
    assert main(["student", *args.split(), f"home={tmp_path / 'runs'}"]) == 2
    assert reason in capsys.readouterr().err and not (tmp_path / "runs").exists()


def test_the_start_is_part_of_the_identity_by_its_weights(tmp_path):
    policy, provenance = parse_policy(shipped_policies()["teacher"].read_bytes())
    copy = shutil.copy(shipped_policies()["teacher"], tmp_path / "copy.safetensors")
    policy.log_std.data += 0.1
    (other := tmp_path / "other.safetensors").write_bytes(dump_policy(policy, provenance))

    def key(name):
        recipes = Recipes.of(resolve("teacher", [f"init={name}"])[0])
        return Stage("teacher", "full", 0, recipes.teacher["full"], recipes.parents).key

    assert key("teacher") == key(copy) != key(other)


@pytest.mark.slow
def test_a_student_is_fine_tuned_on_meshes_with_its_lineage_and_can_be_fine_tuned_again(tmp_path, capsys):
    (things := tmp_path / "things").mkdir()
    trimesh.creation.box([0.06, 0.04, 0.12]).export(things / "box.stl")
    args = ["profile=smoke", "object.procedural.training_count=5", "debug=true", f"home={tmp_path}"]
    assert main(["pipeline", "init=generalist", f"object.meshes={things}", *args]) == 0
    output = capsys.readouterr()
    assert "teacher/" not in output.err and "| box.stl " in output.out
    (version,) = MlflowClient(store_uri(tmp_path), store_uri(tmp_path)).search_model_versions()
    assert (version.tags["init"], version.tags["init_weights"]) == (
        "generalist",
        weights_digest(shipped("generalist")),
    )
    with pytest.raises(BadInput, match="set of meshes that it does not embed"):
        resolve("student", ["init=latest", f"home={tmp_path}"])
    again = resolve("student", ["init=latest", f"object.meshes={things}", f"home={tmp_path}"])[0]
    assert (again.init_teacher, again.object.shape) == ("generalist_teacher", "procedural")


def test_a_student_whose_teacher_is_unknown_is_refused(tmp_path):
    policy, provenance = parse_policy(shipped_policies()["student"].read_bytes())
    policy.error_head.bias.data += 1
    (file := tmp_path / "mine.safetensors").write_bytes(
        dump_policy(policy, provenance | {"parents": {"teacher": "0"}})
    )
    with pytest.raises(BadInput, match="name one with init_teacher="):
        resolve("student", [f"init={file}", f"home={tmp_path}"])
