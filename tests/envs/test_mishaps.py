"""A first grasp can be made to fail, and the second is left alone."""

import numpy as np
import pytest

from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.terms import TERMS

STANDING_M = 0.75 + 0.0675
UP = np.array([0, 0, 0.18])


def fly(flight, goal, close, steps):
    """The height of the object, and the gap of the fingers, after each step."""
    seen = []
    while len(seen) < steps and flight.termination == RUNNING:
        carried = flight.state.object[0, 2] > STANDING_M + 0.001
        flight.steer(goal, close, payload_kg=0.1 * carried)
        seen.append((flight.state.object[0, 2], flight.state.finger_gap[0]))
    return np.transpose(seen)


def at_the_object(rig, offset=(0, 0, 0), **mishap):
    flight = rig(grasp="contact", task="hold", conditions=[(Condition(**mishap), 1)])
    flight.place_tool(offset)
    return flight, flight.state.base[0] - offset


@pytest.mark.parametrize("share", [0, 1])
def test_a_forced_miss_shuts_the_fingers_once_and_shows_as_the_policys_own_command(rig, share):
    flight, _ = at_the_object(rig, (-0.15, 0, 0), forced_misses=share)
    here = flight.state.base[0].copy()
    fly(flight, here, close=False, steps=5)
    assert flight.simulation.observe()["proprioception"][0, -1] == (-1 if share else 1)
    _, gaps = fly(flight, here, close=False, steps=90)
    assert (gaps.min() < 0.002) == bool(share)
    assert gaps[-25:].min() > 0.1 and not flight.grasp.acquisitions[0]


def test_a_forced_miss_waits_until_the_object_is_near(rig):
    flight, _ = at_the_object(rig, (-0.3, 0, 0), forced_misses=1)
    _, gaps = fly(flight, flight.state.base[0].copy(), close=False, steps=20)
    assert gaps.min() > 0.1


def test_a_teacher_is_led_clear_of_the_object_until_its_fingers_are_open_again(rig):
    flight, _ = at_the_object(rig, (-0.15, 0, 0), forced_misses=1)
    here, led_aside = flight.state.base[0].copy(), []
    for _ in range(70):
        flight.steer(here, close=False)
        state = flight.state
        lift_target = state.base[0] + state.base_frame[0] @ flight.simulation.now.guidance.base_error[0]
        aside = lift_target + flight.world.robot.tool - state.object[0]
        led_aside.append((state.finger_gap[0], *aside))
    gaps, back, _, up = np.transpose(led_aside)
    waiting = up > 0.03
    assert np.c_[back, up] == pytest.approx(np.outer(waiting, [-0.15, 0.1]), abs=0.003)
    assert gaps[waiting][[0, -1]] == pytest.approx([0.089, 0.089], abs=0.005) and not waiting[-1]


@pytest.mark.parametrize(("away_m", "given_up"), [(0.04, False), (0.06, True)])
def test_a_closure_under_way_is_given_up_once_the_object_is_out_of_reach(rig, away_m, given_up):
    flight, around = at_the_object(rig)
    fly(flight, around, close=True, steps=8)
    assert flight.grasp.committed[0]
    flight.place_tool((-away_m, 0, 0))
    flight.step(True)
    assert 0.05 < flight.state.finger_gap[0] < 0.085
    assert flight.grasp.closed_on_air[0] == given_up != flight.grasp.committed[0]
    assert TERMS["fumbling"](flight.simulation.now)[0] == given_up


def test_a_forced_slip_leaves_the_object_standing_and_the_second_grasp_lifts_it(rig):
    flight, around = at_the_object(rig, forced_slips=1)
    fly(flight, around, close=True, steps=40)
    assert flight.grasp.acquired[0] and flight.grasp.committed[0]
    heights, gaps = fly(flight, around + UP, close=True, steps=60)
    assert heights.max() < STANDING_M + 0.002 and gaps[-1] < 0.002
    # So the student's label is to open, and to keep them shut costs the teacher.
    assert not flight.grasp.acquired[0] and not flight.grasp.committed[0]

    above = flight.state.object[0] - flight.world.robot.tool
    fly(flight, above + UP, close=False, steps=50)
    fly(flight, above, close=False, steps=150)
    fly(flight, above, close=True, steps=40)
    heights, _ = fly(flight, above + UP, close=True, steps=100)
    assert heights[-1] > STANDING_M + 0.15 and flight.grasp.acquisitions[0] == 2
    assert flight.termination in (RUNNING, TERMINATIONS.index("success"))


def test_the_shares_are_of_episodes(rig):
    flight = rig(grasp="contact", conditions=[(Condition(forced_misses=0.3), 1)])
    shut = []
    for episode in range(200):
        flight.simulation.reset(np.array([0]), np.array([episode]))
        flight.place_tool((-0.15, 0, 0))
        flight.step()
        shut.append(flight.simulation.now.close_commanded[0])
    assert np.mean(shut) == pytest.approx(0.3, abs=0.1)
