"""`out=` never costs the user a file."""

import json
import shutil

import pytest

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.storage.out_folder import OutFolder
from aerograsp.policies.config import shipped_policies

QUICK = ["episodes=1", "eval_seeds=[7]"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("evaluate", "summary.json"),
        ("evaluate", "episodes.csv"),
        ("play", "video.mp4"),
        ("export", "policy.onnx"),
        ("export", "policy.safetensors"),
        ("export", "aerograsp_runtime.py"),
        ("check", "robot.png"),
        ("teacher", "teacher-seed0.safetensors"),
        ("teacher stage=bridge seeds=[1,2]", "teacher-bridge-seed2.safetensors"),
        ("pipeline", "table3.csv"),
        ("search", "best.yaml"),
        ("nightly", "junit.xml"),
        ("promote", "student.json"),
        ("reproduce", "tables/table2.csv"),
        ("report", "report.html"),
        ("bench", "bench.json"),
    ],
)
def test_a_file_of_the_users_is_named_before_any_work(tmp_path, capsys, command, name):
    (mine := tmp_path / "out" / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert main([*command.split(), f"out={tmp_path / 'out'}", f"home={tmp_path / 'runs'}"]) == 2
    assert f"{mine} was not written by aerograsp" in capsys.readouterr().err
    assert contents(tmp_path) == {mine: b"mine"}


def test_an_export_is_repeated_and_shares_its_folder_but_replaces_no_other_policy(tmp_path, capsys):
    out = f"out={tmp_path}"
    assert main(["export", out]) == main(["evaluate", *QUICK, out]) == main(["export", out]) == 0
    assert main(["evaluate", "policy=teacher", *QUICK, out]) == 0
    for left in ("policy.safetensors", "policy.onnx"):
        before = contents(tmp_path)
        assert main(["export", "policy=teacher", out]) == 2 and contents(tmp_path) == before
        assert f"{left} is another trained policy" in capsys.readouterr().err
        (tmp_path / "policy.safetensors").unlink(missing_ok=True)
    assert main(["export", "policy=teacher", out, "overwrite=true"]) == 0
    assert json.loads((tmp_path / "policy.json").read_text())["policy"] == "teacher"


def test_a_result_that_the_user_edited_is_theirs_and_a_moved_one_is_still_ours(tmp_path):
    assert main(["evaluate", *QUICK, f"out={tmp_path / 'a'}"]) == 0
    moved = shutil.move(tmp_path / "a", tmp_path / "b")
    assert main(["evaluate", *QUICK, f"out={moved}"]) == 0
    with (moved / "episodes.csv").open("a") as file:
        file.write("my note\n")
    assert main(["evaluate", *QUICK, f"out={moved}"]) == 2


def test_the_output_of_the_release_before_records_is_replaced(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"version": 1, "weights": "abc", "cell": {}}, indent=2))
    (tmp_path / "episodes.csv").write_text("seed,episode\n")
    assert main(["evaluate", *QUICK, f"out={tmp_path}"]) == 0


def test_a_policy_that_appears_while_a_command_works_is_kept(tmp_path):
    teacher, student = (shipped_policies()[name].read_bytes() for name in ("teacher", "student"))
    (tmp_path / "a.safetensors").write_bytes(teacher)
    with pytest.raises(BadInput, match="another trained policy"):
        OutFolder(tmp_path).write("a.safetensors", student)
    assert (tmp_path / "a.safetensors").read_bytes() == teacher


def test_a_file_of_the_users_beside_a_recorded_result_is_not_taken_for_part_of_it(tmp_path):
    OutFolder(tmp_path).write("trace.csv", b"t,acquired,base_x,base_y\n")
    (tmp_path / "video.mp4").write_text("mine")
    assert main(["play", f"out={tmp_path}"]) == 2 and (tmp_path / "video.mp4").read_text() == "mine"
