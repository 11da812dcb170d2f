"""A training stage as an RLlib Algorithm: a list of pieces, with a checkpoint after each."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.interface import interface_of
from aerograsp.envs.robot import Robot
from aerograsp.pipeline.errors import WorkerDied
from aerograsp.pipeline.experiment.stage import POLICY_FILE, History, Job, Report, Result
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.settings.trained import embedded_files
from aerograsp.policies.files import build_policy, dump_policy, weights_digest
from aerograsp.policies.policy import Policy, Tensors

from . import team
from .checkpoints import Checkpoints, checkpoint_name, read_checkpoint
from .curves import episode_metrics
from .learner import PolicyLearner, PolicyModule
from .runner import Order, Recorder, Runner, Sample, fill_orders
from .scoring import blocks_of, score_episodes

Piece = Callable[[], None]
_COLLECTING = 1  # the checkpoint with the weights that fly a stage's shards


class StageConfig(AlgorithmConfig):
    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        self.job: Job | None = None
        self.env = "aerograsp/Lift-v0"
        self.env_runner_cls = Runner
        self.create_env_on_local_worker = True
        self._dont_auto_sync_env_runner_states = True  # weights travel with each order
        self.num_env_runners = 0
        # A restarted runner would fly its first episodes again, so the trial goes back to its checkpoint.
        self.restart_failed_env_runners, self.ignore_env_runner_failures = False, True
        self.log_sys_usage = False

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=self.algo_class.module_class, model_config={"job": self.job})

    def get_default_learner_class(self) -> type:
        return self.algo_class.learner_class


class StageAlgorithm(Algorithm):
    """It resumes from its own checkpoint, which a stage's identity finds again under any Tune run.

    Every learner of the team runs one of these, and they go through the same pieces together.
    """

    module_class: ClassVar[type[PolicyModule]]
    learner_class: ClassVar[type[PolicyLearner]]

    @classmethod
    def get_default_config(cls) -> StageConfig:
        return StageConfig(cls)

    @classmethod
    def start(cls, job: Job, resources: Resources) -> Self:
        return cls(
            {"job": job, "num_env_runners": resources.runners, "num_gpus_per_learner": resources.learner_gpus}
        )

    @abstractmethod
    def begin(self) -> None:
        """Set the learner's first state, in the first stage."""

    @abstractmethod
    def fit_perception(self) -> None:
        """The first stage's first piece, where the encoder is to be frozen."""

    @abstractmethod
    def plan(self) -> list[Piece]:
        """The rest of the stage's work. It is the same list whenever the stage is started."""

    def shards(self) -> list[str]:
        return []

    def collect_again(self) -> None:
        """The stage's own shards that are missing, with the weights of its first checkpoint."""

    def setup(self, config: Any) -> None:
        # RLlib puts runner i in the bundle after this one by i, and has no setting for it.
        offset = team.size() + team.rank() * self.config.num_env_runners - 1
        with patch(
            "ray.rllib.algorithms.algorithm.EnvRunnerGroup", partial(EnvRunnerGroup, pg_offset=offset)
        ):
            try:
                super().setup(config)
            except IndexError as error:  # RLlib takes the first reply from its runners, and had none
                raise WorkerDied("a runner died") from error
        self.job: Job = self.config.job
        self.stage, self.recipe, self.storage = self.job.stage, self.job.stage.recipe, self.job.storage
        self.learner = self.learner_group.foreach_learner(lambda learner: learner).result_or_errors[0].get()
        previous = self.stage.parents.get("previous")
        self.env_steps = previous.env_steps if previous else 0
        self.history: History = []
        self.piece = 0
        self._pieces = [self.fit_perception] * (self.recipe.perception.enabled and not previous) + self.plan()
        self._checkpoints = Checkpoints(self.storage, self.stage.folder)
        if checkpoint := self._last_good_checkpoint():
            snapshot, facts = checkpoint
            self.learner.restore(snapshot)
            self.piece, self.env_steps, self.history = facts["piece"], facts["env_steps"], facts["history"]
        elif previous:
            self.learner.restore(read_checkpoint(self.storage, previous.checkpoint)[0])
        else:
            self._seed_draws("begin")
            self.begin()
        if self.recipe.perception.enabled:
            self.learner.policy.freeze_encoder()

    def training_step(self) -> None:
        if self.piece == len(self._pieces):
            self._finish()
        else:
            self._seed_draws(f"piece {self.piece}")
            self._pieces[self.piece]()
            if team.leads():
                self._write_checkpoint()
        self.piece += 1

    def advance(self) -> Report:
        """By one piece."""
        self.train()
        report = Report(self.piece / (len(self._pieces) + 1), self.history)
        if report.done:
            self.stop()  # the runners give their cores back
        return report

    def log_episodes(self, tables: list[pd.DataFrame], prefix: str, others: dict[str, float]) -> None:
        """Add a row to the history, from the episodes of all the learners."""
        episodes = pd.concat([pd.DataFrame(), *team.gather(tables)])
        self.history.append((self.env_steps, episode_metrics(episodes, prefix) | others))

    def validate(self) -> Policy:
        """Add the closed-loop score of the weights as they are to the history, and return that policy."""
        policy = build_policy(self.learner.policy.state_dict())
        world, check = self.recipe.validation_world, self.recipe.validation
        blocks = blocks_of(check.episodes, math.ceil(check.episodes / team.size()))
        self.log_episodes(
            [score_episodes(policy, world, check.seed, each) for each in team.mine(blocks)], "validation", {}
        )
        return policy

    def sample(
        self, recorder: Recorder, rollouts: dict[str, int], world: EnvConfig | None = None
    ) -> list[Sample]:
        """The next batch of each rollout, flown with the learner's weights.

        A rollout is given by its name, which seeds it, and its number of worlds.
        """
        weights = self.learner.module[DEFAULT_MODULE_ID].get_state()
        orders = [
            Order(recorder, world or self.recipe.world, worlds, self.stage.derive_seed(name), weights)
            for name, worlds in rollouts.items()
        ]
        return fill_orders(self.env_runner_group, orders)

    def learn(self, batch: Tensors, rows_at_once: int, epochs: int) -> None:
        rows = SampleBatch(dict(batch))
        self.learner_group.update(
            batch=MultiAgentBatch({DEFAULT_MODULE_ID: rows}, env_steps=batch["starts"].numel()),
            minibatch_size=min(rows_at_once, len(rows)),
            num_epochs=epochs,
            shuffle_batch_per_epoch=True,
        )

    def _setup_logdir(self) -> None:
        """Trainable's own would leave an empty folder in ~/ray_results for every stage."""

    def _write_checkpoint(self) -> None:
        number = self.piece + 1
        facts = {
            "piece": number,
            "env_steps": self.env_steps,
            "history": self.history,
            "shards": [key for key in self.shards() if self.storage.exists(key)],
        }
        self._checkpoints.write(number, self.learner.snapshot(), facts)
        # The one before stands in if the latest is damaged.
        self._checkpoints.keep_only([number - 1, number, *[_COLLECTING] * bool(self.shards())])

    def _last_good_checkpoint(self) -> tuple[Tensors, dict[str, Any]] | None:
        """With all of its shards."""
        if not (numbers := self._checkpoints.numbers()):
            return None
        snapshot, facts = self._checkpoints.read(numbers[-1])
        if not all(map(self.storage.exists, facts["shards"])):
            if _COLLECTING not in numbers:
                return None
            self.learner.restore(self._checkpoints.read(_COLLECTING)[0])
            self.collect_again()
        return snapshot, facts

    def _seed_draws(self, purpose: str) -> None:
        seed = self.stage.derive_seed(purpose)
        torch.manual_seed(seed)
        np.random.seed(seed % 2**32)  # RLlib shuffles with NumPy's global generator

    def _finish(self) -> None:
        policy = self.validate()
        if not team.leads():
            return
        interface = interface_of(Robot.of(self.recipe.world.robot), policy.sighted)
        provenance = {**self.job.provenance, "env_steps": self.env_steps, "interface": interface}
        if embedded := embedded_files(self.recipe.world):
            provenance["files"] = embedded
        self.storage.write(self.stage.file(POLICY_FILE), dump_policy(policy, provenance))
        shards = self.shards()
        own = [key.rpartition("/")[2] for key in shards if key.startswith(self.stage.folder)]
        files = [POLICY_FILE, checkpoint_name(self.piece), *own]
        self.stage.finish(
            self.storage,
            Result(self.stage.folder, self.history, files, weights_digest(policy), self.env_steps, shards),
        )
