"""Our trainers, as the stages run them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aerograsp.pipeline.experiment.cluster import fit_to_machine, local_ray
from aerograsp.pipeline.experiment.stage import POLICY_FILE, Job, Result, Stage
from aerograsp.pipeline.experiment.storage import Storage
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.student.algorithm import StudentAlgorithm
from aerograsp.pipeline.student.recipe import student_recipes
from aerograsp.pipeline.teacher.algorithm import TeacherAlgorithm
from aerograsp.pipeline.teacher.recipe import teacher_recipe
from aerograsp.pipeline.training.algorithm import rllib_resources
from aerograsp.policies.files import shipped_policies

from .timing import rate


@contextmanager
def _storage() -> Iterator[Storage]:
    with local_ray(), tempfile.TemporaryDirectory() as folder:
        yield Storage(Path(folder))


def teacher(worlds: int | None = None) -> float:
    """Env steps a second, with learning, metrics and a checkpoint at every update."""
    words = ["teacher.ppo.updates_per_checkpoint=1", "teacher.perception.updates=1"]
    settings = load_settings(words + ([f"teacher.ppo.worlds={worlds}"] if worlds else []))
    ppo, stage = settings.teacher.ppo, Stage("teacher", "full", 0, teacher_recipe(settings, "full"), {})
    with _storage() as storage:
        resources = rllib_resources(fit_to_machine(settings.teacher.resources))
        algorithm = TeacherAlgorithm({"job": Job(stage, storage, {}), **resources})
        algorithm.train()  # fits the encoder
        return rate(algorithm.train, ppo.worlds * ppo.rollout_steps, 2 if worlds else 9)


def student(shards: int) -> float:
    """Frames a second in an epoch of distillation, read from this many shards."""
    words = ["student.perception.frames=1", "student.perception.updates=1", "student.bc.frames=1"]
    settings = load_settings(words)
    recipe = student_recipes(settings)["bc"]
    with _storage() as storage:
        storage.write(f"teacher/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
        stage = Stage("student", "bc", 0, recipe, {"teacher": Result("teacher", [], [])})
        resources = rllib_resources(fit_to_machine(settings.student.resources))
        algorithm = StudentAlgorithm({"job": Job(stage, storage, {}), **resources})
        algorithm.train(), algorithm.train()  # fits the encoder, and collects one shard
        (first,) = algorithm.shards()
        copies = [f"copies/{i}" for i in range(shards)]
        for key in copies:
            storage.write(key, storage.read(first))
        algorithm.shards = lambda: copies  # type: ignore[method-assign]
        return rate(algorithm.train, shards * recipe.imitation.worlds * recipe.imitation.rollout_steps, 1)
