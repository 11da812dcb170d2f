"""The shipped generalist holds objects by friction."""

from dataclasses import replace

import pytest

from aerograsp.envs.config import Condition
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.training.scoring import score_episodes
from aerograsp.policies.files import parse_policy, shipped_policies


def flown(episodes, *words, **changes):
    world = scored_world(load_settings(["grasp=contact", *words]), "dr_camera", True)
    policy = parse_policy(shipped_policies()["generalist"].read_bytes())[0]
    return score_episodes(policy, replace(world, **changes), 11, range(episodes))


def test_it_lifts_procedural_objects_that_no_table_has():
    assert flown(60, "object.shape=procedural", "object.procedural.seed=11")["success"].sum() >= 52


def test_half_the_time_step_moves_its_success_by_under_two_points():
    coarse, fine = (flown(200, timestep_s=step) for step in (None, 0.0025))
    assert not coarse["slip_m"].equals(fine["slip_m"])
    assert coarse["success"].mean() > 0.95
    assert coarse["success"].mean() == pytest.approx(fine["success"].mean(), abs=0.0199)


def test_without_friction_it_lifts_nothing():
    table = flown(20, conditions=[(Condition(friction=(0.005, 0.005)), 1)])
    assert table["acquired"].any() and not table["success"].any()
