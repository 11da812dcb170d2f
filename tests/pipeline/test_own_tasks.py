"""Tasks and observations from plugins, and controllers in place of policies."""

import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.tasks import TASKS
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.api import BadInput, evaluate, make_env
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.policies.runtime import Runtime, State

EXAMPLES = Path(__file__).parents[2] / "examples"
CONVEYOR, SCRIPTED = EXAMPLES / "conveyor.yaml", EXAMPLES / "scripted_controller.py"
FEW = ("episodes=3", "eval_seeds=[7]")
IMPORTS = """import numpy as np
from aerograsp.envs.mdp.observation_term import ObservationTerm
from aerograsp.envs.tasks.lift import Lift
"""


def plugin(folder, source):
    (folder / "mine.py").write_text(IMPORTS + source)
    return f"plugins=[{folder / 'mine.py'}]"


def test_the_conveyor_carries_the_object_at_its_speed_in_any_direction_and_only_a_teacher_is_told():
    env_config = make_env(config=CONVEYOR, cameras=True).unwrapped.simulation.config
    env = GraspVectorEnv(100, pickle.loads(pickle.dumps(env_config)))
    env.reset(seed=0)
    start = env.simulation.now.state.object
    for _ in range(10):
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (100, 1)))
    velocity = (env.simulation.now.state.object - start)[:, :2] / 0.2
    speed = np.linalg.norm(velocity, axis=1)
    assert (speed.min(), speed.max()) == pytest.approx((0.05, 0.25), abs=0.01)
    assert np.histogram(np.arctan2(*velocity.T), 4)[0].min() > 15
    assert np.linalg.norm(env.observation["belt_velocity"], axis=1) == pytest.approx(speed, abs=0.003)
    assert len((EXAMPLES / "conveyor.py").read_text().splitlines()) < 150 and "conveyor" not in TASKS


@pytest.mark.slow
def test_the_conveyor_trains_and_its_code_runs_only_when_it_is_named(tmp_path, capsys):
    # The profile's file overrides the example's sizes.
    smoke = ["--config", str(EXAMPLES.parent / "conf/profiles/smoke.yaml")]
    assert main(["student", "--config", str(CONVEYOR), *smoke, f"home={tmp_path}"]) == 0
    args = ["policy=latest", f"home={tmp_path}"]
    assert main(["evaluate", *args]) == 2
    assert "trained with conveyor.py, which runs only if plugins= names it" in capsys.readouterr().err
    for command in ("evaluate", "play", "export"):
        assert (
            main(
                [
                    command,
                    *args,
                    "profile=smoke",
                    f"plugins=[{EXAMPLES / 'conveyor.py'}]",
                    f"out={tmp_path / command}",
                ]
            )
            == 0
        )
    assert json.loads((tmp_path / "evaluate/summary.json").read_text())["scored"]["task"] == "conveyor"
    assert "belt_velocity" not in (tmp_path / "export/policy.json").read_text()


def test_a_tasks_own_termination_is_a_failure_with_its_own_name(tmp_path):
    source = """
class Timid(Lift):
    name = "timid"
    own_failures = ("too_far", "too_near")
    def failures(self, state, grasp):
        return {"too_near": state.distance < 0.2, "too_far": state.distance > 5}
"""
    score = evaluate("teacher", plugin(tmp_path, source), "task=timid", *FEW)
    assert list(score.episodes["end"]) == ["too_near"] * 3 and "3 too_near" in repr(score)


@pytest.mark.parametrize(("start", "distance_m"), [("from_above", (0.3, 0.6)), ("near", (0, 0.05))])
def test_a_start_can_be_scored(start, distance_m):
    score = evaluate("teacher", f"start={start}", *FEW, config=EXAMPLES / "own_task.yaml")
    assert score.scored["start"] == start and score.episodes["start_distance_m"].between(*distance_m).all()


