"""The grasp by contact is physical."""

import numpy as np
import pytest

from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.sim.conditions import Condition

STANDING_M = 0.75 + 0.0675


def lifting(make_rig, steps=1000, mass=0.1, lets_go=lambda rig: False, **config):
    """Yield the rig after each step. The gripper closes, and the robot rises once the fingers press."""
    rig = make_rig(grasp="contact", object=Cylinder(mass=mass), **config)
    rig.place_tool()
    start, pressed = rig.state.base[0].copy(), False
    for _ in range(steps):
        pressed |= rig.grasp.acquired[0]
        goal = start + np.array([0, 0, 0.18 * pressed])
        rig.steer(goal, close=not lets_go(rig), payload_kg=mass * rig.grasp.acquired[0])
        yield rig
        if rig.termination != RUNNING:
            return


def with_friction(friction):
    return [(Condition(friction=(friction, friction)), 1)]


@pytest.mark.parametrize(("friction", "lifted"), [(0.8, True), (0.005, False)])
def test_without_friction_the_cylinder_is_pressed_but_not_lifted(make_rig, friction, lifted):
    states = lifting(make_rig, 150, conditions=with_friction(friction))
    heights, pressed = zip(*((f.state.object[0, 2], f.grasp.acquired[0]) for f in states), strict=True)
    assert any(pressed)
    assert max(heights) > STANDING_M + 0.15 if lifted else max(heights) < STANDING_M + 0.005


def test_with_the_fingers_opened_it_falls_freely(make_rig):
    opened, speeds = [], []

    def lets_go(rig):
        opened.append(any(opened) or rig.state.object[0, 2] > STANDING_M + 0.1)
        return opened[-1]

    for rig in lifting(make_rig, lets_go=lets_go):
        speeds.append(rig.state.object_velocity[0, 2])
    assert TERMINATIONS[rig.termination] == "drop"
    assert speeds[-1] - speeds[-2] == pytest.approx(-9.81 * 0.02, rel=0.02)


@pytest.mark.parametrize("mass", [0.02, 0.1, 0.5])
def test_no_contact_is_two_millimetres_deep(make_rig, mass):
    depths = []
    for rig in lifting(make_rig, 120, mass):
        depths += list(-rig.world.batch.get_data(0).contact.dist)
    assert rig.simulation.now.guidance.object_rise[0] > 0.1 and 0 < max(depths) < 0.002


def test_half_the_time_step_gives_the_same_lift(make_rig):
    coarse, fine = (
        [f.state.object[0] for f in lifting(make_rig, 90, timestep_s=step)] for step in (None, 0.0025)
    )
    assert 0 < np.abs(np.subtract(coarse, fine)).max() < 0.005


def test_a_long_hold_lasts_ten_seconds_past_the_lift(make_rig):
    lengths = []
    for task in ("lift", "long_hold"):
        *_, rig = lifting(make_rig, task=task)
        assert TERMINATIONS[rig.termination] == "success"
        lengths.append(rig.simulation.rng.step[0])
    assert lengths[1] - lengths[0] == 500


def test_five_millimetres_of_slip_fail_a_long_hold(make_rig):
    hanging, holding = [], []
    for rig in lifting(make_rig, task="long_hold"):
        if rig.simulation.terminations.criterion_met[0]:  # the pads press with 12 N, and it weighs 1 N
            rig.world.batch.expand("geom_friction")[0, -1, 0] = 0.038
        if rig.grasp.acquired[0]:
            hanging.append(rig.state.tool[0, 2] - rig.state.object[0, 2])
            holding.append(rig.simulation.terminations.criterion_met[0])
            assert rig.grasp.slip[0] == pytest.approx(abs(hanging[-1] - hanging[0]), abs=0.001)
    slid = np.subtract(hanging, hanging[0])
    assert any(holding) and slid[holding].max() < 0.0055 and slid.max() > 0.01
    rig.simulation.log.finish(np.array([0]), np.array([rig.termination]))
    assert rig.simulation.log.drain()["slip_m"][0] == pytest.approx(slid.max(), abs=0.001)
