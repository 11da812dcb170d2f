"""The shipped generalist holds objects by friction."""

from dataclasses import replace

import pytest

from aerograsp.envs.sim.conditions import Condition
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.training.scoring import score_episodes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy

pytestmark = pytest.mark.slow


def scored(episodes, *args, condition="dr_camera", **changes):
    world = EnvConfigs.of(load_settings(["grasp=contact", "position_input=displacement", *args])).scored(
        condition, True
    )
    policy = parse_policy(shipped_policies()["generalist"].read_bytes())[0]
    return score_episodes(policy, replace(world, **changes), 11, range(episodes))


def test_it_lifts_procedural_objects_that_no_table_has():
    assert scored(60, "object.shape=procedural", "object.procedural.seed=11")["success"].sum() >= 52


@pytest.mark.parametrize("condition", ["forced_miss", "forced_slip"])
def test_it_opens_and_tries_again_when_its_first_grasp_fails(condition):
    table = scored(30, condition=condition)
    assert table["success"].sum() >= 20
    # Now and then shut fingers catch a slipping object again.
    assert (table.loc[table["success"] == 1, "closures"] > 1).mean() > 0.9


@pytest.mark.parametrize("args", [[], ["start=wide"], ["cameras=[wrist]"]], ids=["normal", "wide", "wrist"])
def test_it_flies_a_realistic_aircraft(args):
    assert scored(40, *args, condition="field")["success"].sum() >= 34


def test_it_needs_no_zero_for_its_altitude_and_no_table_height():
    faults = ["conditions.dr_camera.altitude_offset_m=500", "conditions.dr_camera.table_height_m=[1.5,1.5]"]
    assert scored(40, *faults)["success"].sum() >= 36


def test_half_the_time_step_moves_its_success_by_under_two_points():
    coarse, fine = (scored(200, timestep_s=step) for step in (None, 0.0025))
    assert not coarse["slip_m"].equals(fine["slip_m"])
    assert coarse["success"].mean() > 0.95
    assert coarse["success"].mean() == pytest.approx(fine["success"].mean(), abs=0.0199)


def test_without_friction_it_lifts_nothing():
    table = scored(20, conditions=[(Condition(friction=(0.005, 0.005)), 1)])
    assert table["acquired"].any() and not table["success"].any()
