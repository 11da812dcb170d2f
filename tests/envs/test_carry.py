from dataclasses import replace

import numpy as np
import pytest

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.objects.procedural import Procedural
from aerograsp.envs.tasks import carry
from aerograsp.envs.vector import GraspVectorEnv

CARRY = {"task": "carry", "grasp": "contact"}
HELD = StartMix(normal=0, lifting=1)


def test_the_goal_is_on_a_second_table_one_to_two_metres_away_and_is_observed_in_the_body_frame():
    env = GraspVectorEnv(60, EnvConfig(object=Procedural(3, 0, balls=False), **CARRY))
    env.reset(seed=1, options={"episode": 60})
    observation, _ = env.reset(seed=1)
    worlds = [env.simulation.world.batch.get_data(i) for i in range(60)]
    tops = np.array([data.geom("second_table_top").xpos + np.array([0, 0, 0.02]) for data in worlds])
    goals = np.array([data.site("goal").xpos for data in worlds])
    apart = np.linalg.norm(tops[:, :2], axis=1)
    assert 1 <= apart.min() < 1.1 and 1.9 < apart.max() <= 2 and len(np.unique(np.sign(tops), axis=0)) == 4
    assert (np.abs(goals - tops).max(axis=0) <= [0.15, 0.15, 1e-9]).all()
    seen = [
        (goal - d.body("base").xpos) @ d.body("base").xmat.reshape(3, 3)
        for goal, d in zip(goals, worlds, strict=True)
    ]
    assert observation["goal"] == pytest.approx(np.array(seen), abs=1e-6)
    assert observation in env.observation_space and "goal" not in GraspVectorEnv().single_observation_space


def test_following_the_teachers_waypoints_delivers_the_object(make_rig):
    rig = make_rig(seed=1, starts=HELD, reward={"carry_progress": 1, "release_progress": 1}, **CARRY)
    highest = earned = 0
    while not earned or rig.termination == RUNNING:
        waypoint, state = rig.simulation.now.guidance.waypoint, rig.state
        goal = state.base[0] + waypoint.point[0] - state.tool[0]
        if waypoint.offset[0] > 0.1:  # the test's PID controller is too slow on its own
            goal[:2] += (
                0.75
                * state.base_velocity[0, :2]
                * (np.linalg.norm(state.base_velocity) < min(0.4, waypoint.offset[0]))
            )
        rig.steer(goal, close=not waypoint.release_due[0], payload_kg=0.1 * ~waypoint.release_due[0])
        highest, earned = max(highest, state.object[0, 2]), earned + rig.reward
    state = rig.state
    assert TERMINATIONS[rig.termination] == "success" and highest > 0.95 and earned > 3.5
    assert state.object[0] == pytest.approx(rig.simulation.task.goal[0] + [0, 0, 0.0675], abs=0.035)


@pytest.mark.parametrize(
    ("beside", "backed_off", "spin", "termination"),
    [(0.045, 0.16, 0, "success"), (0.055, 0.16, 0, None), (0.045, 0.14, 0, None), (0.045, 0.16, 30, None)],
)
def test_it_must_stand_still_within_five_centimetres_with_the_gripper_fifteen_away(
    make_rig, beside, backed_off, spin, termination
):
    rig = make_rig(**CARRY)
    rig.world.object_qpos[0, :2] = rig.simulation.task.goal[0, :2] + [0, beside]
    rig.step()
    rig.place_tool((-backed_off, 0, 0))
    for _ in range(14):
        if spin:
            rig.world.object_qvel[0, 5] = spin
        if rig.step() != RUNNING:
            break
    assert rig.termination == (TERMINATIONS.index(termination) if termination else RUNNING)


def test_the_second_table_must_not_be_touched_either(make_rig):
    rig = make_rig(**CARRY)
    rig.place_tool(rig.simulation.task.goal[0] - rig.state.object[0] + [0, 0, 0.04], velocity=(0, 0, -0.3))
    while rig.termination == RUNNING:
        rig.step()
    assert TERMINATIONS[rig.termination] == "table"


def test_carrying_starts_hold_the_object_and_are_mostly_near_the_goal():
    env = GraspVectorEnv(100, EnvConfig(starts=StartMix(normal=0, carrying=1), **CARRY))
    env.reset(seed=1)
    offsets = env.simulation.now.guidance.waypoint.offset
    assert env.simulation.grasp.acquired.all() and np.median(offsets) < 0.3 and offsets.max() > 1


def held_at(make_rig, beside, height, velocity=(0, 0, 0), tilt=0.0):
    """Return the Moment with the object held at this pose beside the goal."""
    rig = make_rig(starts=HELD, **CARRY)
    world = rig.world
    centre = rig.simulation.task.goal[0] + [0, beside, 0.0675 + height]
    world.object_qpos[0] = [*centre, np.cos(tilt / 2), 0, np.sin(tilt / 2), 0]
    world.object_qvel[0] = [*velocity, 0, 0, 0]
    world.batch.forward()
    now, state = rig.simulation.now, world.state()
    guidance = replace(now.guidance, waypoint=rig.simulation.task.waypoint(state, rig.grasp))
    return replace(now, state=state, guidance=guidance)


@pytest.mark.parametrize(("beside", "target"), [(0.3, 0.16), (0.04, 0.035), (0.03, 0.005), (0, -0.01)])
def test_the_route_keeps_the_object_clear_until_it_is_over_the_goal(make_rig, beside, target):
    assert held_at(make_rig, beside, 0.05).guidance.waypoint.height_to_go[0] == pytest.approx(target - 0.05)


@pytest.mark.parametrize(("beside", "height", "due"), [(0.03, 0.01, 1), (0.04, 0.01, 0), (0.03, 0.015, 0)])
def test_it_has_arrived_just_before_it_lands_and_is_then_to_stay_put(make_rig, beside, height, due):
    now = held_at(make_rig, beside, height, tilt=0.2)
    assert carry.arrived(now)[0] == due
    assert carry.upset(now)[0] == pytest.approx(0.2 * due)
    assert (now.guidance.waypoint.point == now.state.object).all() == due


@pytest.mark.parametrize(
    ("beside", "height", "times", "cost"),
    [(0, 0.025, 1, 0.75), (0, 0.025, 2, 3), (0, 0.025, 5, 6.75), (0, 0.12, 1, 0), (0.2, 0.025, 1, 0)],
)
def test_speed_costs_its_square_low_over_the_goal(make_rig, beside, height, times, cost):
    now = held_at(make_rig, beside, height, (0.06 * times, 0, -0.08 * times))
    assert carry.rough_landing(now)[0] == pytest.approx(cost)
