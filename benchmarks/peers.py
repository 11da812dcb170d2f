"""Other libraries' recurrent PPO on our env, with our network sizes, batch, epochs and frozen encoder.

Each has one trunk for the actor and the critic, as ours has, though that is not their default. Where a
library offers no GRU, it has an LSTM of the same width.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import joblib
import numpy as np
import torch
from gymnasium.vector.utils import batch_space
from torch import Tensor, nn

from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.vector import GraspVectorEnv, Step
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.training.rollout import policy_inputs

from .rollouts import RECIPE, shipped_policy
from .timing import Work, Workload

PPO = RECIPE.ppo
BATCH, INPUTS = PPO.worlds * PPO.rollout_steps, 161
ACTIONS = len(DEFAULT_HOVER_ACTION)
SPACES = gymnasium.spaces.Box(-np.inf, np.inf, (INPUTS,)), gymnasium.spaces.Box(-3, 3, (ACTIONS,))
_UPDATES_PER_TURN = 3


class FeatureEnv(gymnasium.vector.VectorEnv):
    """Our env behind the frozen encoder. Standard normal actions behave like our own untrained policy."""

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, processes: int = 1) -> None:
        torch.set_num_threads(max(joblib.cpu_count() // processes, 1))
        worlds = self.num_envs = PPO.worlds // processes
        self._teacher = shipped_policy("teacher")
        self._env = GraspVectorEnv(worlds, RECIPE.env_config, torch.get_num_threads())
        self.single_observation_space, self.single_action_space = SPACES
        self.observation_space, self.action_space = (batch_space(space, worlds) for space in SPACES)
        self._ended = np.zeros(worlds, bool)

    @torch.no_grad()
    def inputs(self, observation: Observation) -> Array:
        return self._teacher.encode_observation(policy_inputs(self._teacher, observation)).numpy()

    def reset(self, **_: Any) -> tuple[Array, dict[str, Any]]:
        return self.inputs(self._env.reset(seed=0)[0]), {}

    def advance(self, actions: Array) -> tuple[Array, Array, Step]:
        step = self._env.advance(np.append(DEFAULT_HOVER_ACTION[:-1], 0) + actions * PPO.initial_std)
        return self.inputs(self._env.observation), (step.reward * PPO.reward_scale).astype(np.float32), step

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Step for RLlib, which treats the step after an episode's end as the reset."""
        inputs, reward, step = self.advance(actions)
        terminated, truncated = step.terminated & ~self._ended, step.truncated & ~self._ended
        self._ended = terminated | truncated
        return inputs, reward, terminated, truncated, {}


def _updates(update: Work) -> Workload:
    """Time several updates in each turn, as our side does, since the first finds the caches cold."""
    return Workload(lambda: [update() for _ in range(_UPDATES_PER_TURN)], _UPDATES_PER_TURN * BATCH)


def _fusion() -> nn.Module:
    return nn.Sequential(
        nn.Linear(INPUTS, 256), nn.ELU(inplace=True), nn.Linear(256, 128), nn.ELU(inplace=True)
    )


@contextmanager
def rllib(runners: int) -> Iterator[Workload]:
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

    network = DefaultModelConfig(
        fcnet_hiddens=[256, 128],
        fcnet_activation="elu",
        use_lstm=True,
        lstm_cell_size=128,
        max_seq_len=PPO.rollout_steps,
        vf_share_layers=True,
    )
    samplers = max(runners, 1)
    config = (
        PPOConfig()
        .environment("features", disable_env_checking=True, normalize_actions=False)
        .env_runners(
            num_env_runners=runners,
            num_cpus_per_env_runner=0,
            num_envs_per_env_runner=PPO.worlds // samplers,
            gym_env_vectorize_mode="vector_entry_point",
            rollout_fragment_length=PPO.rollout_steps,
        )
        .training(
            train_batch_size_per_learner=BATCH,
            minibatch_size=BATCH // PPO.minibatches,
            num_epochs=PPO.epochs,
            use_kl_loss=False,
        )
        .rl_module(model_config=network)
    )
    with local_ray():
        tune.register_env("features", lambda _: FeatureEnv(samplers))
        algorithm = config.build_algo()
        torch.set_num_threads(joblib.cpu_count())
        yield _updates(algorithm.train)


