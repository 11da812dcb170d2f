"""Finding settings, naming runs, watching them, extending and debugging them, and freeing the disk."""

import logging
import re
import shlex
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.pipeline.cli import COMMANDS, main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.core.capture import MAX_CHARACTERS, captured_output
from aerograsp.pipeline.core.progress import Progress
from aerograsp.pipeline.core.text_table import text_table
from aerograsp.pipeline.evaluation.table import seed_summary
from aerograsp.pipeline.settings.load import load_settings, with_absolute_paths
from aerograsp.pipeline.settings.naming import folder_name
from aerograsp.pipeline.stages.spare_files import find_spare_files
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.tune.progress_text import ProgressText
from aerograsp.policies.files import parse_policy
from helpers import student_stage, teacher_stage

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_fits_a_terminal_and_its_example_is_accepted(command, capsys, monkeypatch):
    assert main([command, "--help"]) == 0
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 100
    monkeypatch.chdir(ROOT)
    words = shlex.split(
        re.search(rf"example:\n  aerograsp {command} (.*)", text)[1].replace("latest", "student")
    )
    if command == "config":
        assert main([command, *words]) == 0
    else:
        files = [Path(word) for word in words if word.endswith(".yaml")]
        resolve(command, [word for word in words if "=" in word], files)  # It raises for a bad example.
        assert "  profile=fast " in text


