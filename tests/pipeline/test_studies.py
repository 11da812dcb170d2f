"""What the studies train and test, and what the report makes of their findings."""

import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.report import read_export
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.evaluation.probes import finger_depths, typical_failure
from aerograsp.pipeline.jobs.job_files import copy_job_files
from aerograsp.pipeline.report.claims import claims
from aerograsp.pipeline.report.comparisons import largest_payload
from aerograsp.pipeline.report.lookup import Lookup
from aerograsp.pipeline.report.pages import markdown_page, report_files
from aerograsp.pipeline.settings.changes import changes_from, with_variant
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import TEACHER_STAGES
from aerograsp.pipeline.studies.catalogue import (
    PAYLOADS_G,
    SCANS_G,
    STUDIES,
    StudyRun,
    selected_runs,
    selected_studies,
    training_seeds,
)
from aerograsp.pipeline.studies.findings import EvalResult, Finding, Findings, Setup
from aerograsp.pipeline.studies.tracker import StudyTracker
from aerograsp.pipeline.tracking.store import MlflowStore
from aerograsp.pipeline.training.rollout import Rollout
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy, weights_digest

ROOT = Path(__file__).parents[2]
SETTINGS, SETUP = load_settings(), Setup("fast", [], [0, 1])


def cell(success_pct, worst_seed_pct=0.0):
    rates = dict.fromkeys(("success_pct", "success_low_pct", "success_high_pct"), success_pct)
    return EvalResult(
        "f00d", {"episodes": 100, "successes": success_pct, "worst_seed_pct": worst_seed_pct, **rates}
    )


def schedule(variant, seed, success_pct):
    return Finding(
        StudyRun("table2", variant, seed), "abc", dict.fromkeys(("nominal", "dr"), cell(success_pct))
    )


@pytest.mark.parametrize("name", ["direct", "two_stage", "no_near", "no_bridge", "no_lifting"])
def test_the_schedules_have_equal_budgets_and_ppo_settings_and_no_harder_reward(name):
    variant = with_variant(SETTINGS, f"variants/{name}")
    for stage in TEACHER_STAGES:
        full, other = Recipes.of(SETTINGS).teacher[stage], Recipes.of(variant).teacher[stage]
        assert replace(other, env_config=full.env_config) == full
        eased = {
            term for term, weight in full.env_config.reward.items() if other.env_config.reward[term] != weight
        }
        assert eased <= ({"premature_closure"} if name == "two_stage" else set())
        assert other.env_config.reward["premature_closure"] >= full.env_config.reward["premature_closure"]
        if name.startswith("no_"):
            assert other.env_config.starts == replace(full.env_config.starts, **{name.removeprefix("no_"): 0})
        else:
            assert replace(other.env_config.starts, bridge_reach=1) == StartMix()
            assert other.env_config.rules.time_limit_steps >= full.env_config.rules.time_limit_steps


def test_the_paper_variant_is_the_paper_profiles_student_with_the_usual_teacher():
    variant = with_variant(SETTINGS, "paper_student")
    assert (variant.student, variant.teacher) == (load_settings(["profile=paper"]).student, SETTINGS.teacher)
    assert sum(stage.schedule.frames for stage in Recipes.of(variant).student.values()) == 322_560


def test_the_fast_variant_is_the_fast_student_under_the_paper_profile_too():
    settings = load_settings(["profile=paper", "student.resources.learners=1"])
    usual = load_settings(["student.resources.learners=1"])
    assert with_variant(settings, "fast_student").student == usual.student


def test_a_variant_keeps_the_smoke_profile_small():
    smoke = load_settings(["profile=smoke"])
    student = with_variant(smoke, "paper_student").student
    assert (student.bc.epochs, student.perception.enabled) == (smoke.student.bc.epochs, False)


def test_changes_can_be_typed_in_again_and_leave_out_what_cannot_change_a_result():
    args = ["cameras=[body]", "grasp=contact", "object.mass=0.2", "conditions.dr.delay_steps=[1,2]"]
    settings = load_settings([*args, "home=elsewhere", "teacher.resources.learners=1"])
    changes = changes_from(SETTINGS, settings)
    assert len(changes) == 4 and asdict(load_settings(changes)) == asdict(load_settings(args))


@pytest.mark.parametrize(("given", "used"), [("[0]", [0, 1, 2, 3, 4]), ("[9,3]", [9, 3, 10, 11, 12])])
def test_studies_take_the_first_of_five_training_seeds(given, used):
    seeds = training_seeds(load_settings([f"seeds={given}"]))
    chosen = [
        (each.variant, each.seed)
        for each in selected_runs(seeds, ["payload", "table2/direct", "table3/ours"])
    ]
    assert chosen == [("student", used[0]), *(("direct", s) for s in used), *(("ours", s) for s in used[:3])]
    assert selected_runs(seeds, [f"table2/full/{used[3]}", "table2/full"])[:2] == [
        StudyRun("table2", "full", seed) for seed in (used[3], used[0])
    ]