@contextmanager
def sb3() -> Iterator[Workload]:
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecEnv

    class Fusion(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space) -> None:
            super().__init__(space, 128)
            self.layers = _fusion()

        def forward(self, inputs: Tensor) -> Tensor:
            return self.layers(inputs)

    env = FeatureEnv()

    class Sb3VecEnv(VecEnv):
        def reset(self) -> Array:
            return env.reset()[0]

        def step(self, actions: Array) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
            inputs, reward, step = env.advance(actions)
            return inputs, reward, step.done, [{}] * PPO.worlds

        def get_attr(self, *_: Any) -> list[None]:
            return [None] * PPO.worlds

        step_async = step_wait = close = set_attr = env_method = env_is_wrapped = get_attr

    network = {"lstm_hidden_size": 128, "shared_lstm": True, "enable_critic_lstm": False, "net_arch": []}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        Sb3VecEnv(PPO.worlds, *SPACES),
        n_steps=PPO.rollout_steps,
        batch_size=BATCH // PPO.minibatches,
        n_epochs=PPO.epochs,
        policy_kwargs={**network, "features_extractor_class": Fusion, "optimizer_kwargs": {"fused": True}},
        device="cpu",
    )
    yield _updates(lambda: model.learn(BATCH, reset_num_timesteps=False))


@contextmanager
def rsl_rl(mixed_precision: bool) -> Iterator[Workload]:
    from rsl_rl.algorithms import PPO as RslPpo
    from rsl_rl.models import MLPModel, RNNModel
    from rsl_rl.storage import RolloutStorage
    from tensordict import TensorDict

    def wrap(inputs: Array) -> TensorDict:
        return TensorDict({"inputs": torch.from_numpy(inputs)}, batch_size=[PPO.worlds])

    class Actor(RNNModel):
        def get_latent(
            self, obs: TensorDict, masks: Tensor | None = None, hidden_state: Any = None
        ) -> Tensor:
            trunk["latent"] = self.rnn(self.fusion(obs["inputs"]), masks, hidden_state).squeeze(0)
            return trunk["latent"]

    class Critic(MLPModel):
        """The critic reads the actor's latest hidden state, so the trunk runs once for both."""

        def forward(self, *_: Any, **__: Any) -> Tensor:
            return self.mlp(trunk["latent"])

    env, trunk = FeatureEnv(), dict[str, Tensor]()
    observation, latent = wrap(env.reset()[0]), TensorDict({"latent": torch.zeros(1, 128)}, batch_size=[1])
    groups, gaussian = {"all": ["latent"]}, {"class_name": "GaussianDistribution"}
    actor = Actor(
        latent, groups, "all", ACTIONS, [1], distribution_cfg=gaussian, rnn_type="gru", rnn_hidden_dim=128
    )
    critic = Critic(latent, groups, "all", 1, [1])
    actor.fusion, actor.mlp, critic.mlp = _fusion(), nn.Linear(128, ACTIONS), nn.Linear(128, 1)
    storage = RolloutStorage("rl", PPO.worlds, PPO.rollout_steps, observation, [ACTIONS], "cpu")
    trainer = RslPpo(
        actor,
        critic,
        storage,
        num_learning_epochs=PPO.epochs,
        num_mini_batches=PPO.minibatches,
        use_clipped_value_loss=False,
        use_mixed_precision=mixed_precision,
    )
    trainer.optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], fused=True)

    def update() -> None:
        nonlocal observation
        with torch.inference_mode():
            for _ in range(PPO.rollout_steps):
                inputs, reward, step = env.advance(trainer.act(observation).numpy())
                observation, extras = wrap(inputs), {"time_outs": torch.from_numpy(step.truncated)}
                trainer.process_env_step(
                    observation, torch.from_numpy(reward), torch.from_numpy(step.done).long(), extras
                )
            trainer.compute_returns(observation)
        trainer.update()

    yield _updates(update)
