import numpy as np
import pytest

from aerograsp.envs.config import StartMix
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.terms import TERMS, Moment


def moment(rig, offset, velocity):
    """Return the Moment at exactly this pose, without stepping."""
    world = rig.world
    world.base_qpos[0] = [*(rig.state.object[0] + offset - world.robot.tool), 1, 0, 0, 0]
    world.base_qvel[0] = [*velocity, 0, 0, 0]
    world.batch.forward()
    state, no, idle = world.state(), np.array([False]), np.zeros((1, 8))
    return Moment(state, rig.grasp, rig.simulation._guide(state), world.robot, no, idle, no, no)


def test_the_approach_cost_is_the_papers_equation_five(make_rig):
    now = moment(make_rig(), offset=(-0.16, 0, 0.12), velocity=(0.1, 0, 0))
    # d = 0.2, so xi = 1/3 and w = 20/27. The limit is 0.08 + 0.42 (1 - 1/e) = 0.3455, and v* = e.
    assert now.guidance.nearness[0] == pytest.approx(20 / 27)
    assert now.guidance.speed_limit[0] == pytest.approx(0.34549, abs=1e-5)
    assert now.guidance.reference_velocity[0] == pytest.approx([0.16, 0, -0.12])
    # |e / s| = hypot(0.8, 1.2) and z = 0.3^2 + 0.6^2.
    assert TERMS["approach_position"](now)[0] == pytest.approx(0.02 * np.tanh(1.442221))
    assert TERMS["approach_velocity"](now)[0] == pytest.approx(0.02 * 0.45 / 1.45)


def test_the_error_is_the_bases_when_far_and_the_grippers_when_near(make_rig):
    rig = make_rig()
    rig.world.qpos[0, rig.world.robot.arm_qpos[0]] = 0.2  # swings the tool point 52 mm to the left
    assert moment(rig, (-0.8, 0, 0), (0, 0, 0)).guidance.error[0] == pytest.approx([0.8, 0, 0])
    assert moment(rig, (0, 0, 0), (0, 0, 0)).guidance.error[0, 1] == pytest.approx(-0.0521, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "offset", "velocity", "expected"),
    [
        # The forearm is lowest: 12 mm under the tool point, which is 67.48 mm above the table.
        ("low_flight", (0, 0, 0), (0, 0, 0), 0),
        ("low_flight", (-0.6, 0, 0), (0, 0, 0), 1 - 0.05548 / 0.1),
        ("overshoot", (0.02, 0, 0), (0, 0, 0), 0.4),
        ("overshoot", (-0.02, 0, 0), (0, 0, 0), 0),
        ("near_target_motion", (-0.03, 0, 0), (0, 0.2, 0), 0.2 / np.e),
        ("radial_speed", (-0.2, 0, 0), (1, 0, 0), 1 - 2 * 0.34549),
        ("radial_speed", (-0.2, 0, 0), (-1, 0, 0), 0),
        ("visibility", (0, 0.302294, 0), (0, 0, 0), (np.pi / 4) ** 2),
    ],
)
def test_terms_match_values_worked_by_hand(make_rig, name, offset, velocity, expected):
    assert TERMS[name](moment(make_rig(), offset, velocity))[0] == pytest.approx(expected, abs=1e-4)


def test_gripper_tilt_costs_one_at_the_gates_limit_and_only_near_the_object(make_rig):
    rig = make_rig()
    rig.world.qpos[0, rig.world.robot.arm_qpos[2]] += np.radians(20)
    costs = [TERMS["gripper_tilt"](moment(rig, (x, 0, 0), (0, 0, 0)))[0] for x in (0, -0.6)]
    assert costs == pytest.approx([1, 0], abs=0.01)


def test_closing_costs_only_while_the_target_is_out_of_reach(make_rig):
    for offset, expected in (((0, 0, 0), 0), ((-0.05, 0, 0), -2)):
        rig = make_rig(reward={"premature_closure": -2.0})
        rig.place_tool(offset)
        rig.step(close=True), rig.step(close=True)
        assert rig.reward == expected


HOLDING = StartMix(normal=0, lifting=1)


def test_opening_costs_only_while_the_object_is_held(make_rig):
    for starts, close, expected in ((HOLDING, False, -2), (HOLDING, True, 0), (StartMix(), False, 0)):
        rig = make_rig(starts=starts, reward={"release": -2.0})
        rig.step(close)
        assert rig.reward == expected


def test_drift_counts_the_held_objects_sideways_speed(make_rig):
    for starts, expected in ((HOLDING, np.tanh(1)), (StartMix(), 0)):
        rig = make_rig(starts=starts)
        rig.world.object_qvel[0, :3] = [0.09, 0.12, 0.5]
        assert TERMS["loaded_drift"](moment(rig, (0, 0, 0), (0, 0, 0)))[0] == pytest.approx(expected)


def test_the_offset_is_sideways_and_from_where_the_object_was_taken(make_rig):
    for starts, expected in ((HOLDING, np.tanh(0.5)), (StartMix(), 0)):
        rig = make_rig(starts=starts)
        rig.grasp.object_anchor[0] = rig.state.object[0] - [0.03, -0.04, 0.15]
        assert TERMS["loaded_offset"](moment(rig, (0, 0, 0), (0, 0, 0)))[0] == pytest.approx(expected)


def test_turning_counts_the_yaw_rate_in_a_hold_up_to_a_limit(make_rig):
    for starts, rate, expected in ((HOLDING, -0.3, 0.09), (HOLDING, 1, 0.25), (StartMix(), 0.3, 0)):
        now = moment(make_rig(starts=starts), (0, 0, 0), (0, 0, 0))
        now.state.body_rate[0] = [0.4, 0.4, rate]
        assert TERMS["loaded_turning"](now)[0] == pytest.approx(expected)


def test_only_a_held_objects_tilt_costs(make_rig):
    for starts, expected in ((HOLDING, 0.3), (StartMix(), 0)):
        rig = make_rig(starts=starts)
        rig.world.object_qpos[0, 3:] = [np.cos(0.15), np.sin(0.15), 0, 0]
        assert TERMS["object_tilt"](moment(rig, (0, 0, 0), (0, 0, 0)))[0] == pytest.approx(expected)


@pytest.mark.parametrize(("task", "up"), [("lift", 0.075), ("hold", 0.05)])
def test_in_a_hold_the_error_leads_the_base_back_and_no_move_of_the_object_changes_it(make_rig, task, up):
    rig = make_rig(starts=HOLDING, task=task)
    world, anchor = rig.world, rig.grasp.base_anchor[0]
    world.base_qpos[0] = [*(anchor + np.array([0.03, -0.01, 0.1])), 1, 0, 0, 0]
    world.object_qpos[0, :2] += 0.05
    world.batch.forward()
    guidance = rig.simulation._guide(world.state())
    assert guidance.error[0] == pytest.approx([-0.03, 0.01, up])


@pytest.mark.parametrize(("shift", "kept"), [(0.2, False), (-0.2, True)])
def test_failure_cancels_a_net_gain_in_potential_but_not_a_net_loss(make_rig, shift, kept):
    rig = make_rig(reward={"approach_progress": 10.0})
    goal, total = rig.state.base[0] + [shift, 0, 0], 0
    for _ in range(150):
        rig.steer(goal, close=False)
        total += rig.reward
    assert total == pytest.approx(10 * shift, rel=0.35)
    while rig.termination == RUNNING:
        rig.step(close=True)
        total += rig.reward
    assert TERMINATIONS[rig.termination] == "missed"
    assert total == (pytest.approx(10 * shift, rel=0.35) if kept else pytest.approx(0, abs=1e-9))
