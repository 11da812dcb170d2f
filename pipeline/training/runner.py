"""RLlib's EnvRunner on the array path: a batch of worlds in, whole arrays out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import torch
from gymnasium import spaces
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable
from torch import Tensor

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.flight import ACTIONS
from aerograsp.envs.observations import observation_space
from aerograsp.pipeline.errors import WorkerDied
from aerograsp.policies.policy import Policy

from .rollout import Rollout

Recorder = Callable[[Rollout, Policy, torch.Generator], Iterator[dict[str, Tensor]]]
"""Flies the worlds and yields one batch after another. The policy's weights may change between them."""


@dataclass(frozen=True)
class Order:
    """Orders with one seed continue one rollout. The weights come along, so no runner can miss them."""

    recorder: Recorder
    world: EnvConfig
    worlds: int
    seed: int
    weights: dict[str, Any]


@dataclass(frozen=True)
class Sample:
    batch: dict[str, Tensor]
    episodes: pd.DataFrame


class Runner(EnvRunner, Checkpointable):
    def __init__(self, *, config: Any, **rllib_arguments: Any) -> None:
        super().__init__(config=config, **rllib_arguments)
        self.module = config.get_rl_module_spec(spaces=self.get_spaces()).build()
        self._seed_in_flight: int | None = None
        self._rollout: Rollout
        self._batches: Iterator[dict[str, Tensor]]

    def sample(self, *, order: Order) -> Sample:
        self.module.set_state(order.weights)
        if order.seed != self._seed_in_flight:
            self._rollout = Rollout(order.world, order.worlds, order.seed)
            noise = torch.Generator().manual_seed(order.seed)
            self._batches = order.recorder(self._rollout, self.module.policy, noise)
            self._seed_in_flight = order.seed
        with torch.no_grad():
            return Sample(next(self._batches), self._rollout.episodes())

    def get_spaces(self) -> dict[str, tuple[spaces.Space, spaces.Space]]:
        pair = (
            observation_space(self.config.job.stage.recipe.world),
            spaces.Box(-1, 1, (ACTIONS,)),
        )
        return {INPUT_ENV_SPACES: pair, DEFAULT_MODULE_ID: pair}

    def assert_healthy(self) -> None:
        assert self.module is not None

    # All that a runner needs comes with each order, so RLlib has nothing to save or to restore.
    def get_state(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {"config": self.config}


def joined(samples: list[Sample]) -> dict[str, Tensor]:
    return {name: torch.cat([sample.batch[name] for sample in samples]) for name in samples[0].batch}


def fill_orders(group: Any, orders: list[Order]) -> list[Sample]:
    """One sample for each order, from the runners of an EnvRunnerGroup."""
    if not group.num_remote_env_runners():
        return [group.local_env_runner.sample(order=order) for order in orders]
    if group.num_healthy_remote_workers() < group.num_remote_env_runners():
        raise WorkerDied("a runner died")
    runners = group.healthy_env_runner_ids()[: len(orders)]
    shares = [partial(_fill, orders=orders[i :: len(runners)]) for i in range(len(runners))]
    replies = group.foreach_env_runner(shares, local_env_runner=False, remote_worker_ids=runners)
    if len(replies) < len(runners):
        raise WorkerDied("a runner died")
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    samples = {seed: sample for reply in replies for seed, sample in reply.items()}
    return [samples[order.seed] for order in orders]


def _fill(runner: Runner, orders: list[Order]) -> dict[int, Sample] | Exception:
    # RLlib would turn an exception into a restart and a missing result, and lose its cause.
    try:
        return {order.seed: runner.sample(order=order) for order in orders}
    except Exception as error:
        return error
