"""Realistic inputs for the benchmarks: rollouts of the shipped teacher in its last stage's env."""

from dataclasses import replace

from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.policy import Policy

RECIPE = Recipes.of(load_settings()).teacher["full"]


def shipped_policy(name: str) -> Policy:
    policy = parse_policy(shipped_policies()[name].read_bytes())[0]
    policy.freeze_encoder()
    return policy


def warm_rollout(worlds: int, cameras: list[str] | None = None) -> tuple[Rollout, Actor]:
    """Return a rollout that has run long enough for its worlds to cover every phase of an episode."""
    rollout = Rollout(replace(RECIPE.env_config, cameras=cameras), worlds, seed=0)
    actor = Actor(shipped_policy("teacher"), worlds)
    for _ in rollout.run(actor.act, 350):
        pass
    return rollout, actor
