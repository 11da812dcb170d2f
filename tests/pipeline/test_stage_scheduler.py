import pytest

from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Result
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.tune.plans import Recipes, all_policies, score_cells, table_cells
from aerograsp.pipeline.tune.stage_scheduler import StageScheduler

SETTINGS = load_settings(["profile=smoke"])
RECIPES, CELLS = Recipes.of(SETTINGS), table_cells(EnvConfigs.of(SETTINGS), SETTINGS)


def plan(request):
    return {seed: score_cells(request, CELLS, seed, all_policies(request, RECIPES, seed)) for seed in (0, 1)}


def work_through(scheduler, failing):
    started = []
    while stage := scheduler.start_next():
        started.append(stage.title)
        if stage.title == failing:
            scheduler.fail(stage, "out of memory")
        else:
            stage.finish(scheduler.storage, Result(stage.folder, [], [], weights=stage.key))
            scheduler.finish(stage)
    return started


def test_a_failure_holds_back_only_what_builds_on_it_and_a_second_try_runs_only_that(tmp_path):
    first = StageScheduler(plan, Folder(tmp_path))
    assert [stage.title for stage in first.ready] == ["teacher/approach seed 0", "teacher/approach seed 1"]
    started = work_through(first, failing="student/dagger1 seed 1")
    assert len(started) == len(set(started)) == 14 + 10
    assert all(title.endswith("seed 0") for title in started[:14])
    assert (
        list(first.failures.values()) == ["student/dagger1 seed 1 failed: out of memory"]
        and not first.running
    )
    assert [len(cells) for cells in first.outcome.values()] == [7, 4]

    second = StageScheduler(plan, Folder(tmp_path))
    assert work_through(second, failing=None) == [
        "student/dagger1 seed 1",
        "student/consolidation seed 1",
        *(f"evaluation/student-{condition} seed 1" for condition in ("nominal", "dr", "dr_camera")),
    ]
    assert len(second.reused) == 23 and len(second.outcome[1]) == 7


@pytest.mark.parametrize("future", [False, True], ids=["damaged", "from a later release"])
def test_a_result_that_cannot_be_read_affects_its_own_stage_alone(tmp_path, future):
    storage, said = Folder(tmp_path), []
    work_through(StageScheduler(plan, storage), failing=None)
    (deleted,), (other,) = (
        tmp_path.glob(f"*/seed-1/student-{name}-*/result.json") for name in ("bc", "dagger1")
    )
    deleted.unlink()
    storage.write(str(other.relative_to(tmp_path)), b'{"version": 99}' if future else b"{")
    scheduler = StageScheduler(plan, storage, said.append)
    started = work_through(scheduler, failing=None)
    if future:
        (failure,) = scheduler.failures.values()
        assert started == ["student/bc seed 1"] and f"failed: cannot read {other}" in failure
        assert other.exists() and [len(cells) for cells in scheduler.outcome.values()] == [7, 4]
    else:
        assert started == ["student/bc seed 1", "student/dagger1 seed 1"] and f"{other} is damaged" in said[0]
        assert [len(cells) for cells in scheduler.outcome.values()] == [7, 7]


def test_after_a_setback_an_earlier_stage_that_lost_a_file_comes_first(tmp_path):
    scheduler = StageScheduler(
        lambda request: all_policies(request, RECIPES, 0), Folder(tmp_path), lambda _: None
    )
    first = scheduler.start_next()
    scheduler.storage.write(first.file("policy"), b"weights")
    first.finish(scheduler.storage, Result(first.folder, [], ["policy"], weights=first.key))
    scheduler.finish(first)
    second = scheduler.start_next()
    scheduler.storage.discard(first.file("policy"))
    assert scheduler.retry(second, "its parent's policy is gone")
    assert work_through(scheduler, failing=None)[:2] == [first.title, second.title] and not scheduler.reused


def test_setbacks_end_a_stage_only_when_it_makes_no_progress_between_them(tmp_path):
    scheduler = StageScheduler(
        lambda request: all_policies(request, RECIPES, 0), Folder(tmp_path), lambda _: None
    )

    def goes_on_after(progress):
        scheduler.record_progress(stage := scheduler.start_next(), progress)
        return scheduler.retry(stage, "lost")

    assert all(goes_on_after(iteration / 30) for iteration in range(1, 21))
    assert [goes_on_after(20 / 30) for _ in range(5)] == [True] * 4 + [False]
    assert list(scheduler.failures.values()) == ["teacher/approach seed 0 failed: lost, 6 times in a row"]
    assert not scheduler.ready


def test_a_worker_that_dies_twice_at_one_point_fails_its_stage_unless_nodes_were_lost(tmp_path):
    scheduler = StageScheduler(
        lambda request: all_policies(request, RECIPES, 0), Folder(tmp_path), (said := []).append
    )
    scheduler.lost_nodes = {"long ago"}

    def goes_on_after(progress, *lost):
        scheduler.record_progress(stage := scheduler.start_next(), progress)
        return scheduler.worker_died(stage, "a runner died", {"long ago", *lost})

    assert goes_on_after(0.1) and goes_on_after(0.2) and "node" not in "".join(said)
    # Ray notices each node only by the next death.
    assert goes_on_after(0.2, "a") and goes_on_after(0.2, "a", "b") and "a node was lost" in said[-1]
    assert not goes_on_after(0.2, "a", "b")
    assert "a runner died, twice at one point and with no node lost" in str(scheduler.failures)
