"""Realistic inputs for the benchmarks: the shipped teacher, flying in its last stage's world."""

from dataclasses import replace

from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.teacher.recipe import teacher_recipe
from aerograsp.pipeline.training.rollout import Pilot, Rollout
from aerograsp.policies.files import parse_policy, shipped_policies
from aerograsp.policies.policy import Policy

RECIPE = teacher_recipe(load_settings(), "full")


def shipped(name: str) -> Policy:
    policy = parse_policy(shipped_policies()[name].read_bytes())[0]
    policy.freeze_encoder()
    return policy


def in_flight(worlds: int, cameras: list[str] | None = None) -> tuple[Rollout, Pilot]:
    """After enough steps for the worlds to be spread over every phase of an episode."""
    rollout = Rollout(replace(RECIPE.world, cameras=cameras), worlds, seed=0)
    pilot = Pilot(shipped("teacher"), worlds)
    for _ in rollout.run(pilot.act, 350):
        pass
    return rollout, pilot
