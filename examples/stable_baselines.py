"""Train on the approach reward with Stable-Baselines3: python stable_baselines.py [STEPS]"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from aerograsp.envs.config import EnvConfig, Rules

reward = {"alive": 1.1, "failure": -10, "approach_position": -12, "approach_velocity": -40}
config = EnvConfig(reward=reward, rules=Rules(reopen=True))
envs = make_vec_env(lambda: gymnasium.make("aerograsp/Lift-v0", config=config), n_envs=8, seed=0)
envs = VecNormalize(envs, gamma=0.98)
network = {"log_std_init": -1.2}
model = PPO("MultiInputPolicy", envs, n_steps=128, gamma=0.98, policy_kwargs=network, seed=0, verbose=1)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 100_000)
model.save("ppo")
envs.save("normaliser.pkl")
