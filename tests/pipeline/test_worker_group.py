"""Two learners at once, in real Ray actors."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import ray
import torch
from ray import cloudpickle

from aerograsp.pipeline.cluster.capacity import resources_for
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result, Stage, StageJob
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.distillation.dataset import epoch, read_shard, write_shard
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.pipeline.tune.worker_group import WorkerGroup, gather
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.student import Student
from helpers import STUDENT_TERMS

pytestmark = pytest.mark.slow

# Odd sizes, which two learners cannot halve.
ODD = [
    "teacher.ppo.worlds=17",
    "student.imitation.worlds=9",
    "student.bc.frames=1700",
    "validation.episodes=1",
]
SETTINGS = load_settings(["profile=smoke", *ODD])


@pytest.fixture(scope="module")
def worker_group():
    with local_ray():
        yield WorkerGroup(Resources(learners=2, learner_cpus=1, learner_gpus=0, runners=0))


@pytest.fixture
def storage(tmp_path):
    storage = Folder(tmp_path)
    storage.write(f"shipped/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
    return storage


SHIPPED = Result("shipped", [], [])
TEACHING = Stage("teacher", "approach", 0, Recipes.of(SETTINGS).teacher["approach"], {})
CLONING = Stage("student", "bc", 0, Recipes.of(SETTINGS).student["bc"], {"teacher": SHIPPED})


def ask(worker_group, question):
    return ray.get([worker.__ray_call__.remote(question) for worker in worker_group.workers])


def complete(worker_group, stage, storage):
    worker_group.start(cloudpickle.dumps(StageJob(stage, storage)))
    while not gather(worker_group.step()).done:
        pass
    return stage.result(storage)


def test_averaged_gradients_are_those_of_the_whole_batch(worker_group):
    def gradients(rows):
        torch.manual_seed(0)
        layer, inputs = torch.nn.Linear(3, 2), torch.randn(10, 3)
        layer(rows(inputs)).square().mean().backward()
        found = [parameter.grad for parameter in layer.parameters()]
        process_group.average(found)
        return found

    for halves in ask(worker_group, lambda _: gradients(process_group.items_for_rank)):
        torch.testing.assert_close(halves, gradients(lambda inputs: inputs))


@pytest.mark.parametrize("stage", [TEACHING, CLONING], ids=["teacher", "student"])
def test_learners_fly_other_episodes_and_end_with_the_same_state_on_every_run(worker_group, stage, storage):
    result = complete(worker_group, stage, storage)
    torch.testing.assert_close(
        *ask(worker_group, lambda worker: worker.run.learner.snapshot()), rtol=0, atol=0
    )
    assert (
        len(
            set(
                ask(
                    worker_group,
                    lambda worker: worker.run.env_runners.local._rollout.env.simulation.rng.seed[0],
                )
            )
        )
        == 2
    )
    shutil.rmtree(storage.root / stage.folder)
    assert complete(worker_group, stage, storage) == result


def test_the_step_count_is_that_of_all_the_learners(worker_group, storage):
    # The encoder's 256 frames, then three updates of 2 learners, 8 worlds and 16 steps.
    assert complete(worker_group, TEACHING, storage).env_steps == 256 + 3 * 2 * 8 * 16


def test_in_an_epoch_each_rollout_goes_to_one_learner(worker_group, storage):
    keys = complete(worker_group, CLONING, storage).shards
    for i, key in enumerate(keys):
        rollouts = {name: values[:8] for name, values in read_shard(storage, key).items()}
        write_shard(storage, key, rollouts | {"number": 512 * i + torch.arange(512).reshape(8, 64)})

    def numbers(_):
        torch.manual_seed(0)
        batches = epoch(
            storage, keys, Student(STUDENT_TERMS, estimator_outputs=7), SETTINGS.student.imitation
        )
        return torch.cat([batch["number"] for batch in batches]).flatten()

    assert torch.equal(torch.cat(ask(worker_group, numbers)).sort().values, torch.arange(3 * 512))


def test_a_cell_scored_in_blocks_has_the_episodes_of_one_flown_whole(worker_group, storage):
    cell = replace(
        Cell.of(EnvConfigs.of(SETTINGS).scored("dr", with_cameras=False), SETTINGS),
        eval_seeds=[7],
        episodes=503,
    )
    stage = Stage("evaluation", "teacher-dr", 0, cell, {"policy": SHIPPED})
    table = pd.read_csv(storage.root / complete(worker_group, stage, storage).folder / "episodes.csv")
    assert table["episode"].tolist() == list(range(503))
    whole = cell.score_block(
        parse_policy(shipped_policies()["teacher"].read_bytes())[0], [(7, i) for i in range(497, 503)]
    )
    columns = ["end", "steps", "start_distance_m", "acquire_error_m"]
    pd.testing.assert_frame_equal(table[columns][497:].reset_index(drop=True), whole[columns], atol=1e-5)


def test_one_learners_error_is_raised_while_the_other_still_waits_for_it(worker_group):
    waits, fails = worker_group.workers
    replies = [
        waits.__ray_call__.remote(lambda _: process_group.gather([0])),
        fails.__ray_call__.remote(lambda _: 1 / 0),
    ]
    with pytest.raises(ZeroDivisionError):
        gather(replies)
    assert ray.get(fails.__ray_call__.remote(lambda _: process_group.gather([1]))) == [0, 1]


@pytest.mark.parametrize(
    ("cores", "args", "expected"),
    [
        (1, [], (1, 1, 0, 0)),
        (2, [], (2, 1, 0, 0)),
        (16, [], (16, 1, 0, 0)),
        (64, [], (16, 1, 0, 0)),
        (8, ["runners=1"], (4, 1, 0, 1)),
        (8, ["learners=2", "runners=9"], (2, 1, 0, 3)),
        (8, ["learners=9", "learner_cpus=3"], (2, 3, 0, 0)),
        (8, ["learner_gpus=1"], (1, 1, 1, 0)),
    ],
)
def test_a_trial_asks_for_no_more_than_the_machine_has(monkeypatch, cores, args, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    settings = load_settings([f"teacher.resources.{word}" for word in args])
    assert resources_for(settings.requested_resources(), "teacher") == Resources(*expected)


@pytest.mark.parametrize(
    ("cores", "seeds", "learners"), [(2, 2, 1), (2, 1, 2), (2, 3, 1), (16, 2, 8), (16, 4, 4), (16, 16, 1)]
)
def test_a_sweep_shares_the_cores_among_its_seeds(monkeypatch, cores, seeds, learners):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    assert resources_for(load_settings().requested_resources(), "student", seeds).learners == learners


def test_a_small_recipe_or_a_shared_cluster_gets_two_learners(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert resources_for(load_settings(["profile=smoke"]).requested_resources(), "student").learners == 2
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    assert resources_for(load_settings().requested_resources(), "teacher").learners == 2


@pytest.mark.skipif(sys.platform != "linux", reason="scheduling policies are Linux's")
def test_only_the_threads_that_exchange_gradients_have_the_batch_policy(worker_group):
    def policies(_):
        tasks = Path("/proc/self/task").iterdir()
        gloo = [int(task.name) for task in tasks if "gloo" in (task / "comm").read_text()]
        return os.sched_getscheduler(0), set(map(os.sched_getscheduler, gloo))

    assert ask(worker_group, policies) == [(os.SCHED_OTHER, {os.SCHED_BATCH})] * 2
