"""What PPO and distillation share: RLlib's learner and env runners, and a checkpoint after each iteration."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.robot.interface import interface_of
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.progress import History, Progress
from aerograsp.pipeline.settings.trained import embedded_files
from aerograsp.pipeline.stages.stage import (
    COLLECTION_CHECKPOINT,
    POLICY_FILE,
    Result,
    StageJob,
    StageRun,
    checkpoint_name,
)
from aerograsp.policies.files import dump_policy, weights_digest
from aerograsp.policies.networks.policy import Policy, Tensors
from aerograsp.policies.transfer import transfer_weights

from . import process_group
from .checkpoints import Checkpoints, read_checkpoint
from .curves import episode_metrics
from .inputs import set_normalisers
from .learner import PolicyLearner, PolicyModule
from .runner import Collector, EnvRunners, Sample, SampleRequest, rllib_config
from .scoring import score_episodes, split_evenly

Iteration = Callable[[], None]
_SUCCESS = ("train/success", "validation/success")


class Trainer(StageRun):
    """A training stage. It resumes from its own checkpoint, which its identity locates under any Tune run.

    Each learner of a trial has one trainer, and all of them run the same iterations together.
    """

    module_class: ClassVar[type[PolicyModule]]
    learner_class: ClassVar[type[PolicyLearner]]

    def __init__(self, job: StageJob) -> None:
        super().__init__(job)
        config = rllib_config(
            self.recipe.network(), self.recipe.env_config, self.resources.runners, self.module_class
        )
        config.learners(
            learner_class=self.learner_class,
            learner_config_dict={"recipe": self.recipe},
            num_gpus_per_learner=self.resources.learner_gpus,
        )
        self.env_runners = EnvRunners(config)
        self.learner_group = config.build_learner_group(spaces=self.env_runners.local.get_spaces())
        self.learner = self.learner_group.foreach_learner(lambda learner: learner).result_or_errors[0].get()

        shorter = self.stage.parents.get("shorter")
        previous = shorter or self.stage.parents.get("previous")
        self.env_steps = previous.env_steps if previous else 0
        self.history: History = list(shorter.history) if shorter else []
        self.iteration = 0
        self._iterations = self.plan()
        init = self.stage.parents.get("init")
        if self.recipe.perception.enabled and not (previous or init):
            self._iterations.insert(0, self.fit_perception)
        self._checkpoints = Checkpoints(self.storage, self.stage.folder)
        if checkpoint := self._last_good_checkpoint():
            snapshot, metadata = checkpoint
            self.learner.restore(snapshot)
            self.iteration = metadata["piece"]  # checkpoints store the iteration under this key
            self.env_steps, self.history = metadata["env_steps"], metadata["history"]
        elif previous:
            self.learner.restore(read_checkpoint(self.storage, previous.checkpoint)[0])
        elif init:
            self.initialise_from(init.policy(self.storage))
        else:
            self._seed_generators("begin")
            self.initialise_policy()
        if self.recipe.perception.enabled:
            self.learner.policy.freeze_encoder()

    @abstractmethod
    def initialise_policy(self) -> None:
        """Set the learner's weights at the start of the first stage."""

    def initialise_from(self, source: Policy) -> None:
        """Start from the weights of `init=`, in place of `initialise_policy`."""
        policy = self.recipe.network()
        set_normalisers(policy, self.recipe.env_config)
        transfer_weights(source, policy)
        self.learner.policy.load_state_dict(policy.state_dict())

    @abstractmethod
    def fit_perception(self) -> None:
        """Fit the point encoder. If it is to be frozen, this is the first iteration of the first stage."""

    @abstractmethod
    def plan(self) -> list[Iteration]:
        """Return the stage's other iterations. They must be the same whenever the stage is started."""

    def reward_weights(self) -> dict[str, float]:
        """Return the weights of the reward that the policy, or its teacher, was last trained on."""
        return self.recipe.env_config.reward

    def shards(self) -> list[str]:
        return []

    def collect_missing_shards(self) -> list[pd.DataFrame]:
        """Collect those of the stage's own shards that are missing, and return their episodes."""
        return []

    def run_iteration(self) -> Progress:
        """Run one training iteration and write its checkpoint. After the last, store the result."""
        steps_before = self.env_steps
        if self.iteration == len(self._iterations):
            self._finish()
        else:
            # This text seeds the generators, so changing it would change the weights that every seed gives.
            self._seed_generators(f"piece {self.iteration}")
            self._iterations[self.iteration]()
            if process_group.is_rank_zero():
                self._write_checkpoint()
        self.iteration += 1
        successes = [value for _, row in self.history for name, value in row.items() if name in _SUCCESS]
        count, steps = len(self._iterations) + 1, self.env_steps - steps_before
        return Progress(
            self.iteration / count, self.history, 1 / count, steps, successes[-1] if successes else None
        )

    def sample(
        self, collector: Collector, rollouts: dict[str, int], env_config: EnvConfig | None = None
    ) -> list[Sample]:
        """Return the next batch of each rollout, collected with the learner's weights.

        A rollout is given by its name, which seeds it, and its number of worlds.
        """
        env_config, weights = env_config or self.recipe.env_config, self._weights()
        requests = [
            SampleRequest(collector, env_config, worlds, self._derive_seed(name), weights)
            for name, worlds in rollouts.items()
        ]
        return self.env_runners.sample(requests)

    def learn(self, batch: Tensors, minibatch_rows: int, epochs: int) -> None:
        rows = SampleBatch(dict(batch))
        self.learner_group.update(
            batch=MultiAgentBatch({DEFAULT_MODULE_ID: rows}, env_steps=batch["episode_starts"].numel()),
            minibatch_size=min(minibatch_rows, len(rows)),
            num_epochs=epochs,
            shuffle_batch_per_epoch=epochs > 1,
        )

    def validate(self) -> None:
        """Add the closed-loop score of the present weights to the history."""
        validation, runner = self.recipe.validation, self.env_runners.local
        score = partial(score_episodes, env_config=self.recipe.validation_env_config, seed=validation.seed)
        blocks = split_evenly(range(validation.episodes), process_group.size())
        tables = [
            runner.evaluate(partial(score, episodes=block), self._weights())
            for block in process_group.items_for_rank(blocks)
        ]
        self.log_episodes(tables, "validation", {})

    def log_episodes(self, tables: list[pd.DataFrame], prefix: str, extra_metrics: dict[str, float]) -> None:
        """Add a row to the history, from the episodes of all the learners."""
        episodes = pd.concat([pd.DataFrame(), *process_group.gather(tables)])
        self.history.append((self.env_steps, episode_metrics(episodes, prefix) | extra_metrics))

    def _weights(self) -> dict[str, Any]:
        return self.learner.module[DEFAULT_MODULE_ID].get_state()

    def _write_checkpoint(self) -> None:
        number = self.iteration + 1
        shards = [key for key in self.shards() if self.storage.exists(key)]
        metadata = {"piece": number, "env_steps": self.env_steps, "history": self.history, "shards": shards}
        self._checkpoints.write(number, self.learner.snapshot(), metadata)
        kept = [number - 1, number]  # the earlier checkpoint is a fallback if the latest is damaged
        self._checkpoints.keep_only([*kept, COLLECTION_CHECKPOINT] if self.shards() else kept)

    def _last_good_checkpoint(self) -> tuple[Tensors, dict[str, Any]] | None:
        """Return the latest checkpoint, after collecting again any of its shards that are missing."""
        if not (numbers := self._checkpoints.numbers()):
            return None
        snapshot, metadata = self._checkpoints.read(numbers[-1])
        if not all(map(self.storage.exists, metadata["shards"])):
            if COLLECTION_CHECKPOINT not in numbers:
                return None
            self.learner.restore(self._checkpoints.read(COLLECTION_CHECKPOINT)[0])
            self.collect_missing_shards()
        return snapshot, metadata

    def _derive_seed(self, purpose: str) -> int:
        """Return a seed that no other stage, training seed or purpose shares, nor any evaluation."""
        entropy = int(digest_of([self.stage.kind, self.stage.name, self.stage.seed, purpose]), 16)
        return int(np.random.default_rng(entropy).integers(2**32, 2**63))

    def _seed_generators(self, purpose: str) -> None:
        seed = self._derive_seed(purpose)
        torch.manual_seed(seed)
        np.random.seed(seed % 2**32)  # RLlib shuffles with NumPy's global generator

    def _finish(self) -> None:
        self.validate()
        self.env_runners.stop()
        if not process_group.is_rank_zero():
            return
        policy, env_config, shards = self.learner.policy, self.recipe.env_config, self.shards()
        provenance = self.stage.provenance() | {
            "resources": asdict(self.resources),
            "env_steps": self.env_steps,
            "interface": interface_of(Robot.of(env_config.robot), policy.uses_cameras),
            "files": embedded_files(env_config),
            "reward": self.reward_weights(),
        }
        self.storage.write(self.stage.file(POLICY_FILE), dump_policy(policy, provenance))
        own_shards = [key.rpartition("/")[2] for key in shards if key.startswith(self.stage.folder)]
        files = [POLICY_FILE, checkpoint_name(self.iteration), *own_shards]
        result = Result(
            self.stage.folder, self.history, files, weights_digest(policy), self.env_steps, shards
        )
        self.stage.finish(self.storage, result)