def test_the_scans_are_left_out_unless_their_folder_is_given():
    assert set(STUDIES) - set(selected_studies(SETTINGS)) == {"controller", "other_policy", "scans"}
    given = ["reproduce.scans=here", "reproduce.controller=a.py", "reproduce.other_policy=b.safetensors"]
    assert selected_studies(load_settings(given)) == list(STUDIES)


@pytest.mark.parametrize(
    ("override", "message"),
    [("reproduce.studies=[scans/student]", "needs reproduce.scans"), ("reproduce.scans=.", "sugar_box.obj")],
)
def test_scans_that_are_not_there_are_refused_before_any_training(
    tmp_path, monkeypatch, capsys, override, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["reproduce", override]) == 2
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_a_job_takes_the_scans_and_nothing_else_from_their_folder(tmp_path):
    (job := tmp_path / "job").mkdir()
    for name in (*SCANS_G, "private"):
        (tmp_path / f"{name}.obj").write_text(name)
    theirs = copy_job_files(job, load_settings([f"reproduce.scans={tmp_path}"]))
    assert {each.read_text() for each in (job / theirs.reproduce.scans).iterdir()} == set(SCANS_G)


@pytest.mark.parametrize(("ends", "shown"), [(["success", "table", "drop", "drop"], 2), (["success"] * 4, 1)])
def test_the_video_is_of_the_commonest_failure_or_else_the_slowest_success(ends, shown):
    table = pd.DataFrame({"episode": range(4), "end": ends, "steps": [5, 9, 7, 6]})
    assert typical_failure(table.assign(success=table["end"] == "success")[::-1]) == shown


def test_finger_depth_is_how_far_a_finger_has_closed_past_the_cylinder():
    world = Rollout(replace(Recipes.of(SETTINGS).teacher["full"].env_config), 1, 0).env.simulation.world
    world.base_qpos[0] = [*(world.object_qpos[0, :3] - world.robot.tool), 1, 0, 0, 0]
    world.qpos[0, world.robot.finger_qpos] = 0.052 - np.array([0.018, 0.025])
    assert finger_depths(world, [0])[0] == pytest.approx([0.002, -0.005], abs=1e-4)


def test_finger_depth_is_measured_against_the_object_that_each_world_drew():
    class Two:
        def items(self):
            return [*Cylinder(radius=0.02).items(), *Cylinder(radius=0.03).items()]

    task = Rollout(EnvConfig(object=Two()), 8, 0).env.simulation
    world, drawn = task.world, task.objects.index
    world.base_qpos[:, :3], world.base_qpos[:, 3:] = world.object_qpos[:, :3] - world.robot.tool, [1, 0, 0, 0]
    world.qpos[:, world.robot.finger_qpos] = 0.052 - 0.028
    assert set(drawn) == {0, 1}
    assert finger_depths(world, drawn)[:, 0] == pytest.approx(np.where(drawn, 0.002, -0.008), abs=1e-4)


def test_a_mean_needs_every_seed_and_a_failed_one_is_not_zero():
    broken = Finding(StudyRun("table2", "direct", 1), "abc", {}, failure="out of memory")
    found = Lookup(
        Findings(SETUP, [schedule("full", 0, 100), schedule("full", 1, 90), schedule("direct", 0, 0), broken])
    )
    assert [value.text for value in found.each_seed("table2/direct", "dr")] == ["0.00", "failed"]
    assert [found.mean(f"table2/{name}", "dr").text for name in ("full", "direct")] == ["95.00", "failed"]
    assert [row["Holds here"].text for row in claims(found).rows[:3]] == ["no", "failed", "missing"]


@pytest.mark.parametrize(
    ("heavy", "largest"),
    [
        ({400: (90, 85), 500: (89.9, 89)}, "400 g"),
        ({400: (95, 84.9), 500: (0, 0)}, "300 g"),
        ({400: (100, 100)}, "missing"),
    ],
)
def test_a_payload_passes_with_ninety_percent_in_all_and_eighty_five_on_each_seed(heavy, largest):
    rates = dict.fromkeys(PAYLOADS_G[:-2], (100, 100)) | heavy
    finding = Finding(
        StudyRun("payload", "student", 0), "abc", {f"{g}g": cell(*each) for g, each in rates.items()}
    )
    assert largest_payload(Lookup(Findings(SETUP, [finding]))).text == largest


