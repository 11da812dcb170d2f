"""One curriculum stage of recurrent PPO."""

import math
from functools import partial

import numpy as np
import torch

from aerograsp.envs.mdp.actions import hover_action_of
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.settings.schema import Ppo
from aerograsp.pipeline.stages.stage import RESULT_FILE, read_result
from aerograsp.pipeline.training import process_group
from aerograsp.pipeline.training.inputs import set_normalisers
from aerograsp.pipeline.training.perception import fit_perception
from aerograsp.pipeline.training.runner import concat_batches
from aerograsp.pipeline.training.trainer import Iteration, Trainer
from aerograsp.policies.networks.policy import Policy
from aerograsp.policies.networks.teacher import Teacher

from .collectors import collect_experience, collect_frames
from .learner import PpoLearner, TeacherModule
from .recipe import TeacherRecipe


@torch.no_grad()
def start_near_hover(teacher: Teacher, ppo: Ppo, robot: Robot) -> None:
    """Initialise the action head to hover, with the gripper's action midway between open and closed."""
    teacher.action_head.weight *= 0.02
    teacher.action_head.bias[:] = torch.tensor([*hover_action_of(robot)[:-1], 0])
    teacher.log_std[:] = torch.tensor(ppo.initial_std).log()


def _updates_in(env_steps: int, ppo: Ppo) -> int:
    return max(env_steps // (ppo.worlds * ppo.rollout_steps), 1)


class PpoTrainer(Trainer):
    module_class, learner_class = TeacherModule, PpoLearner
    recipe: TeacherRecipe

    def initialise_policy(self) -> None:
        teacher, robot = self.recipe.network(), Robot.of(self.recipe.env_config.robot)
        set_normalisers(teacher, self.recipe.env_config)
        start_near_hover(teacher, self.recipe.ppo, robot)
        self.learner.policy.load_state_dict(teacher.state_dict())
        self.learner.learning_rate = self.recipe.ppo.learning_rate

    def initialise_from(self, source: Policy) -> None:
        super().initialise_from(source)
        self.learner.learning_rate = self.recipe.ppo.learning_rate

    def plan(self) -> list[Iteration]:
        ppo = self.recipe.ppo
        self._updates, done = _updates_in(self.recipe.env_steps, ppo), 0
        if shorter := self.stage.parents.get("shorter"):
            record = read_result(self.storage, f"{shorter.folder}/{RESULT_FILE}")[1]
            done = _updates_in(record["recipe"]["env_steps"], ppo)
            self._updates = max(self._updates, done + 1)
        self._resumed_at: int | None = None
        first_updates = range(done, self._updates, ppo.updates_per_checkpoint)
        return [partial(self._train, first) for first in first_updates]

    def fit_perception(self) -> None:
        fit, teacher = self.recipe.perception, self.learner.policy
        worlds = process_group.part(self.recipe.ppo.worlds)
        steps = math.ceil(process_group.part(fit.frames) / worlds)
        collector = partial(collect_frames, steps=steps)
        (sample,) = self.sample(collector, {f"frames {process_group.rank()}": worlds})
        inputs = {name: sample.batch[name].to(self.learner.device) for name in teacher.observation_keys}
        target = teacher.exclusive_values(inputs)
        self.env_steps += steps * worlds * process_group.size()
        loss = fit_perception(teacher, sample.batch, target, fit)
        self.history.append((self.env_steps, {"loss/perception": loss}))

    def _train(self, first: int) -> None:
        ppo, episodes = self.recipe.ppo, []
        # A resumed stage seeds its worlds afresh, so that it does not repeat its first episodes.
        if self._resumed_at is None:
            self._resumed_at = first
        collector = partial(collect_experience, ppo=ppo, cached=self.recipe.perception.enabled)
        worlds = process_group.part(ppo.worlds)
        splits = np.array_split(range(worlds), max(self.resources.runners, 1))
        rollouts = {
            f"worlds {self._resumed_at} {process_group.rank()} {i}": len(split)
            for i, split in enumerate(splits)
        }
        for update in range(first, min(first + ppo.updates_per_checkpoint, self._updates)):
            samples = self.sample(collector, rollouts)
            batch = concat_batches(samples)
            advantage = batch["advantage"]
            batch["advantage"] = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
            self.learn(batch, math.ceil(worlds / ppo.minibatches), ppo.epochs)
            kl_target = float(np.interp(update, [0, self._updates], self.recipe.kl_target))
            self.learner.adapt_learning_rate(kl_target)
            self.env_steps += worlds * process_group.size() * ppo.rollout_steps
            episodes += [sample.episodes for sample in samples]
        self.log_episodes(episodes, "train", self.learner.mean_metrics())
        checkpoints, every = first // ppo.updates_per_checkpoint + 1, self.recipe.checkpoints_per_validation
        if checkpoints % every == 0 and update + 1 < self._updates:  # a stage's end is validated anyway
            self.validate()
