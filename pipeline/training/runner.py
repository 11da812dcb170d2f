"""An RLlib EnvRunner that steps a batch of worlds and returns whole arrays in place of episode objects."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import torch
from gymnasium import spaces
from ray.rllib.algorithms import AlgorithmConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.rllib.utils.checkpoints import Checkpointable
from torch import Tensor

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.observations import observation_space
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.core.capture import captured_output
from aerograsp.pipeline.core.errors import WorkerDied
from aerograsp.policies.networks.policy import Policy

from . import process_group
from .learner import PolicyModule
from .rollout import Rollout

T = TypeVar("T")
Collector = Callable[[Rollout, Policy, torch.Generator], Iterator[dict[str, Tensor]]]
"""A collector steps the rollout and yields batches. The policy's weights may change between batches."""


@dataclass(frozen=True)
class SampleRequest:
    """A request for one batch. Requests with the same seed continue the same rollout.

    Each request carries the weights, so that no runner can miss an update.
    """

    collector: Collector
    env_config: EnvConfig
    worlds: int
    seed: int
    weights: dict[str, Any]


@dataclass(frozen=True)
class Sample:
    batch: dict[str, Tensor]
    episodes: pd.DataFrame


class Runner(EnvRunner, Checkpointable):
    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.module = config.get_rl_module_spec(spaces=self.get_spaces()).build()
        self._rollout_seed: int | None = None
        self._rollout: Rollout
        self._batches: Iterator[dict[str, Tensor]]

    def sample(self, *, request: SampleRequest) -> Sample:
        self.module.set_state(request.weights)
        if request.seed != self._rollout_seed:
            self._rollout = Rollout(request.env_config, request.worlds, request.seed)
            rng = torch.Generator().manual_seed(request.seed)
            self._batches = request.collector(self._rollout, self.module.policy, rng)
            self._rollout_seed = request.seed
        with torch.no_grad():
            return Sample(next(self._batches), self._rollout.episodes())

    def evaluate(self, score: Callable[[Policy], T], weights: dict[str, Any] | None = None) -> T:
        """Call `score` on the policy. It runs its own episodes, and leaves the current rollout untouched."""
        if weights is not None:
            self.module.set_state(weights)
        return score(self.module.policy)

    def get_spaces(self) -> dict[str, tuple[spaces.Space, spaces.Space]]:
        env_config = self.config.env_config["aerograsp"]
        actions = len(Robot.of(env_config.robot).action_names)
        pair = observation_space(env_config), spaces.Box(-1, 1, (actions,))
        return {INPUT_ENV_SPACES: pair, DEFAULT_MODULE_ID: pair}

    def assert_healthy(self) -> None:
        assert self.module is not None

    # Each request has everything that a runner needs, so RLlib has nothing to save or to restore.
    def get_state(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {"config": self.config}


class _Config(AlgorithmConfig):
    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=PolicyModule)


def rllib_config(
    network: Policy, env_config: EnvConfig, runners: int, module_class: type = PolicyModule
) -> AlgorithmConfig:
    """Return the config of RLlib's env runners. A trainer adds its learner to it."""
    return (
        _Config()
        .environment("aerograsp/Lift-v0", env_config={"aerograsp": env_config})
        .env_runners(env_runner_cls=Runner, num_env_runners=runners, create_env_on_local_worker=True)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=module_class, model_config={"network": network}))
        # A restarted runner would repeat its first episodes, so the trial resumes from a checkpoint instead.
        .fault_tolerance(restart_failed_env_runners=False, ignore_env_runner_failures=True)
    )


def concat_batches(samples: list[Sample]) -> dict[str, Tensor]:
    return {name: torch.cat([sample.batch[name] for sample in samples]) for name in samples[0].batch}


class EnvRunners:
    """A learner's runners: one in its own process, and an EnvRunnerGroup if it has remote ones."""

    def __init__(self, config: AlgorithmConfig) -> None:
        self.local, self._remote = Runner(config=config), None
        if config.num_env_runners:  # a group needs Ray, even with no remote runner
            # In the trial's placement group, the runners' bundles follow those of all the learners.
            offset = process_group.size() + process_group.rank() * config.num_env_runners - 1
            try:
                self._remote = EnvRunnerGroup(config=config, pg_offset=offset)
            except IndexError as error:  # RLlib indexes its runners' first reply, and there was none
                raise WorkerDied("a runner died") from error

    def sample(self, requests: list[SampleRequest]) -> list[Sample]:
        if not (group := self._remote):
            return [self.local.sample(request=request) for request in requests]
        if group.num_healthy_remote_workers() < group.num_remote_env_runners():
            raise WorkerDied("a runner died")
        runners = group.healthy_env_runner_ids()[: len(requests)]
        splits = [partial(_sample_all, requests=requests[i :: len(runners)]) for i in range(len(runners))]
        replies = group.foreach_env_runner(splits, local_env_runner=False, remote_worker_ids=runners)
        if len(replies) < len(runners):
            raise WorkerDied("a runner died")
        samples: dict[int, Sample] = {}
        for reply, output in replies:
            print(output, end="")
            if isinstance(reply, Exception):
                raise reply
            samples |= reply
        return [samples[request.seed] for request in requests]

    def stop(self) -> None:
        """End the remote runners, so that they give their cores back."""
        if self._remote:
            self._remote.stop()


def _sample_all(runner: Runner, requests: list[SampleRequest]) -> tuple[dict[int, Sample] | Exception, str]:
    """Return the samples by their seeds, and what the runner printed."""
    with captured_output() as output:
        # RLlib would turn an exception into a restart and a missing result, and lose its cause.
        try:
            return {request.seed: runner.sample(request=request) for request in requests}, output.drain()
        except Exception as error:
            error.add_note(traceback.format_exc())  # A pickled exception has no traceback.
            return error, output.drain()
