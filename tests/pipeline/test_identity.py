"""A stage is reused whenever it would give the same weights, and never otherwise."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from aerograsp.pipeline.core.build_info import PACKAGES, ROOT
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.settings.schema import PaperProtocol
from aerograsp.pipeline.stages.identity import code_of
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.storage.folder import Folder
from helpers import finish, start, student_stage, teacher_stage

KINDS = {"teacher", "student", "evaluation"}


def test_a_stages_identity_follows_what_can_affect_it_and_nothing_else():
    key = teacher_stage().key
    for word in (
        "teacher.ppo.gamma=0.9",
        "teacher.reward.hold=2",
        "object.mass=0.2",
        "conditions.dr.thrust_noise=0",
    ):
        assert teacher_stage(args=[word]).key != key
    for word in (
        "teacher.stages.full.env_steps=9",
        "student.bc.epochs=9",
        "episodes=9",
        "validation.episodes=9",
        "teacher.checkpoints_per_validation=1",
        "home=x",
        "seeds=[0,1]",
    ):
        assert teacher_stage(args=[word]).key == key


@pytest.mark.parametrize(
    ("file", "old", "new", "affected"),
    [
        ("envs/tasks/lift.py", "RISE_M = 0.15", "RISE_M = 0.16", KINDS),
        ("envs/tasks/lift.py", "RISE_M = 0.15", "RISE_M = (\n    0.15  # a comment\n)", set()),
        ("envs/tasks/lift.py", '"""', '"""Another docstring. ', set()),
        ("envs/tasks/new.py", "", "A = 1", KINDS),
        ("envs/assets/quadrotor.xml", 'mass="', 'mass="1', KINDS),
        ("envs/assets/quadrotor.xml", "<worldbody>", "<worldbody><!-- a comment -->", set()),
        ("policies/networks/student.py", "import ", "import os, ", {"student", "evaluation"}),
        ("policies/losses/ppo.py", "import ", "import os, ", {"teacher"}),
        ("pipeline/training/distillation/dataset.py", "import ", "import os, ", {"student"}),
        ("pipeline/evaluation/cell.py", "import ", "import os, ", {"evaluation"}),
        ("pipeline/report/tables.py", "import ", "import os, ", set()),
    ],
)
def test_an_edit_affects_the_stages_that_run_the_code(tmp_path, file, old, new, affected):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__py*", "shipped"))
    path = tmp_path / file
    text = path.read_text() if old else ""
    assert old in text
    path.write_text(text.replace(old, new, 1))
    assert {kind for kind in KINDS if code_of(kind, tmp_path) != code_of(kind)} == affected


def files_run_by(stage, folder):
    files = set()

    def record(frame, *_):
        if frame.f_code.co_name != "<module>":
            files.add(frame.f_code.co_filename)

    sys.setprofile(record)
    try:
        result = finish(start(stage, folder))
    finally:
        sys.setprofile(None)
    paths = [Path(each).resolve() for each in files if each.endswith(".py")]
    own = [each.relative_to(ROOT) for each in paths if any(each.is_relative_to(ROOT / p) for p in PACKAGES)]
    return result, {each.as_posix() for each in own}


def test_every_file_that_a_stage_runs_is_in_its_identity_unless_it_only_stores_or_describes(tmp_path):
    run = {}
    teacher, run["teacher"] = files_run_by(teacher_stage(), tmp_path)
    stage = student_stage("bc", teacher=teacher)
    student, run["student"] = files_run_by(stage, tmp_path)
    cell = Cell(stage.recipe.env_config, [1], 1, "episodes", PaperProtocol())
    _, run["evaluation"] = files_run_by(Stage("evaluation", "dr", 0, cell, {"policy": student}), tmp_path)
    plumbing = tuple(
        f"pipeline/{name}" for name in ("core/", "settings/", "stages/", "storage/", "run_stage")
    )
    for kind, files in run.items():
        assert "envs/simulation.py" in files
        assert {each for each in files if not each.startswith(plumbing)} <= code_of(kind).keys()


def test_a_stage_that_runs_again_says_what_changed(tmp_path, monkeypatch):
    storage, stage = Folder(tmp_path), teacher_stage()
    assert stage.reason_to_run_again(storage) == ""
    finish(start(stage, tmp_path))
    changed = teacher_stage(args=["teacher.ppo.gamma=0.9"])
    assert changed.reason_to_run_again(storage) == "running again, since ppo.gamma changed"

    libraries, code = stage.record["libraries"] | {"mujoco": "9"}, code_of("teacher") | {"envs/world.py": ""}
    monkeypatch.setattr("aerograsp.pipeline.stages.stage.stage_libraries", lambda: libraries)
    upgraded = replace(stage)
    assert upgraded.result(storage) is None
    assert upgraded.reason_to_run_again(storage) == "running again, since the version of mujoco changed"
    monkeypatch.setattr("aerograsp.pipeline.stages.stage.code_of", lambda kind: code)
    assert "the version of mujoco, envs/world.py changed" in replace(stage).reason_to_run_again(storage)


def test_other_validation_settings_validate_again_and_train_nothing(tmp_path):
    storage, first = Folder(tmp_path), finish(start(teacher_stage(), tmp_path))
    stage = teacher_stage(args=["validation.episodes=2"])
    assert stage.result(storage) is None
    assert stage.reason_to_run_again(storage) == "validating again, since validation.episodes changed"
    assert next(start(stage, tmp_path)).done
    second = stage.result(storage)
    assert second.weights == first.weights and second.history[:-1] == first.history[:-1]
    assert second.history[-1] != first.history[-1]
