"""Our trainers, run as a trial runs them: with metrics and checkpoints."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import torch
from ray import cloudpickle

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
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import pack
from aerograsp.policies.networks.teacher import Teacher

from .rollouts import RECIPE, shipped_policy
from .timing import Workload


def _peak_kib(_: object) -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _reset_peak(_: object) -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _workload(worker_group: WorkerGroup, units: int) -> Workload:
    def on_workers(function: Callable[[object], Any]) -> list[Any]:
        return ray.get([worker.__ray_call__.remote(function) for worker in worker_group.workers])

    on_workers(_reset_peak)  # The set-up's peak memory could hide that of the timed work.
    return Workload(lambda: gather(worker_group.step()), units, lambda: sum(on_workers(_peak_kib)) / 1024)


def untrained_checkpoint() -> bytes:
    """Return a checkpoint that starts where the peers do: with the shipped encoder and no flying skill."""
    policy = shipped_policy("teacher")
    assert isinstance(policy, Teacher)
    start_near_hover(policy, RECIPE.ppo, Robot.of(RECIPE.env_config.robot))
    weights = {f"policy/{name}": value for name, value in policy.state_dict().items()}
    return pack(weights | {"learning_rate": torch.tensor(RECIPE.ppo.learning_rate)}, CHECKPOINT_FORMAT, {})


@contextmanager
def teacher(world_factor: int = 1) -> Iterator[Workload]:
    """Yield a PPO iteration, which samples and learns. Its unit is the env step."""
    worlds = RECIPE.ppo.worlds * world_factor
    updates = math.ceil(RECIPE.ppo.updates_per_checkpoint / world_factor)
    sizes = [f"teacher.ppo.worlds={worlds}", f"teacher.ppo.updates_per_checkpoint={updates}"]
    settings = load_settings([*sizes, "teacher.checkpoints_per_validation=999"])  # The peers never validate.
    with local_ray() as scratch:
        resources = resources_for(settings.requested_resources(), "teacher")
        worker_group, storage = WorkerGroup(resources), Folder(scratch)
        storage.write(f"untrained/{checkpoint_name(1)}", untrained_checkpoint())
        parents = {"previous": Result("untrained", [], [checkpoint_name(1)])}
        stage = Stage("teacher", "full", 0, Recipes.of(settings).teacher["full"], parents)
        worker_group.start(cloudpickle.dumps(StageJob(stage, storage, resources)))
        yield _workload(worker_group, updates * worlds * RECIPE.ppo.rollout_steps)


@contextmanager
def student(shards: int) -> Iterator[Workload]:
    """Yield a DAgger epoch over this many shards. Its unit is the frame."""
    size_keys = ("perception.frames", "perception.updates", "bc.frames", "bc.epochs", "dagger.frames")
    settings = load_settings([*(f"student.{key}=1" for key in size_keys), "student.dagger.epochs=9"])
    recipes, imitation = Recipes.of(settings).student, settings.student.imitation
    with local_ray() as scratch:
        resources = resources_for(settings.requested_resources(), "student")
        worker_group, storage = WorkerGroup(resources), Folder(scratch)
        storage.write(f"teacher/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
        parents = {"teacher": Result("teacher", [], [])}
        cloning = Stage("student", "bc", 0, recipes["bc"], parents)
        worker_group.start(cloudpickle.dumps(StageJob(cloning, storage, resources)))
        while not (cloned := cloning.result(storage)):
            gather(worker_group.step())

        copies = [f"copies/{i}" for i in range(shards - 1)]
        for key in copies:
            storage.write(key, storage.read(cloned.shards[0]))
        parents = parents | {"previous": replace(cloned, shards=copies)}
        dagger = Stage("student", "dagger1", 0, recipes["dagger1"], parents)
        worker_group.start(cloudpickle.dumps(StageJob(dagger, storage, resources)))
        gather(worker_group.step())  # This iteration collects the last shard.
        yield _workload(worker_group, shards * imitation.worlds * imitation.rollout_steps)
