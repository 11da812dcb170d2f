import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.search.space import draw_trials
from aerograsp.pipeline.search.trials import Trial, scheduler_for
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Result
from aerograsp.pipeline.tracking.store import store_uri

EXAMPLES = Path(__file__).parents[2] / "examples"


def space(*dimensions):
    return f"search.space={json.dumps(dimensions)}"


def test_draws_keep_to_their_ranges_and_repeat_with_the_seed():
    first, again, other = (
        draw_trials(load_settings([f"search.seed={seed}", "search.samples=4"], [EXAMPLES / "search.yaml"]))
        for seed in (0, 0, 1)
    )
    assert first == again != other and len(first) == 4
    for values, settings in first:
        ppo = settings.teacher.ppo
        assert list(values.values()) == [ppo.value_weight, ppo.gae_lambda, ppo.epochs]
        assert 1 <= ppo.value_weight <= 20 and 0.8 <= ppo.gae_lambda <= 0.97 and ppo.epochs in (2, 4)


@pytest.mark.parametrize(
    ("dimensions", "reason"),
    [
        ([], "one or more"),
        ([{"key": "object.mesh", "grid": ["a.stl"]}], "names files"),
        ([{"key": "teacher.ppo.clip", "uniform": [0.1, 1e300]}], r"below 2\^32"),
        ([{"key": "teacher.ppo.clp", "choice": [1]}], "did you mean 'clip'"),
        ([{"key": "teacher.ppo.clip"}], "just one of"),
        ([{"key": "teacher.ppo.clip", "loguniform": [0, 1]}], "lowest, highest"),
        ([{"key": "teacher.ppo.gamma", "grid": [0.9, 1.1]}], "drew .*1.1.* at most 1"),
        ([{"key": "student.bc.epochs", "grid": [1, 2]}], "no effect on how the teacher trains"),
        ([{"key": "teacher.resources.learners", "grid": [1, 2]}], "no effect"),
        ([{"key": "teacher.ppo.epochs", "grid": list(range(1, 200))}], "1592 trials"),
    ],
)
def test_a_bad_space_is_refused(dimensions, reason):
    with pytest.raises(BadInput, match=reason):
        draw_trials(load_settings([space(*dimensions)]))


@pytest.mark.parametrize(
    ("policy", "key", "trained"),
    [("teacher", "teacher.ppo.epochs", 4 + 2 + 4 + 2), ("student", "student.bc.epochs", 4 + 12)],
)
def test_asha_ends_the_trials_that_are_behind_at_the_second_stage(policy, key, trained):
    args = [space({"key": key, "grid": [5, 2, 8, 4]}), f"search.policy={policy}", "seeds=[0,1]"]
    settings, asked = load_settings(args), set()

    def request(stage):
        asked.add(stage.key)
        epochs = stage.recipe.ppo.epochs if stage.kind == "teacher" else stage.recipe.schedule.epochs
        quality = stage.parents["previous"].env_steps if "previous" in stage.parents else epochs
        return Result(
            "", [(0, {"validation/success": quality / 10 + stage.seed / 10})], [], stage.key, quality
        )

    trials = [Trial(str(i), *each) for i, each in enumerate(draw_trials(settings))]
    asha = scheduler_for(trials, settings.search)
    for trial in trials:
        trial.advance(request, asha)
    assert [(len(each.scores), each.stopped) for each in trials] == [
        (4, False),
        (2, True),
        (4, False),
        (2, True),
    ]
    assert trials[2].scores[-1][1] == pytest.approx(0.85) and len(asked) == 2 * trained


@pytest.mark.slow
def test_a_search_over_an_own_term_on_an_own_robot_is_compared_in_mlflow(tmp_path):
    files = [word for name in ("own_task", "hexarotor") for word in ("--config", EXAMPLES / f"{name}.yaml")]
    key = "teacher.stages.gentle.reward.speeding"
    args = [
        *(Path(sys.executable).with_name("aerograsp"), "search", *files, "profile=smoke", "out=found"),
        *("teacher.curriculum=[approach,gentle]", "teacher.stages.gentle.env_steps=1024"),
        *("teacher.stages.gentle.rules.time_limit_steps=20", "teacher.resources.learners=1"),
        space({"key": key, "grid": [-1, -3]}),
    ]
    first, again = (subprocess.run(args, cwd=tmp_path, capture_output=True, text=True) for _ in range(2))
    assert first.returncode == 0 and first.stderr.count(": started") == 3, first.stderr
    assert "started" not in again.stderr and again.stdout == first.stdout
    assert list(pd.read_csv(tmp_path / "found/search.csv")["outcome"]) == ["finished"] * 2
    best = load_settings([], [EXAMPLES / "own_task.yaml", tmp_path / "found/best.yaml"])
    assert best.teacher.stages["gentle"].reward["speeding"] in (-1, -3)

    client = MlflowClient(store_uri(tmp_path / "runs"))
    trials, stages = (
        client.search_runs([client.get_experiment_by_name(name).experiment_id])
        for name in ("search", "stages")
    )
    assert sorted(run.data.params[key] for run in trials) == ["-1", "-3"]
    assert len(client.get_metric_history(trials[0].info.run_id, "success_pct")) == 2
    gentle = next(run for run in stages if run.data.tags.get("stage") == "teacher/gentle")
    assert {"train/reward/speeding", "train/success_by_start/from_above"} <= set(gentle.data.metrics)
    assert len(client.search_model_versions()) == 2

    scoring = [args[0], "evaluate", "policy=found/teacher-seed0.safetensors", "episodes=1"]
    scored, refused = (
        subprocess.run([*scoring, *more], cwd=tmp_path, capture_output=True, text=True)
        for more in ([], ["robot.gripper.opening=0.104"])
    )
    assert scored.returncode == 0 and "robot: custom" in scored.stdout
    assert refused.returncode == 2 and "finger_opening_m is 0.104, not 0.12" in refused.stderr
