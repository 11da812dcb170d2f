"""One stage of distillation, which collects labelled rollouts and then trains on all the data so far."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import cycle

import pandas as pd

from aerograsp.pipeline.stages.stage import POLICY_FILE, StageJob
from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.inputs import set_normalisers
from aerograsp.pipeline.training.learner import PolicyModule
from aerograsp.pipeline.training.perception import fit_perception
from aerograsp.pipeline.training.runner import concat_batches
from aerograsp.pipeline.training.trainer import Iteration, Trainer
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.student import Student
from aerograsp.policies.networks.teacher import Teacher

from .collectors import STEPS_PER_FRAME, collect_frames, collect_labelled_rollouts
from .dataset import epoch, write_shard
from .learner import DistillationLearner
from .recipe import StudentRecipe


class DistillationTrainer(Trainer):
    module_class, learner_class = PolicyModule, DistillationLearner
    recipe: StudentRecipe

    def __init__(self, job: StageJob) -> None:
        super().__init__(job)
        if not self.recipe.imitation.memory:
            self.learner.policy.disable_recurrence()

    def initialise_policy(self) -> None:
        imitation = self.recipe.imitation
        student = Student.from_teacher(
            self._teacher, self.learner.policy.terms, imitation.feed_estimate, imitation.loss.drift > 0
        )
        if not imitation.start_from_teacher:  # only the teacher's input scales are kept
            student.load_state_dict(dict(self.recipe.network().named_parameters()), strict=False)
        student.add_slow_units(imitation.slow_units)
        set_normalisers(student, self.recipe.env_config, only_exclusive=True)
        self.learner.policy.load_state_dict(student.state_dict())

    def plan(self) -> list[Iteration]:
        teacher_file = f"{self.stage.parents['teacher'].folder}/{POLICY_FILE}"
        teacher, self._teacher_provenance = self.storage.load(teacher_file, parse_policy)
        assert isinstance(teacher, Teacher)
        self._teacher = teacher
        imitation, schedule = self.recipe.imitation, self.recipe.schedule
        count = math.ceil(schedule.frames / (imitation.worlds * imitation.rollout_steps))
        self._new_shards = [self.stage.file(f"shard-{i:04}.safetensors") for i in range(count)]
        return [self._collect, *(partial(self._train, number) for number in range(schedule.epochs))]

    def reward_weights(self) -> dict[str, float]:
        return self._teacher_provenance.get("reward", {})

    def shards(self) -> list[str]:
        previous = self.stage.parents.get("previous")
        return (previous.shards if previous else []) + self._new_shards

    def fit_perception(self) -> None:
        for key in process_group.items_for_rank(self._new_shards):
            self.storage.discard(key)  # a shard from an earlier attempt has another encoder's features
        fit, imitation = self.recipe.perception, self.recipe.imitation
        worlds, frame_count = process_group.part(imitation.worlds), process_group.part(fit.frames)
        count = math.ceil(frame_count / (worlds * (imitation.rollout_steps // STEPS_PER_FRAME)))
        collector = partial(
            collect_frames, teacher=self._teacher, frames_per_world=math.ceil(frame_count / (count * worlds))
        )
        rollouts = {f"frames {process_group.rank()} {i}": worlds for i in range(count)}
        frames = concat_batches(self.sample(collector, rollouts))
        loss = fit_perception(self.learner.policy, frames, frames["errors"], fit)
        self.env_steps += STEPS_PER_FRAME * len(frames["errors"]) * process_group.size()
        self.history.append((self.env_steps, {"loss/perception": loss}))

    def _collect(self) -> None:
        imitation, episodes = self.recipe.imitation, self.collect_missing_shards()
        self.env_steps += len(self._new_shards) * imitation.worlds * imitation.rollout_steps
        self.log_episodes(episodes, "train", {})

    def collect_missing_shards(self) -> list[pd.DataFrame]:
        imitation = self.recipe.imitation
        collector = partial(collect_labelled_rollouts, teacher=self._teacher, recipe=self.recipe)
        grasps, episodes = cycle(imitation.grasps or [self.recipe.env_config.grasp]), []
        missing: dict[str, list[int]] = defaultdict(list)
        # A shard depends only on its number, so the shards of an interrupted run are still valid.
        shard_grasps = list(zip(enumerate(self._new_shards), grasps, strict=False))
        for (i, key), grasp in process_group.items_for_rank(shard_grasps):
            if not self.storage.exists(key):
                missing[grasp].append(i)
        at_once = max(self.resources.runners, 1)
        for grasp, numbers in missing.items():
            for first in range(0, len(numbers), at_once):
                batch = numbers[first : first + at_once]
                rollouts = {f"shard {i}": imitation.worlds for i in batch}
                samples = self.sample(collector, rollouts, replace(self.recipe.env_config, grasp=grasp))
                for i, sample in zip(batch, samples, strict=True):
                    write_shard(self.storage, self._new_shards[i], sample.batch)
                    episodes.append(sample.episodes)
        return episodes

    def _train(self, epoch_index: int) -> None:
        imitation, epochs, shards = self.recipe.imitation, self.recipe.schedule.epochs, self.shards()
        worlds = process_group.part(imitation.worlds)
        rows = len(shards) * worlds * imitation.rollout_steps / imitation.sequence_steps
        self.learner.progress, self.learner.progress_per_row = epoch_index / epochs, 1 / (epochs * rows)
        for batch in epoch(self.storage, shards, self.learner.policy, imitation):
            self.learn(batch, process_group.part(imitation.batch_sequences), epochs=1)
        self.history.append((epoch_index + 1, self.learner.mean_metrics()))
