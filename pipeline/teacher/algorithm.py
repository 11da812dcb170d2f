"""One curriculum stage of recurrent PPO."""

import math
from functools import partial

import numpy as np
import torch

from aerograsp.envs.flight import hover_action
from aerograsp.envs.robot import Robot
from aerograsp.pipeline.settings.schema import Ppo
from aerograsp.pipeline.training import team
from aerograsp.pipeline.training.algorithm import Piece, StageAlgorithm
from aerograsp.pipeline.training.perception import fit_perception
from aerograsp.pipeline.training.runner import joined
from aerograsp.pipeline.training.scaling import scale_teacher
from aerograsp.policies.teacher import Teacher

from .learner import TeacherLearner, TeacherModule
from .recipe import TeacherRecipe
from .recorders import record_experience, record_frames


@torch.no_grad()
def start_near_hover(teacher: Teacher, ppo: Ppo, robot: Robot) -> None:
    """With the gripper undecided."""
    teacher.action_head.weight *= 0.02
    teacher.action_head.bias[:] = torch.tensor([*hover_action(robot.thrust_to_weight)[:-1], 0])
    teacher.log_std[:] = torch.tensor(ppo.initial_std).log()


class TeacherAlgorithm(StageAlgorithm):
    module_class, learner_class = TeacherModule, TeacherLearner
    recipe: TeacherRecipe

    def begin(self) -> None:
        teacher, robot = self.recipe.network(), Robot.of(self.recipe.world.robot)
        scale_teacher(teacher, robot)
        start_near_hover(teacher, self.recipe.ppo, robot)
        self.learner.policy.load_state_dict(teacher.state_dict())
        self.learner.learning_rate = self.recipe.ppo.learning_rate

    def plan(self) -> list[Piece]:
        ppo = self.recipe.ppo
        self._updates = max(self.recipe.env_steps // (ppo.worlds * ppo.rollout_steps), 1)
        self._resumed_at: int | None = None
        firsts = range(0, self._updates, ppo.updates_per_checkpoint)
        return [partial(self._train, first) for first in firsts]

    def fit_perception(self) -> None:
        fit, worlds, teacher = self.recipe.perception, team.part(self.recipe.ppo.worlds), self.learner.policy
        steps = math.ceil(team.part(fit.frames) / worlds)
        (sample,) = self.sample(partial(record_frames, steps=steps), {f"frames {team.rank()}": worlds})
        target = teacher.own_values(
            {name: sample.batch[name].to(self.learner.device) for name in teacher.reads}
        )
        self.env_steps += steps * worlds * team.size()
        self.history.append(
            (self.env_steps, {"loss/perception": fit_perception(teacher, sample.batch, target, fit)})
        )

    def _train(self, first: int) -> None:
        ppo, episodes = self.recipe.ppo, []
        # A resumed stage seeds its worlds afresh, so that it does not meet its first episodes again.
        if self._resumed_at is None:
            self._resumed_at = first
        recorder = partial(record_experience, ppo=ppo, cached=self.recipe.perception.enabled)
        worlds = team.part(ppo.worlds)
        shares = np.array_split(range(worlds), max(self.config.num_env_runners, 1))
        rollouts = {
            f"worlds {self._resumed_at} {team.rank()} {i}": len(each) for i, each in enumerate(shares)
        }
        for update in range(first, min(first + ppo.updates_per_checkpoint, self._updates)):
            samples = self.sample(recorder, rollouts)
            batch = joined(samples)
            advantage = batch["advantage"]
            batch["advantage"] = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
            self.learn(batch, math.ceil(worlds / ppo.minibatches), ppo.epochs)
            self.learner.follow_kl(float(np.interp(update, [0, self._updates], self.recipe.kl_target)))
            self.env_steps += worlds * team.size() * ppo.rollout_steps
            episodes += [sample.episodes for sample in samples]
        self.log_episodes(episodes, "train", self.learner.take_notes())
        checkpoints, every = first // ppo.updates_per_checkpoint + 1, self.recipe.checkpoints_per_validation
        if checkpoints % every == 0 and update + 1 < self._updates:  # the stage's end has its own
            self.validate()
