"""The tracker on a real MLflow store."""

import signal
from dataclasses import replace
from itertools import count

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from sqlalchemy import Engine, event

from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import flatten
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.tracking.runs import RunTracker
from aerograsp.pipeline.tracking.seed_runs import ExperimentName
from aerograsp.pipeline.tracking.store import MlflowStore, store_uri
from aerograsp.pipeline.tune.plans import Recipes

SETTINGS = load_settings(["profile=smoke"])
NAME = ExperimentName("experiment", "key", "digest")
RECIPE = Recipes.of(SETTINGS).teacher["approach"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def store(home):
    return MlflowStore(replace(SETTINGS, home=str(home)))


def report(home, stage, *histories):
    tracker = RunTracker(store(home), SETTINGS, NAME)
    tracker.start(stage)
    for losses in histories:
        tracker.log(stage, [(step, {"loss": loss}) for step, loss in enumerate(losses)])


def runs(home, matching="", name="stages"):
    client = MlflowClient(store_uri(home))
    experiment = client.get_experiment_by_name(name).experiment_id
    return client.search_runs([experiment], matching, ViewType.ALL)


def curve(home, run_id, name="loss"):
    return [point.value for point in MlflowClient(store_uri(home)).get_metric_history(run_id, name)]


def test_a_stage_trained_afresh_gets_a_new_run_and_the_old_one_keeps_its_curves(tmp_path):
    stage = Stage("teacher", "approach", 0, RECIPE, {})
    for losses in ([1.0], [1.0, 2.0], [5.0]):  # stopped, continued, begun again
        report(tmp_path, stage, losses)
    curves = {run.info.run_name: curve(tmp_path, run.info.run_id) for run in runs(tmp_path)}
    assert curves == {"experiment": [], f"{stage.title} (superseded)": [1, 2], stage.title: [5]}


def die_after_writes(writes, work):
    """Whether `work` was cut short, just before its next write to the store."""
    made = count()

    def before(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE")) and next(made) >= writes:
            raise KeyboardInterrupt

    event.listen(Engine, "before_cursor_execute", before)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        event.remove(Engine, "before_cursor_execute", before)
    return False


def test_a_kill_before_any_write_leaves_no_gap_and_no_repeat(home):
    RunTracker(store(home), SETTINGS, NAME)
    for writes in count():
        stage = Stage("teacher", "approach", 100 + writes, RECIPE, {})
        killed = die_after_writes(writes, lambda stage=stage: report(home, stage, [1.0], [1.0, 2.0]))
        report(home, stage, [1.0, 2.0, 3.0])
        (run,) = runs(home, f"tags.seed = '{stage.seed}'")
        assert curve(home, run.info.run_id) == [1, 2, 3]
        assert run.data.params.keys() == dict(flatten(stage.identity)).keys()
        if not killed:
            break
    assert writes > 8


def test_ctrl_c_within_a_write_takes_effect_after_it(home):
    stage, tracker = (
        Stage("teacher", "approach", 7, RECIPE, {}),
        RunTracker(store(home), SETTINGS, NAME),
    )
    tracker.start(stage)

    def press(*_):
        signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
    event.listen(Engine, "after_cursor_execute", press)
    try:
        with pytest.raises(KeyboardInterrupt):
            tracker.log(stage, [(0, {"loss": 1.0})])
    finally:
        event.remove(Engine, "after_cursor_execute", press)
        signal.signal(signal.SIGINT, before)
    tracker.end_running("KILLED")
    (run,) = runs(home, "tags.seed = '7'")
    assert run.info.status == "KILLED" and curve(home, run.info.run_id) == [1]


def test_a_table_published_again_adds_no_point(home):
    for _ in range(2):
        tracker = RunTracker(store(home), SETTINGS, NAME)
        tracker.publish({}, {"table3": 99.0})
    assert curve(home, tracker.run_id, "table3") == [99]


def test_a_seeds_run_joins_its_stages_through_kills_and_is_replaced_when_one_is_trained_afresh(tmp_path):
    first, second = (Stage("teacher", name, 0, RECIPE, {}) for name in ("approach", "closure"))

    def command(*histories):
        tracker = RunTracker(store(tmp_path), SETTINGS, NAME)
        tracker.follow_seeds()
        for stage, start, values in zip((first, second), (0, 10), histories, strict=False):
            tracker.start(stage)
            tracker.log(stage, [(step, {"kl": value}) for step, value in enumerate(values, start)])

    command([1.0, 2.0], [3.0])
    command([1.0, 2.0])  # A shorter command takes nothing away.
    for writes in count(step=5):
        if not die_after_writes(writes, lambda: command([1.0, 2.0], [3.0, 4.0])):
            break
    command([1.0, 2.0], [7.0])
    curves = {
        run.info.run_name: curve(tmp_path, run.info.run_id, "teacher/kl")
        for run in runs(tmp_path, name="aerograsp")
    }
    assert curves == {"experiment/seed0 (superseded)": [1, 2, 3, 4], "experiment/seed0": [1, 2, 7]}
    stages = {run.info.run_name: run.info.lifecycle_stage for run in runs(tmp_path, name="aerograsp")}
    assert stages == {"experiment/seed0 (superseded)": "deleted", "experiment/seed0": "active"}


def test_other_settings_with_the_same_default_name_get_a_number_and_keep_it(tmp_path):
    for digest in ("first", "second", "first", "third", "second"):
        RunTracker(store(tmp_path), SETTINGS, ExperimentName("mine", digest, digest)).follow_seeds()
    assert sorted(run.data.params["name"] for run in runs(tmp_path, name="aerograsp")) == [
        "mine",
        "mine-2",
        "mine-3",
    ]
