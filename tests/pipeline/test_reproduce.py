"""`reproduce` and `report` as users run them, and the notebooks on what they leave."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import trimesh
from mlflow import MlflowClient
from nbclient import NotebookClient

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.settings.changes import with_variant
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.studies.analysis import Analysis
from aerograsp.pipeline.studies.catalogue import SCANS_G, STUDIES
from aerograsp.pipeline.tracking.store import store_uri
from aerograsp.pipeline.tune.plans import Recipes

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
AEROGRASP = str(Path(sys.executable).with_name("aerograsp"))
SMOKE = ["profile=smoke", "teacher.resources.learners=1", "student.resources.learners=1"]


CONTROLLER = Path(__file__).parents[2] / "examples" / "scripted_controller.py"


def run(*args):
    return subprocess.run([AEROGRASP, *map(str, args)], capture_output=True, text=True, timeout=1500)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("reproduction")
    for name in SCANS_G:
        trimesh.creation.box((0.05, 0.04, 0.1)).export(home / f"{name}.obj")
    done = run(
        "reproduce",
        *SMOKE,
        f"home={home}",
        f"out={home / 'out'}",
        f"reproduce.scans={home}",
        f"reproduce.controller={CONTROLLER}",
        f"reproduce.other_policy={ROOT / 'policies/shipped/student.safetensors'}",
    )
    assert done.returncode == 0, done.stderr
    return home


@pytest.mark.opengl
def test_the_report_has_every_cell_and_video_and_needs_no_other_file(home):
    page = (home / "out" / "report.html").read_text()
    assert 'absent"' not in page and "only proves the wiring" in page
    assert page.count("<video") == 13 and page.count("<table") == len(list(home.glob("out/tables/*.tex"))) + 1
    assert {url.partition(":")[0] for url in re.findall(r'src="([^"]{9})', page)} == {"data"}
    assert (home / "out" / "grasp.gif").read_bytes().startswith(b"GIF")


def test_each_success_rate_is_that_of_the_episodes_in_the_run_that_it_names(home):
    client, analysis = MlflowClient(store_uri(home)), Analysis(str(home))
    cells = pd.concat(map(pd.read_csv, home.glob("out/tables/*.csv"))).dropna(subset="episodes")
    assert set(cells["run_ids"]) == set(analysis.cells()["run_id"])
    page = (home / "out" / "report.html").read_text()
    for cell in cells.drop_duplicates("run_ids").itertuples():
        episodes = analysis.episodes(cell.run_ids)
        assert (len(episodes), episodes["success"].sum()) == (cell.episodes, cell.successes)
        assert client.get_run(cell.run_ids).data.metrics["test/success_pct"] == pytest.approx(cell.value)
        assert f"#/runs/{cell.run_ids}" in page


def test_studies_share_their_stages_and_a_second_run_adds_nothing(home, monkeypatch):
    assert len(list(home.glob("stages/*/teacher-full-*"))) == 9  # one each but for the students' studies
    client = MlflowClient(store_uri(home))
    experiments = [each.experiment_id for each in client.search_experiments()]
    before = {run.info.run_id: run.info.status for run in client.search_runs(experiments)}
    monkeypatch.delattr("ray.init")
    assert main(["reproduce", *SMOKE, f"home={home}", "reproduce.studies=[table2,payload]"]) == 0
    assert {run.info.run_id: run.info.status for run in client.search_runs(experiments)} == before
    assert set(before.values()) == {"FINISHED"}


def test_table_twos_runs_differ_in_their_variant_alone(home):
    client = MlflowClient(store_uri(home))
    runs = client.search_runs([client.get_experiment_by_name("table2").experiment_id])
    assert {run.info.run_name for run in runs} == {f"{name} seed 0" for name in STUDIES["table2"].variants}
    params = pd.DataFrame(run.data.params for run in runs)
    assert list(params.columns[params.nunique() > 1]) == ["variant"]
    assert all({"success_pct/dr", "validation_success_pct"} <= run.data.metrics.keys() for run in runs)


def test_report_rebuilds_the_same_files_from_mlflow_alone(home, tmp_path):
    shutil.move(home / "stages", tmp_path / "stages")
    try:
        assert (
            main(["report", f"home={home}", f"out={tmp_path / 'out'}", f"export={tmp_path / 'mine.json'}"])
            == 0
        )
    finally:
        shutil.move(tmp_path / "stages", home / "stages")
    first, again = (
        {p.name: p.read_bytes() for p in (top / "out").rglob("[!.]*.*")} for top in (home, tmp_path)
    )
    assert first == again and (tmp_path / "mine.json").read_bytes() == first["findings.json"]
    assert "](mine.png)" in (tmp_path / "mine.md").read_text() and (tmp_path / "mine.png").exists()


def test_an_export_of_other_settings_is_left_alone(home, tmp_path, capsys):
    export = Path(shutil.copy(ROOT / "docs" / "results.json", tmp_path))
    assert main(["report", f"home={home}", f"export={export}"]) == 2
    assert "cannot be mixed" in capsys.readouterr().err
    assert export.read_bytes() == (ROOT / "docs" / "results.json").read_bytes()


@pytest.mark.parametrize(
    ("variant", "test"),
    [
        ("shapes", "screwdriver/more"),
        ("shapes", "sugar_box"),
        ("student", "wide"),
        ("student", "table_height"),
        ("given", "autopilot"),
        ("student", "lemon"),
        ("student", "carry"),
    ],
)
def test_a_failed_episode_replays_from_its_seed_and_index(home, tmp_path, monkeypatch, variant, test):
    monkeypatch.chdir(home)
    monkeypatch.setattr("aerograsp.pipeline.commands.play.save_video", lambda folder: False)
    analysis = Analysis(str(home))
    run_id = analysis.cells().query(f"variant == '{variant}' and test == '{test}'")["run_id"].item()
    failed = analysis.episodes(run_id).query("success == 0").iloc[-1]
    assert (
        main(["play", *analysis.replay_words(run_id, failed["seed"], failed["episode"]), f"out={tmp_path}"])
        == 0
    )
    trace = pd.read_csv(tmp_path / "trace.csv")
    assert (len(trace) - 1, trace["error_m"][0]) == pytest.approx(
        (failed["steps"], failed["start_distance_m"])
    )


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        pytest.param("watch_a_policy", "<video", marks=pytest.mark.opengl),
        ("compare_seeds", "two_stage"),
        pytest.param("study_failures", "<video", marks=pytest.mark.opengl),
    ],
)
def test_the_notebooks_run(home, monkeypatch, name, shown):
    monkeypatch.setenv("AEROGRASP_HOME", str(home))
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert shown in outputs and "image/png" in outputs


def test_a_seed_that_fails_is_reported_as_failed_and_the_rest_as_missing(tmp_path):
    direct = Recipes.of(with_variant(load_settings(SMOKE), "variants/direct")).teacher["approach"]
    damaged = tmp_path / Stage("teacher", "approach", 0, direct, {}).file("result.json")
    damaged.parent.mkdir(parents=True)
    damaged.write_text('{"version": 99}')
    args = ["reproduce", *SMOKE, "reproduce.studies=[table2/direct]", f"home={tmp_path}", f"out={tmp_path}"]
    assert main(args) == 3
    table = pd.read_csv(tmp_path / "tables" / "table2.csv").query("Seed == '0'")
    assert table["value"].isna().all()
    assert dict(zip(table["Variant"], table["text"], strict=True)) == {
        "full": "missing",
        "direct": "failed",
        "two_stage": "missing",
    }
    assert "cannot read" in (tmp_path / "report.html").read_text()