def test_the_tracker_keeps_setups_apart_and_shows_the_latest_of_each_seed(tmp_path):
    study_tracker, other = (
        StudyTracker(MlflowStore(replace(SETTINGS, home=str(tmp_path)))),
        replace(SETUP, changes=["episodes=5"]),
    )
    for setup, success_pct in ((SETUP, 10), (SETUP, 20), (other, 30), (replace(SETUP, profile="smoke"), 40)):
        study_tracker.record(setup, schedule("full", 0, success_pct))
    stopped_halfway = replace(schedule("full", 0, 50), evaluations={"dr": cell(50)})
    study_tracker.record(SETUP, stopped_halfway)
    study_tracker.record(other, schedule("full", 1, 60))
    found = [study_tracker.findings(SETUP), study_tracker.latest("fast"), study_tracker.latest("smoke")]
    assert [[value.number for value in Lookup(each).each_seed("table2/full", "dr")] for each in found] == [
        [20, None],
        [30, 60],
        [40, None],
    ]


def test_a_seed_that_fails_later_shows_as_failed_but_an_export_keeps_its_metrics(tmp_path):
    study_tracker = StudyTracker(MlflowStore(replace(SETTINGS, home=str(tmp_path))))
    study_tracker.record(SETUP, schedule("full", 0, 10))
    older = study_tracker.findings(SETUP)
    study_tracker.record(SETUP, schedule("full", 0, 20))
    newer = study_tracker.findings(SETUP)
    study_tracker.record(SETUP, Finding(StudyRun("table2", "full", 0), "abc", {}, failure="out of memory"))
    broken = study_tracker.findings(SETUP)
    merges = [broken, older.merged(newer), newer.merged(older), newer.merged(broken)]
    assert [Lookup(each).success("table2/full", "dr").text for each in merges] == ["failed", *["20.00"] * 3]


@pytest.mark.parametrize(("weights", "warned"), [("a", False), ("b", True)])
def test_the_page_says_when_studies_that_share_a_policy_have_different_weights(weights, warned):
    one = replace(schedule("full", 0, 100), weights="a")
    other = replace(one, run=StudyRun("reset_ablations", "full", 0), weights=weights)
    page = markdown_page(Findings(SETUP, [one, other]), "x.png")
    assert ("together:\nreset_ablations, table2." in page) == warned


def test_users_text_stays_text_in_the_report(tmp_path):
    text = "`<script>alert(1)</script>\n\nBLOCK0 | x"
    broken = Finding(StudyRun("table2", "full", 0), "abc", {}, failure=text)
    files = report_files(
        Findings(replace(SETUP, changes=[text]), [broken]),
        MlflowStore(replace(SETTINGS, home=str(tmp_path))),
    )
    page = files["report.html"].decode()
    assert "<script" not in page and page.count("&lt;script&gt;") == 2


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"version": 2}', b'{"version": 1, "setup": 3}', b"[" * 99999]
)
def test_a_file_that_is_no_export_is_refused(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content)
    with pytest.raises(BadInput, match="cannot add to the export"):
        read_export(str(tmp_path / "x.json"), SETUP)


def test_an_export_that_lacks_a_metric_is_refused(tmp_path):
    finding = replace(schedule("full", 0, 1), evaluations={"dr": EvalResult("f00d", {})})
    (tmp_path / "x.json").write_text(Findings(SETUP, [finding]).dump())
    with pytest.raises(BadInput, match="damaged"):
        read_export(str(tmp_path / "x.json"), SETUP)


def test_a_new_export_overwrites_no_page(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    with pytest.raises(BadInput, match="would overwrite"):
        read_export(str(tmp_path / "notes.json"), SETUP)


@pytest.fixture(scope="module")
def published():
    return Findings.parse((ROOT / "docs" / "results.json").read_bytes())


def test_the_results_page_is_what_the_export_gives(published):
    assert (ROOT / "docs" / "results.md").read_text() == markdown_page(published, "results.png")
    assert published.setup == Setup("fast", [], [0, 1, 2, 3, 4])


def test_the_shipped_policies_are_those_of_the_exports_first_seed(published):
    for name, study, variant in (
        ("teacher", "table2", "full"),
        ("student", "payload", "student"),
        ("generalist", "generalist", "student"),
        ("generalist", "scans", "student"),
        ("generalist", "field", "student"),
        ("carrier", "carrier", "student"),
    ):
        policy = parse_policy(shipped_policies()[name].read_bytes())[0]
        assert weights_digest(policy) == published.by_run[StudyRun(study, variant, 0)].weights


def test_the_readmes_table_is_the_exports(published):
    readme = (ROOT / "README.md").read_text()
    for policy, conditions in (("teacher", ["nominal", "dr"]), ("student", ["nominal", "dr", "dr_camera"])):
        row = re.search(rf"^\| {policy.capitalize()} \|.*", readme, re.MULTILINE)[0]
        means = [Lookup(published).mean("table3/ours", f"{policy}/{each}").text for each in conditions]
        assert re.findall(r"([\d.]+) \(", row) == means
