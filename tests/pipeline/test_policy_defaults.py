"""A policy is used in the world that it was trained for, and each result says which that was."""

import json
from dataclasses import asdict

import pytest
import trimesh

from aerograsp.envs.robot.design import ROBOT_FILE
from aerograsp.envs.robot.interface import interface_of
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.core.digests import as_record
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.nightly.baseline import Baseline
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.trained import embedded_files
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import dump_policy, parse_policy

HEAVY = ["object.shape=can", "object.mass=0.3", "grasp=contact", "task=hold", "robot.masses.battery=0.9"]


def trained_with(folder, *args, files=True):
    """The shipped teacher's weights, in a file that records training with these settings."""
    recipe = Recipes.of(load_settings(args)).teacher["full"]
    provenance = {
        "recipe": as_record(recipe),
        "interface": interface_of(Robot.of(recipe.env_config.robot), False),
    }
    provenance |= {"files": embedded_files(recipe.env_config)} if files else {}
    teacher = parse_policy(shipped_policies()["teacher"].read_bytes())[0]
    (folder / "mine.safetensors").write_bytes(dump_policy(teacher, provenance))
    return f"policy={folder / 'mine.safetensors'}"


def world_of(settings):
    return asdict(EnvConfigs.of(settings).scored("nominal", with_cameras=False))


@pytest.mark.parametrize(
    "args",
    [
        HEAVY,
        ["object.radius=0.03", "object.height=0.2", "object.yaws_deg=[0,30]"],
        [
            "object.shape=x",
            "shapes.x={mass: 0.2, parts: [{kind: box, width: 0.03, depth: 0.05, height: 0.1}]}",
        ],
        ["task=hold", "teacher.stages.full.task=lift"],
    ],
)
@pytest.mark.parametrize("command", ["evaluate", "play", "promote"])
def test_the_policy_supplies_the_world_that_it_was_trained_in(tmp_path, command, args):
    assert world_of(resolve(command, [trained_with(tmp_path, *args)])[0]) == world_of(load_settings(args))


@pytest.mark.parametrize(("name", "task"), [("generalist", "lift"), ("carrier", "carry")])
def test_a_policy_that_was_trained_on_many_objects_supplies_none(name, task):
    assert world_of(resolve("evaluate", [f"policy={name}"])[0]) == world_of(
        load_settings(["grasp=contact", f"task={task}", "position_input=displacement"])
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["grasp=latch", "object.mass=0.2"], [*HEAVY, "grasp=latch", "object.mass=0.2"]),
        (["robot.masses.frame=0.6"], [*HEAVY, "robot.masses.frame=0.6"]),
        (["object.shape=cylinder"], HEAVY[2:]),
        ([f"robot.mjcf={ROBOT_FILE}"], [*HEAVY[:-1], f"robot.mjcf={ROBOT_FILE}"]),
    ],
)
def test_what_the_user_gives_wins(tmp_path, given, expected):
    settings = resolve("evaluate", [trained_with(tmp_path, *HEAVY), *given])[0]
    assert world_of(settings) == world_of(load_settings(expected))


def own_files(folder):
    trimesh.creation.box([40, 100, 50]).export(folder / "part.stl")
    (folder / "robot.xml").write_text(ROBOT_FILE.read_text().replace('mass="0.5"', 'mass="0.7"'))
    mesh = [f"object.mesh={folder / 'part.stl'}", "object.units=mm", "object.up=y", "object.mass=0.2"]
    return [*mesh, f"robot.mjcf={folder / 'robot.xml'}"]


def test_a_policy_holds_its_mjcf_and_its_mesh_and_so_does_its_baseline(tmp_path):
    args = own_files(tmp_path)
    policy, expected = trained_with(tmp_path, *args), world_of(load_settings(args))
    (tmp_path / "part.stl").unlink(), (tmp_path / "robot.xml").unlink()
    assert world_of(resolve("evaluate", [policy])[0]) == expected

    out = [f"home={tmp_path}", f"out={tmp_path}"]
    assert main(["promote", policy, "nightly.episodes=1", "nightly.condition=nominal", *out]) == 0
    baseline = Baseline.parse((tmp_path / "teacher.json").read_bytes())
    assert "aerograsp-" not in str(baseline.overrides)  # the temporary folder of this process
    assert (
        world_of(baseline.settings(load_settings(), (tmp_path / "mine.safetensors").read_bytes())) == expected
    )


def test_a_policy_file_with_only_their_digests_asks_for_them(tmp_path):
    *mesh, robot = args = own_files(tmp_path)
    policy = trained_with(tmp_path, *args, files=False)
    for given, missing in (([], "robot.mjcf="), ([robot], "object.mesh=")):
        with pytest.raises(BadInput, match=missing):
            resolve("evaluate", [policy, *given])[0]
    assert resolve("export", [policy, robot])[0] and resolve("evaluate", [policy, robot, *mesh])[0]


def test_an_export_has_the_thrust_of_the_robot_that_was_trained(tmp_path):
    assert main(["export", trained_with(tmp_path, *HEAVY), f"out={tmp_path}"]) == 0
    action = json.loads((tmp_path / "policy.json").read_text())["action"]
    assert action["full_thrust_n"] == pytest.approx(2.6 * (1.588 + 0.4) * 9.81)


def test_a_result_names_what_was_scored(tmp_path, capsys):
    def scored(*args):
        assert main(["evaluate", *args, "episodes=1", "eval_seeds=[7]", f"out={tmp_path}"]) == 0
        return json.loads((tmp_path / "summary.json").read_text())["scored"], capsys.readouterr().out

    metadata, shown = scored("policy=generalist", "condition=forced_miss")
    assert (metadata["shipped"], metadata["grasp"]) == (
        True,
        "contact",
    ) and "| generalist (shipped) " in shown
    metadata, shown = scored(trained_with(tmp_path, *own_files(tmp_path)))
    assert not metadata["shipped"] and metadata["object"]["size_m"] == pytest.approx([0.04, 0.05, 0.1])
    assert "(not shipped); task: lift; grasp: latch" in shown and "40 x 50 x 100 mm, y up, 200 g" in shown
