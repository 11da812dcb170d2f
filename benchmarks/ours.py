"""Our trainers, as a trial runs them: with metrics and checkpoints."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import torch

from aerograsp.envs.robot import Robot
from aerograsp.pipeline.cluster.capacity import resources_for
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.experiment.crew import Crew, finish
from aerograsp.pipeline.experiment.stage import POLICY_FILE, Job, Result, Stage
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.student.recipe import student_recipes
from aerograsp.pipeline.teacher.algorithm import start_near_hover
from aerograsp.pipeline.teacher.recipe import teacher_recipe
from aerograsp.pipeline.training.checkpoints import CHECKPOINT_FORMAT, checkpoint_name
from aerograsp.policies.files import pack, shipped_policies
from aerograsp.policies.teacher import Teacher

from .flights import RECIPE, shipped
from .timing import Trainer


def _peak_kib(_: object) -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _forget_peak(_: object) -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _trainer(crew: Crew, units: int) -> Trainer:
    def on_members(function: Callable[[object], Any]) -> list[Any]:
        return ray.get([member.__ray_call__.remote(function) for member in crew.members])

    on_members(_forget_peak)  # so that the set-up's memory cannot hide that of the timed work
    return Trainer(lambda: finish(crew.step()), units, lambda: sum(on_members(_peak_kib)) / 1024)


def untrained_checkpoint() -> bytes:
    """Like the peers, it has the shipped encoder and cannot fly yet."""
    policy = shipped("teacher")
    assert isinstance(policy, Teacher)
    start_near_hover(policy, RECIPE.ppo, Robot.of(RECIPE.world.robot))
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
        crew, storage = Crew(resources_for(settings, "teacher")), Folder(scratch)
        storage.write(f"untrained/{checkpoint_name(1)}", untrained_checkpoint())
        parents = {"previous": Result("untrained", [], [checkpoint_name(1)])}
        crew.begin(Job(Stage("teacher", "full", 0, teacher_recipe(settings, "full"), parents), storage, {}))
        yield _trainer(crew, updates * worlds * RECIPE.ppo.rollout_steps)


@contextmanager
def student(shards: int) -> Iterator[Trainer]:
    """Frames of a DAgger epoch, read from this many shards."""
    brief = ("perception.frames", "perception.updates", "bc.frames", "bc.epochs", "dagger.frames")
    settings = load_settings([*(f"student.{key}=1" for key in brief), "student.dagger.epochs=9"])
    recipes, imitation = student_recipes(settings), settings.student.imitation
    with local_ray() as scratch:
        crew, storage = Crew(resources_for(settings, "student")), Folder(scratch)
        storage.write(f"teacher/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
        parents = {"teacher": Result("teacher", [], [])}
        cloning = Stage("student", "bc", 0, recipes["bc"], parents)
        crew.begin(Job(cloning, storage, {}))
        while not (cloned := cloning.result(storage)):
            finish(crew.step())

        copies = [f"copies/{i}" for i in range(shards - 1)]
        for key in copies:
            storage.write(key, storage.read(cloned.shards[0]))
        parents = parents | {"previous": replace(cloned, shards=copies)}
        crew.begin(Job(Stage("student", "dagger1", 0, recipes["dagger1"], parents), storage, {}))
        finish(crew.step())  # collects the last shard
        yield _trainer(crew, shards * imitation.worlds * imitation.rollout_steps)