@pytest.mark.slow
def test_a_plugins_observation_reaches_the_student_and_its_runtime(tmp_path):
    named = plugin(
        tmp_path, 'place = ObservationTerm("place", lambda now: now.base[:, :2], (2,), "m", "both")'
    )
    assert main(["student", named, "profile=smoke", "debug=true", f"home={tmp_path}"]) == 0
    assert main(["export", "policy=latest", f"home={tmp_path}"]) == 2
    assert main(["export", named, "policy=latest", f"home={tmp_path}", f"out={tmp_path}"]) == 0
    level = ([0, 0, 0], [0, 0, 0], [0, 0, -1], 1.0, [0, 0.6, -0.6], [0, 0])
    with pytest.raises(ValueError, match="place must be 2 finite numbers"):
        Runtime(tmp_path).step(State(*level), {})
    assert (
        len({Runtime(tmp_path).step(State(*level, extra={"place": [x, 0]}), {}).throttle for x in (0, 1)})
        == 2
    )


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            'a = ObservationTerm("a", lambda now: now.state.base, (3,), "m", "both")',
            "for the 2 worlds of now.worlds",
        ),
        (
            'a = ObservationTerm("a", lambda now: now.bass, (3,), "m", "both")',
            r"AttributeError.*line 4 of mine.py",
        ),
        ('a = ObservationTerm("tool", lambda now: now.base, (3,), "m", "both")', "must rename tool"),
        ('a = ObservationTerm("a.b", lambda now: now.base, (3,), "m", "both")', "only letters"),
        (
            'a = ObservationTerm("a", lambda now: now.base, (3,), "m", "teacher", group="proprioception")',
            "as the rest of its group",
        ),
        ('class Mine(Lift):\n    name = "carry"', "must rename carry"),
    ],
)
def test_a_faulty_declaration_is_refused(tmp_path, source, reason):
    with pytest.raises(BadInput, match=reason):
        load_settings([plugin(tmp_path, source)])


def test_a_controller_flies_the_benchmarks_episodes_and_its_result_says_that_it_is_privileged(
    tmp_path, capsys
):
    assert main(["evaluate", f"controller={SCRIPTED}", "condition=dr", *FEW, f"out={tmp_path}"]) == 0
    assert "controller: scripted_controller.py (privileged)" in capsys.readouterr().out
    ours, teachers = (
        pd.read_csv(tmp_path / "episodes.csv"),
        evaluate("teacher", "condition=dr", *FEW).episodes,
    )
    assert list(ours) == list(teachers) and ours["success"].all()
    assert ours["start_distance_m"].to_numpy() == pytest.approx(teachers["start_distance_m"])
    assert main(["play", f"controller={SCRIPTED}", "condition=dr", FEW[1], f"out={tmp_path}"]) == 0
    assert len(pd.read_csv(tmp_path / "trace.csv")) == ours["steps"][0] + 1


def test_a_class_from_a_notebook_that_is_not_privileged_gets_only_what_a_student_gets():
    class Falling:
        privileged = False

        def __init__(self, worlds, robot):
            self.worlds = worlds

        def act(self, observation):
            assert set(observation) == {"proprioception", "quality", "points", "valid"}
            assert len(observation["points"]) == self.worlds
            return -np.ones((self.worlds, 8)) * [1, 0, 0, 0, 0, 0, 0, -1]

    score = evaluate(Falling, "episodes=10")  # This is enough for several processes.
    assert score.scored["privileged"] is False and set(score.episodes["end"]) <= {"crash", "table"}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("class A:\n    def act(self, o): ...", "must say whether it reads privileged state"),
        ("x = 1", "must define one class with a method act"),
        (
            "class A:\n    privileged = True\n    def __init__(s, w, r): ...\n    def act(s, o): return [0]",
            "shape (3, 8)",
        ),
        (
            "class A:\n    privileged = False\n    def __init__(s, w, r): ...\n    def act(s, o): o['state']",
            "(line 4 of mine.py)",
        ),
    ],
)
def test_a_faulty_controller_is_named(tmp_path, capsys, source, reason):
    (file := tmp_path / "mine.py").write_text(source)
    assert (
        main(["evaluate", f"controller={file}", *FEW, f"home={tmp_path}"]) == 2
        and reason in capsys.readouterr().err
    )


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_gymnasium_env_of_a_condition_has_the_teachers_reward():
    env = make_env("dr", "object.mass=0.2")
    check_env(env.unwrapped, skip_render_check=True)
    env_config = env.unwrapped.simulation.config
    assert env_config.reward["premature_closure"] == -1.2 and env_config.conditions[0][0].thrust_noise == 0.05
    assert env.unwrapped.simulation.objects.mass[0] == 0.2
    assert isinstance(make_env(num_envs=2), gymnasium.vector.VectorEnv)


WALL = """
import mujoco
class Walled(Lift):
    name = "walled"
    @staticmethod
    def extend_scene(spec):
        kind = mujoco.mjtGeom.mjGEOM_{}
        spec.worldbody.add_geom(name="wall", type=kind, size=[0.005, 2, 2], pos=[-0.1, 0, 1])
"""


def test_what_a_task_adds_to_the_scene_hides_the_object(tmp_path):
    env = make_env("nominal", plugin(tmp_path, WALL.format("BOX")), "task=walled", cameras=True)
    assert not env.reset(seed=0)[0]["valid"].any()
    with pytest.raises(BadInput, match="adds the geom wall"):
        make_env("nominal", plugin(tmp_path, WALL.format("ELLIPSOID")), "task=walled", cameras=True)


def test_the_gymnasium_env_refuses_a_setting_that_it_does_not_read():
    with pytest.raises(BadInput, match="make_env does not read start"):
        make_env("dr", "start=near")
