"""Sets of meshes, alone and mixed with procedural objects."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trimesh

from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.jobs.job_files import copy_job_files
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings, with_overrides
from aerograsp.pipeline.training.scoring import score_episodes
from helpers import policy_of


@pytest.fixture(scope="module")
def things(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set") / "my things"
    folder.mkdir()
    trimesh.creation.box([0.06, 0.04, 0.12]).export(folder / "box.stl")
    trimesh.creation.cylinder(0.03, 0.08).export(folder / "=can.obj")
    trimesh.creation.cylinder(15, 140, sections=12).export(folder.parent / "tube.PLY")
    (folder / "notes.txt").write_text("not a mesh")
    (folder / "._box.stl").write_text("what macOS leaves")
    (config := folder.parent / "set.yaml").write_text(
        "object:\n  up: z\n  mass: 0.05\n  meshes:\n  - my things\n"
        "  - {file: my things/box.stl, mass: 0.3}\n  - {file: tube.PLY, units: mm}\n"
    )
    return config


def test_each_mesh_of_a_set_flies_the_episodes_that_it_flies_alone(things):
    settings = load_settings(["policy=generalist", "grasp=contact", "position_input=displacement"], [things])
    env_config, policy = EnvConfigs.of(settings).scored("dr_camera", with_cameras=True), policy_of(settings)
    meshes = env_config.object.meshes
    assert {name: mesh.mass for name, mesh in meshes.items()} == {
        "./=can.obj": 0.05,
        "box.stl": 0.3,
        "tube.PLY": 0.05,
    }
    together = score_episodes(policy, env_config, 7, range(9))
    assert set(together["object"]) == set(meshes) and together["acquired"].all()
    for name, rows in together.groupby("object"):
        alone = score_episodes(policy, replace(env_config, object=meshes[name]), 7, list(rows["episode"]))
        columns = ["yaw_deg", "close_time_s", "acquire_error_m", "steps"]
        assert rows[columns].to_numpy() == pytest.approx(alone[columns].to_numpy(), rel=0.05)


def test_training_mixes_meshes_with_procedural_objects_and_scoring_does_not(things):
    args = ["object.shape=procedural", "object.procedural.training_count=9", "object.mesh_share=0.4"]
    env_configs = EnvConfigs.of(load_settings(args, [things]))
    assert len(env_configs.scored_objects.items()) == 3
    mixed, procedural = env_configs.validation("nominal", True), env_configs.base.object.others
    assert np.mean([bool(item.name) for item in mixed.object.items()]) == pytest.approx(0.4)
    envs = [GraspVectorEnv(40, config) for config in (mixed, replace(mixed, object=procedural))]
    for env in envs:
        env.reset(seed=0)
        for _ in range(5):
            env.advance(np.tile(DEFAULT_HOVER_ACTION, (40, 1)))
    assert np.abs(envs[0].simulation.now.state.object_velocity).max() < 0.01
    # Where both drew the same procedural object, the cameras see the same points.
    same = envs[0].simulation.objects.index == envs[1].simulation.objects.index
    assert same.any() and envs[0].observation["valid"].any(axis=1).all()
    assert envs[0].observation["points"][same] == pytest.approx(envs[1].observation["points"][same], abs=1e-4)


def test_evaluate_gives_a_result_for_each_object(things, tmp_path, capsys):
    assert (
        main(["evaluate", "--config", str(things), "policy=generalist", "episodes=4", f"out={tmp_path}"]) == 0
    )
    episodes, objects = (
        pd.read_csv(tmp_path / "episodes.csv"),
        json.loads((tmp_path / "summary.json").read_text())["objects"],
    )
    counts = {name: (row["successes"], row["episodes"]) for name, row in objects.items()}
    assert counts == {name: (rows["success"].sum(), len(rows)) for name, rows in episodes.groupby("object")}
    assert "| tube.PLY " in capsys.readouterr().out


def test_a_set_travels_to_a_job_unchanged(things, tmp_path, monkeypatch):
    settings = load_settings([], [things])
    sent, travelled = EnvConfigs.of(settings).base.object, copy_job_files(tmp_path, settings)
    monkeypatch.chdir(tmp_path)
    assert EnvConfigs.of(travelled).base.object == sent
    heavier = [with_overrides(each, {"object.mass": 0.3}) for each in (settings, travelled)]
    assert EnvConfigs.of(heavier[0]).base.object == EnvConfigs.of(heavier[1]).base.object != sent


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("[my things, tube.PLY]", r"the mesh \S+tube.PLY .*mm"),
        ("[my things, gone.obj]", r"gone.obj: No such file"),
        ("[{file: my things, mass: 1.5}]", r"cannot hover with 1.5 kg \(the mesh ./=can.obj"),
        ("[{file: my things, units: ft}]", r"for the mesh \S*my things/=can.obj, .*units"),
        ("[{file: my things, mass: 0}]", "mass must be above 0"),
        ("[{file: my things, weight: 1}]", "weight"),
        ("[{mass: 1}]", "needs a path"),
        ("[{file: my things, units: '${oc.env:HOME}'}]", "cannot be"),
        ("..", "has no file that ends in"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(things, monkeypatch, value, reason):
    monkeypatch.chdir(things.parent)
    with pytest.raises(BadInput, match=reason):
        load_settings([f"object.meshes={value}", "object.up=z"])
