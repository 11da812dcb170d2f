"""A new observation is one declaration, and a new task is one file."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from aerograsp.envs import tasks
from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp import observations
from aerograsp.envs.mdp.observation_term import ObservationTerm, Scale
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.storage.folder import Folder
from helpers import finish, start, student_stage, teacher_stage

REACH = """
import numpy as np

from aerograsp.envs.mdp.guidance import LiftTarget, Waypoint
from aerograsp.envs.mdp.observation_term import ObservationTerm
from aerograsp.envs.mdp.task import Task


def closeness(now):
    return -now.state.distance


class Reach(Task):
    name = "reach"
    time_limit_steps = 20
    success_steps = 3
    lift_target = LiftTarget(object_m=0.1, base_m=0.1)
    observations = (
        ObservationTerm("distance", lambda now: now.state.distance[now.worlds, None], (1,), "m", "teacher"),
    )
    reward_terms = (closeness,)

    def waypoint(self, state, grasp):
        never = np.zeros_like(grasp.acquired)
        return Waypoint(state.object, state.distance, lifting=never, release_due=never)

    def meets_criterion(self, state, grasp, guidance):
        return state.distance < 10
"""


def train_pair(folder, args=()):
    teacher = finish(start(teacher_stage(args=args), folder))
    return teacher, finish(start(student_stage("bc", args, teacher=teacher), folder))


def test_one_declaration_reaches_the_env_the_networks_their_normalisers_and_the_export(tmp_path, monkeypatch):
    term = ObservationTerm("height", lambda now: now.base[:, 2:], (1,), "m", "both", Scale(0.5, centre=1.25))
    declared = observations.built_in_terms
    monkeypatch.setattr(observations, "built_in_terms", lambda robot: [*declared(robot), term])

    env = GraspVectorEnv(2, EnvConfig())
    observation, _ = env.reset(seed=0)
    assert env.single_observation_space["height"].shape == (1,)
    assert observation["height"][:, 0] == pytest.approx(env.simulation.world.base_qpos[:, 2])

    results = train_pair(tmp_path)
    for result in results:
        policy = result.policy(Folder(tmp_path))
        assert "height" in policy.observation_keys
        centres = [value for name, value in policy.state_dict().items() if name.endswith(".centre")]
        assert sum(int((each == 1.25).sum()) for each in centres) == 1

    student = tmp_path / results[1].folder / "policy.safetensors"
    assert main(["export", f"policy={student}", f"out={tmp_path / 'export'}"]) == 0
    inputs = json.loads((tmp_path / "export" / "policy.json").read_text())["inputs"]
    assert "height" in [each["name"] for each in inputs]


@pytest.fixture
def reach(tmp_path, monkeypatch):
    """Make it as if envs/tasks held one more file."""
    (tmp_path / "reach.py").write_text(REACH)
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    exec(Path(tasks.__file__).read_text(), vars(tasks))
    yield
    del tasks.TASKS["reach"], sys.modules["aerograsp.envs.tasks.reach"]


def test_one_file_gives_a_task_that_trains_and_is_scored(reach, tmp_path):
    teacher, student = train_pair(tmp_path, ["task=reach", "teacher.reward.closeness=1"])
    assert "distance" in teacher.policy(Folder(tmp_path)).observation_keys
    assert "distance" not in student.policy(Folder(tmp_path)).observation_keys
    assert teacher.history[-2][1]["train/reward/closeness"] < 0

    policy = tmp_path / student.folder / "policy.safetensors"
    assert (
        main(["evaluate", f"policy={policy}", "episodes=2", "eval_seeds=[1]", f"out={tmp_path / 'out'}"]) == 0
    )
    episodes = pd.read_csv(tmp_path / "out" / "episodes.csv")
    assert list(episodes["end"]) == ["success"] * 2 and list(episodes["steps"]) == [3, 3]
