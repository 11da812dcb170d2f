"""Our trainers, as a trial runs them: with metrics and checkpoints."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import torch

from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.cluster.capacity import resources_for
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result, Stage, StageJob
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.checkpoints import CHECKPOINT_FORMAT, checkpoint_name
from aerograsp.pipeline.training.ppo.trainer import start_near_hover
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.pipeline.tune.worker_group import WorkerGroup, gather
from aerograsp.policies.files import pack, shipped_policies
from aerograsp.policies.networks.teacher import Teacher

from .rollouts import RECIPE, shipped
from .timing import Trainer


def _peak_kib(_: object) -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _forget_peak(_: object) -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _trainer(worker_group: WorkerGroup, units: int) -> Trainer:
    def on_members(function: Callable[[object], Any]) -> list[Any]:
        return ray.get([worker.__ray_call__.remote(function) for worker in worker_group.workers])

    on_members(_forget_peak)  # so that the set-up's memory cannot hide that of the timed work
    return Trainer(lambda: gather(worker_group.step()), units, lambda: sum(on_members(_peak_kib)) / 1024)


def untrained_checkpoint() -> bytes:
    """Like the peers, it has the shipped encoder and cannot fly yet."""
    policy = shipped("teacher")
    assert isinstance(policy, Teacher)
    start_near_hover(policy, RECIPE.ppo, Robot.of(RECIPE.env_config.robot))
    weights = {f"policy/{name}": value for name, value in policy.state_dict().items()}
    return pack(weights | {"learning_rate": torch.tensor(RECIPE.ppo.learning_rate)}, CHECKPOINT_FORMAT, {})


@contextmanager
def teacher(times_the_worlds: int = 1) -> Iterator[Trainer]:
    """Env steps, with learning."""
    worlds = RECIPE.ppo.worlds * times_the_worlds
    updates = math.ceil(RECIPE.ppo.updates_per_checkpoint / times_the_worlds)
    sizes = [f"teacher.ppo.worlds={worlds}", f"teacher.ppo.updates_per_checkpoint={updates}"]
    settings = load_settings([*sizes, "teacher.checkpoints_per_validation=999"])  # nor do the peers validate
    with local_ray() as scratch:
        worker_group, storage = (
            WorkerGroup(resources_for(settings.requested_resources(), "teacher")),
            Folder(scratch),
        )
        storage.write(f"untrained/{checkpoint_name(1)}", untrained_checkpoint())
        parents = {"previous": Result("untrained", [], [checkpoint_name(1)])}
        worker_group.start(
            StageJob(Stage("teacher", "full", 0, Recipes.of(settings).teacher["full"], parents), storage)
        )
        yield _trainer(worker_group, updates * worlds * RECIPE.ppo.rollout_steps)


@contextmanager
def student(shards: int) -> Iterator[Trainer]:
    """Frames of a DAgger epoch, read from this many shards."""
    brief = ("perception.frames", "perception.updates", "bc.frames", "bc.epochs", "dagger.frames")
    settings = load_settings([*(f"student.{key}=1" for key in brief), "student.dagger.epochs=9"])
    recipes, imitation = Recipes.of(settings).student, settings.student.imitation
    with local_ray() as scratch:
        worker_group, storage = (
            WorkerGroup(resources_for(settings.requested_resources(), "student")),
            Folder(scratch),
        )
        storage.write(f"teacher/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
        parents = {"teacher": Result("teacher", [], [])}
        cloning = Stage("student", "bc", 0, recipes["bc"], parents)
        worker_group.start(StageJob(cloning, storage))
        while not (cloned := cloning.result(storage)):
            gather(worker_group.step())

        copies = [f"copies/{i}" for i in range(shards - 1)]
        for key in copies:
            storage.write(key, storage.read(cloned.shards[0]))
        parents = parents | {"previous": replace(cloned, shards=copies)}
        worker_group.start(StageJob(Stage("student", "dagger1", 0, recipes["dagger1"], parents), storage))
        gather(worker_group.step())  # collects the last shard
        yield _trainer(worker_group, shards * imitation.worlds * imitation.rollout_steps)
