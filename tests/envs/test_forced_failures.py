"""A first grasp can be made to fail, and the second is left alone."""

import numpy as np
import pytest

from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.terms import TERMS

STANDING_M = 0.75 + 0.0675
UP = np.array([0, 0, 0.18])


def steer_for(rig, goal, close, steps):
    """Steer for these steps, and return the object's height and the finger gap after each."""
    seen = []
    while len(seen) < steps and rig.termination == RUNNING:
        carried = rig.state.object[0, 2] > STANDING_M + 0.001
        rig.steer(goal, close, payload_kg=0.1 * carried)
        seen.append((rig.state.object[0, 2], rig.state.finger_gap[0]))
    return np.transpose(seen)


def at_the_object(make_rig, offset=(0, 0, 0), **failures):
    rig = make_rig(grasp="contact", task="hold", conditions=[(Condition(**failures), 1)])
    rig.place_tool(offset)
    return rig, rig.state.base[0] - offset


@pytest.mark.parametrize("share", [0, 1])
def test_a_forced_miss_closes_the_fingers_once_and_shows_as_the_policys_own_command(make_rig, share):
    rig, _ = at_the_object(make_rig, (-0.15, 0, 0), forced_misses=share)
    here = rig.state.base[0].copy()
    steer_for(rig, here, close=False, steps=5)
    assert rig.simulation.observe()["proprioception"][0, -1] == (-1 if share else 1)
    _, gaps = steer_for(rig, here, close=False, steps=90)
    assert (gaps.min() < 0.002) == bool(share)
    assert gaps[-25:].min() > 0.1 and not rig.grasp.acquisitions[0]


def test_a_forced_miss_waits_until_the_object_is_near(make_rig):
    rig, _ = at_the_object(make_rig, (-0.3, 0, 0), forced_misses=1)
    _, gaps = steer_for(rig, rig.state.base[0].copy(), close=False, steps=20)
    assert gaps.min() > 0.1


def test_a_teacher_is_led_clear_of_the_object_until_its_fingers_are_open_again(make_rig):
    rig, _ = at_the_object(make_rig, (-0.15, 0, 0), forced_misses=1)
    here, led_aside = rig.state.base[0].copy(), []
    for _ in range(70):
        rig.steer(here, close=False)
        state = rig.state
        lift_target = state.base[0] + state.base_frame[0] @ rig.simulation.now.guidance.base_error[0]
        aside = lift_target + rig.world.robot.tool - state.object[0]
        led_aside.append((state.finger_gap[0], *aside))
    gaps, back, _, up = np.transpose(led_aside)
    waiting = up > 0.03
    assert np.c_[back, up] == pytest.approx(np.outer(waiting, [-0.15, 0.1]), abs=0.003)
    assert gaps[waiting][[0, -1]] == pytest.approx([0.089, 0.089], abs=0.005) and not waiting[-1]


@pytest.mark.parametrize(("away_m", "given_up"), [(0.04, False), (0.06, True)])
def test_a_closure_under_way_is_given_up_once_the_object_is_out_of_reach(make_rig, away_m, given_up):
    rig, around = at_the_object(make_rig)
    steer_for(rig, around, close=True, steps=8)
    assert rig.grasp.committed[0]
    rig.place_tool((-away_m, 0, 0))
    rig.step(True)
    assert 0.05 < rig.state.finger_gap[0] < 0.085
    assert rig.grasp.closed_on_air[0] == given_up != rig.grasp.committed[0]
    assert TERMS["fumbling"](rig.simulation.now)[0] == given_up


def test_a_forced_slip_leaves_the_object_standing_and_the_second_grasp_lifts_it(make_rig):
    rig, around = at_the_object(make_rig, forced_slips=1)
    steer_for(rig, around, close=True, steps=40)
    assert rig.grasp.acquired[0] and rig.grasp.committed[0]
    heights, gaps = steer_for(rig, around + UP, close=True, steps=60)
    assert heights.max() < STANDING_M + 0.002 and gaps[-1] < 0.002
    # The student's label is therefore to open, and the teacher is penalised for keeping the fingers closed.
    assert not rig.grasp.acquired[0] and not rig.grasp.committed[0]

    above = rig.state.object[0] - rig.world.robot.tool
    steer_for(rig, above + UP, close=False, steps=50)
    steer_for(rig, above, close=False, steps=150)
    steer_for(rig, above, close=True, steps=40)
    heights, _ = steer_for(rig, above + UP, close=True, steps=100)
    assert heights[-1] > STANDING_M + 0.15 and rig.grasp.acquisitions[0] == 2
    assert rig.termination in (RUNNING, TERMINATIONS.index("success"))


def test_the_shares_are_of_episodes(make_rig):
    rig = make_rig(grasp="contact", conditions=[(Condition(forced_misses=0.3), 1)])
    shut = []
    for episode in range(200):
        rig.simulation.reset(np.array([0]), np.array([episode]))
        rig.place_tool((-0.15, 0, 0))
        rig.step()
        shut.append(rig.simulation.now.close_commanded[0])
    assert np.mean(shut) == pytest.approx(0.3, abs=0.1)