def test_the_version_and_makes_help_are_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"aerograsp {version('aerograsp')}\n"
    text = subprocess.run(["make", "help"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert all(command in text for command in COMMANDS)


@pytest.mark.parametrize(
    "args",
    [
        [],
        [
            "profile=paper",
            "name=2e6",
            "home=~/my runs é",
            "out=${oc.env:HOME}",
            "teacher.ppo.learning_rate=1e-5",
        ],
        [
            "task=carry",
            "conditions={dr+wind: {gust_n: 0.5}, 'no': {}}",
            "search.space=[{key: a, grid: [1, x]}]",
        ],
        *(["--config", str(file)] for file in (*ROOT.glob("examples/*.yaml"), ROOT / "conf/generalist.yaml")),
    ],
)
def test_config_prints_settings_that_load_as_they_were_from_any_folder(args, tmp_path, capsys):
    assert main(["config", *args]) == 0
    (tmp_path / "saved.yaml").write_text(capsys.readouterr().out)
    given = load_settings([], [Path(args[1])]) if "--config" in args else load_settings(args)
    assert load_settings([], [tmp_path / "saved.yaml"]) == with_absolute_paths(given)


def test_config_narrows_to_a_group_and_helps_to_find_a_key(capsys):
    assert main(["config", "teacher.ppo.gamma", "teacher.ppo.gamma=0.5"]) == 0
    assert capsys.readouterr().out.endswith("teacher:\n  ppo:\n    # The discount factor.\n    gamma: 0.5\n")
    assert main(["config", "gamma"]) == 2 and "these contain it: teacher.ppo.gamma" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("args", "name"),
    [
        (["seeds=[1,2]", "home=elsewhere", "teacher.ppo.gamma=0.98"], "default"),
        (["teacher.reward.action_change=-0.1"], "reward.action_change=-0.1"),
        (["profile=smoke", "teacher.ppo.gamma=0.9", "teacher.reward.alive=2"], "smoke,gamma=0.9,alive=2"),
        (["conditions.windy.gust_n=1"], "windy.gust_n=1"),
        (["task=carry", "teacher.reward.alive=2"], "task=carry,alive=2"),
        (["init=teacher", "teacher.reward.alive=2"], "init=teacher,alive=2"),
    ],
)
def test_a_run_is_named_for_what_was_changed(args, name):
    assert resolve("teacher", args)[0].default_name == name


def test_a_long_file_gives_its_stem_and_a_name_never_leaves_its_folder():
    for file, args, name in (
        ("conf/generalist.yaml", [], "generalist.yaml"),
        ("examples/hexarotor.yaml", ["grasp=contact"], "hexarotor,grasp=contact"),
    ):
        assert resolve("teacher", args, [ROOT / file])[0].default_name == name
    assert folder_name("../it's `here`/..") == "it_s_here"


@pytest.mark.parametrize("name", ["latest", "student", "a/seed1", "a.safetensors", " a", "a\nb", "a" * 101])
def test_a_name_that_policy_could_not_take_is_refused(name, capsys):
    assert main(["teacher", f"name={name}"]) == 2 and "name" in capsys.readouterr().err


@given(st.lists(st.lists(st.text("ab ,", max_size=150), min_size=5, max_size=5), min_size=1, max_size=4))
def test_a_table_fits_in_100_columns_and_loses_no_character(cells):
    lines = text_table([dict(zip("vwxyz", row, strict=True)) for row in cells]).splitlines()
    assert len({len(line) for line in lines}) == 1 and len(lines[0]) <= 100
    for column in range(5):
        printed = "".join(line.split("|")[column + 1] for line in lines[2:])
        assert printed.replace(" ", "") == "".join(row[column] for row in cells).replace(" ", "")


def test_a_sweep_ends_with_each_seed_the_mean_and_the_spread():
    lines = seed_summary(pd.DataFrame({"student": [90.0, 94.0, 98.0]}, index=[0, 1, 5])).splitlines()
    assert [re.findall(r"[\w.]+", line)[-1] for line in lines[2:]] == [
        "90.00",
        "94.00",
        "98.00",
        "94.00",
        "4.00",
    ]


def test_progress_shows_the_stage_what_is_left_the_rate_the_success_and_the_time_to_go(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    first, second = teacher_stage("approach"), teacher_stage("closure")
    text = ProgressText([first, second])
    text.start(first)
    for fraction in (0.25, 0.5):
        clock[0] += 10
        text.update(first, Progress(fraction, [], 0.25, env_steps=20_000, success=fraction / 2, seconds=10))
    assert text.describe().splitlines() == [
        "2 stages left, about 60 s to go",
        "  teacher/approach seed 0: 50%, 2,000 steps/s, success 25.0%",
    ]


def test_captured_output_keeps_its_end():
    with captured_output() as output:
        for number in range(3000):
            print(f"{number:999}")
        handler = logging.StreamHandler()
    assert len(text := output.drain()) == MAX_CHARACTERS and text.endswith(" 2999\n")
    with captured_output() as output:
        handler.emit(logging.makeLogRecord({"msg": "later"}))
    assert output.drain() == "later\n"


def test_a_longer_stage_goes_on_from_the_shorter_ones_end_and_is_no_other_stage(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.delattr("ray.init")

    def train(steps, *more):
        args = ["profile=smoke", "stage=approach", f"teacher.stages.approach.env_steps={steps}", "debug=true"]
        assert main(["teacher", *args, *more, f"home={tmp_path}"]) == 0
        output = capsys.readouterr()
        return output.err, parse_policy(Path(re.search(r"(\S+\.safetensors):", output.out)[1]).read_bytes())[
            1
        ]

    train(1024)
    said, longer = train(2048)
    assert "going on from the end of a shorter run of it, at env step 1,280" in said
    assert longer["env_steps"] == 256 + 2048 and list(longer["parents"]) == ["shorter"]
    (folder,) = (
        path for path in tmp_path.glob("stages/*/*") if "shorter" in (path / "result.json").read_text()
    )
    # The stage had 4 updates.
    assert sorted(path.name for path in folder.glob("check*"))[-1] == "checkpoint-0002.safetensors"
    assert "at env step 1,280" in train(1536)[0]
    assert train(2048) == ("teacher/approach seed 0: already done\n", longer)
    said, afresh = train(2048, "extend=false")
    assert "running again" in said and afresh["parents"] == {}
    assert train(2048)[1] == longer
    assert "running again" in train(4096, "teacher.ppo.gamma=0.9")[0]


@pytest.mark.slow
def test_a_debugger_stops_in_a_reward_term_during_training(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        "from aerograsp.envs.plugins import term\nstops = []\n@term\ndef mine(now):\n"
        "    if len(now.failed) == 16 and not stops:\n        stops.append(1)\n        breakpoint()\n"
        "    return 0  # the last line\n"
    )
    args = [
        "teacher",
        "profile=smoke",
        "stage=approach",
        f"plugins=[{plugin}]",
        "teacher.reward.mine=1",
        "debug=true",
    ]
    ran = subprocess.run(
        [Path(sys.executable).with_name("aerograsp"), *args],
        input="p now.state.tool.shape\nlist\nimport ray; print(ray.is_initialized())\ncontinue\n",
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert "(16, 3)" in ran.stdout and "# the last line" in ran.stdout and "(Pdb) False" in ran.stdout


def test_clean_keeps_the_shards_that_an_unfinished_student_may_need(tmp_path):
    storage, recipe = Folder(tmp_path), student_stage("bc").recipe

    def store(name, seed, previous=None, finished=True):
        stage = Stage("student", name, seed, recipe, {"previous": previous} if previous else {})
        files = ["policy.safetensors", "checkpoint-0003.safetensors", "shard-0000.safetensors"]
        for file in (*files, "checkpoint-0001.safetensors", "checkpoint-0002.safetensors"):
            storage.write(stage.file(file), b"12345")
        shards = [*(previous.shards if previous else []), stage.file(files[2])]
        result = Result(stage.folder, [], files, stage.key, shards=shards)
        if finished:
            stage.finish(storage, result)
        return result

    done = store("consolidation", 0, store("bc", 0))
    between_stages = store("bc", 1)
    branched = store("consolidation", 2, shared := store("bc", 2))
    under_way = store("dagger1", 2, shared, finished=False)
    spare = find_spare_files(storage)
    assert spare.shards == dict.fromkeys(done.shards, 5)
    assert set(spare.needed_shards) == {*between_stages.shards, *branched.shards}
    assert {key.rpartition("/")[2] for key in spare.checkpoints} == {"checkpoint-0002.safetensors"}
    assert len(spare.checkpoints) == 5 and not any(
        key.startswith(under_way.folder) for key in spare.checkpoints
    )


def test_config_includes_the_defaults_of_a_policy(capsys):
    assert (
        main(["config", "init=teacher", "teacher.curriculum"])
        == main(["config", "policy=carrier", "task"])
        == 0
    )
    assert re.search(r"curriculum: \[full\]\n.*\ntask: carry", capsys.readouterr().out)


def test_an_experiment_keeps_its_policy_and_its_size_when_another_validates_its_stages_again(
    tmp_path, capsys
):
    args = ["teacher", "profile=smoke", "debug=true", "stage=closure", f"home={tmp_path}"]
    assert main([*args, "name=a"]) == main([*args, "name=b", "validation.episodes=6"]) == 0
    assert main(["runs", f"home={tmp_path}"]) == 0
    first, second = re.findall(r"%\* +- +([\d.]+) MB +[ab]\n", capsys.readouterr().out)
    assert first == second != "0.0" and resolve("export", ["policy=a", f"home={tmp_path}"])[
        0
    ].policy.startswith("runs:/")


def test_evaluate_keeps_its_result_and_does_not_wait_for_a_server_that_is_away(tmp_path, monkeypatch, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert (
            main(["evaluate", "episodes=1", "eval_seeds=[7]", f"home={tmp_path}", f"out={tmp_path / 'out'}"])
            == 0
        )
    errors = capsys.readouterr().err
    assert "not added to MLflow" in errors and "waiting up to" not in errors
    assert (tmp_path / "out" / "summary.json").is_file()
