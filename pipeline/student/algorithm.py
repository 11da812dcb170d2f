"""One stage of distillation: collect labelled flights, then learn from all that there are so far."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import pandas as pd

from aerograsp.pipeline.training import team
from aerograsp.pipeline.training.algorithm import Piece, StageAlgorithm
from aerograsp.pipeline.training.learner import PolicyModule
from aerograsp.pipeline.training.perception import fit_perception
from aerograsp.pipeline.training.runner import joined
from aerograsp.pipeline.training.scaling import scale_student
from aerograsp.policies.student import Student
from aerograsp.policies.teacher import Teacher

from .dataset import epoch, write_shard
from .learner import StudentLearner
from .recipe import StudentRecipe
from .recorders import STEPS_PER_FRAME, record_demonstrations, record_frames


class StudentAlgorithm(StageAlgorithm):
    module_class, learner_class = PolicyModule, StudentLearner
    recipe: StudentRecipe

    def setup(self, config: Any) -> None:
        super().setup(config)
        if not self.recipe.imitation.memory:
            self.learner.policy.forget()

    def begin(self) -> None:
        imitation = self.recipe.imitation
        student = Student.from_teacher(self._teacher, imitation.feed_estimate, drift=imitation.slow_units > 0)
        if not imitation.start_from_teacher:  # its input scales alone stay
            student.load_state_dict(dict(self.recipe.network().named_parameters()), strict=False)
        student.slow_down(imitation.slow_units)
        scale_student(student)
        self.learner.policy.load_state_dict(student.state_dict())

    def plan(self) -> list[Piece]:
        teacher = self.stage.parents["teacher"].policy(self.storage)
        assert isinstance(teacher, Teacher)
        self._teacher = teacher
        imitation, schedule = self.recipe.imitation, self.recipe.schedule
        count = math.ceil(schedule.frames / (imitation.worlds * imitation.rollout_steps))
        self._new_shards = [self.stage.file(f"shard-{i:04}.safetensors") for i in range(count)]
        return [self._collect, *(partial(self._train, number) for number in range(schedule.epochs))]

    def shards(self) -> list[str]:
        previous = self.stage.parents.get("previous")
        return (previous.shards if previous else []) + self._new_shards

    def fit_perception(self) -> None:
        for key in team.mine(self._new_shards):
            self.storage.discard(key)  # any that an earlier try left holds another encoder's features
        fit, imitation = self.recipe.perception, self.recipe.imitation
        worlds, wanted = team.part(imitation.worlds), team.part(fit.frames)
        count = math.ceil(wanted / (worlds * (imitation.rollout_steps // STEPS_PER_FRAME)))
        recorder = partial(
            record_frames, teacher=self._teacher, frames_per_world=math.ceil(wanted / (count * worlds))
        )
        frames = joined(self.sample(recorder, {f"frames {team.rank()} {i}": worlds for i in range(count)}))
        loss = fit_perception(self.learner.policy, frames, frames["errors"], fit)
        self.env_steps += STEPS_PER_FRAME * len(frames["errors"]) * team.size()
        self.history.append((self.env_steps, {"loss/perception": loss}))

    def collect_again(self) -> None:
        self._fly_missing_shards()

    def _collect(self) -> None:
        imitation, episodes = self.recipe.imitation, self._fly_missing_shards()
        self.env_steps += len(self._new_shards) * imitation.worlds * imitation.rollout_steps
        self.log_episodes(episodes, "train", {})

    def _fly_missing_shards(self) -> list[pd.DataFrame]:
        imitation = self.recipe.imitation
        recorder = partial(record_demonstrations, teacher=self._teacher, recipe=self.recipe)
        grasps, episodes = cycle(imitation.grasps or [self.recipe.world.grasp]), []
        missing: dict[str, list[int]] = defaultdict(list)
        # A shard depends on its number alone, so those of an interrupted run still serve.
        for (i, key), grasp in team.mine(list(zip(enumerate(self._new_shards), grasps, strict=False))):
            if not self.storage.exists(key):
                missing[grasp].append(i)
        at_once = max(self.config.num_env_runners, 1)
        for grasp, numbers in missing.items():
            for first in range(0, len(numbers), at_once):
                batch = numbers[first : first + at_once]
                rollouts = {f"shard {i}": imitation.worlds for i in batch}
                samples = self.sample(recorder, rollouts, replace(self.recipe.world, grasp=grasp))
                for i, sample in zip(batch, samples, strict=True):
                    write_shard(self.storage, self._new_shards[i], sample.batch)
                    episodes.append(sample.episodes)
        return episodes

    def _train(self, number: int) -> None:
        imitation, epochs, shards = self.recipe.imitation, self.recipe.schedule.epochs, self.shards()
        rows = len(shards) * team.part(imitation.worlds) * imitation.rollout_steps / imitation.sequence_steps
        self.learner.progress, self.learner.progress_per_row = number / epochs, 1 / (epochs * rows)
        for batch in epoch(self.storage, shards, self.learner.policy, imitation):
            self.learn(batch, team.part(imitation.batch_sequences), epochs=1)
        self.history.append((number + 1, self.learner.take_notes()))
