from aerograsp.pipeline.experiment.agenda import Agenda
from aerograsp.pipeline.experiment.plans import all_policies, table_cells
from aerograsp.pipeline.experiment.stage import Result
from aerograsp.pipeline.experiment.storage import Storage
from aerograsp.pipeline.settings.load import load_settings

SETTINGS = load_settings(["profile=smoke"])


def plan(need):
    return {seed: table_cells(need, SETTINGS, seed, all_policies(need, SETTINGS, seed)) for seed in (0, 1)}


def work_through(agenda, failing):
    started = []
    while stage := agenda.take():
        started.append(stage.title)
        if stage.title == failing:
            agenda.fail(stage, "out of memory")
        else:
            stage.finish(agenda.storage, Result(stage.folder, [], [], weights=stage.key))
            agenda.close(stage)
    return started


def test_a_failure_holds_back_only_what_builds_on_it_and_a_second_try_runs_only_that(tmp_path):
    first = Agenda(plan, Storage(tmp_path))
    assert [stage.title for stage in first.ready] == ["teacher/approach seed 0", "teacher/approach seed 1"]
    started = work_through(first, failing="student/dagger1 seed 1")
    assert len(started) == len(set(started)) == 14 + 10
    assert all(title.endswith("seed 0") for title in started[:14])
    assert (
        list(first.failures.values()) == ["student/dagger1 seed 1 failed: out of memory"]
        and not first.under_way
    )
    assert [len(cells) for cells in first.outcome.values()] == [7, 4]

    second = Agenda(plan, Storage(tmp_path))
    assert work_through(second, failing=None) == [
        "student/dagger1 seed 1",
        "student/consolidation seed 1",
        *(f"evaluation/student-{condition} seed 1" for condition in ("nominal", "dr", "dr_camera")),
    ]
    assert len(second.reused) == 23 and len(second.outcome[1]) == 7


def test_a_damaged_result_that_is_reached_midway_fails_its_own_stage_alone(tmp_path):
    work_through(Agenda(plan, Storage(tmp_path)), failing=None)
    (deleted,), (damaged,) = (
        tmp_path.glob(f"*/seed-1/student-{name}-*/result.json") for name in ("bc", "dagger1")
    )
    deleted.unlink(), damaged.write_text("{")
    agenda = Agenda(plan, Storage(tmp_path))
    assert work_through(agenda, failing=None) == ["student/bc seed 1"]
    (failure,) = agenda.failures.values()
    assert failure.startswith(f"student/dagger1 seed 1 failed: cannot read {damaged}")
    assert [len(cells) for cells in agenda.outcome.values()] == [7, 4]
