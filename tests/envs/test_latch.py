from dataclasses import replace

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from aerograsp.envs.config import Rules, StartMix
from aerograsp.envs.mdp.gate import GATE_CONDITIONS, Gate
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.sim.scene import build_scene

YES, WIDTH = np.array([True]), np.array([0.04])


def blocked(gate):
    return [name for name, passed in zip(GATE_CONDITIONS, gate.passed[:, 0], strict=True) if not passed]


def changed(state, **values):
    return replace(state, **{name: np.array([value]) for name, value in values.items()})


@pytest.fixture
def placed_at_grasp(make_rig):
    rig = make_rig()
    rig.place_tool()
    return rig


@pytest.mark.parametrize(
    ("inside", "outside", "condition"),
    [
        ({"error_in_gripper": [0, 0.0119, 0]}, {"error_in_gripper": [0, 0.0121, 0]}, "position"),
        ({"distance": 0.0149}, {"distance": 0.0151}, "precision"),
        ({"tilt": np.radians(11.9)}, {"tilt": np.radians(12.1)}, "tilt"),
        (
            *({"tool_frame": Rotation.from_euler("y", a, degrees=True).as_matrix()} for a in (19.9, 20.1)),
            "level",
        ),
        ({"clearance": 0.0051}, {"clearance": 0.0049}, "clearance"),
        ({"relative_speed": 0.149}, {"relative_speed": 0.151}, "motion"),
        ({"body_rate": [0, 0.99, 0]}, {"body_rate": [0, 1.01, 0]}, "motion"),
        ({"object_velocity": [0, 0, 0]}, {"object_velocity": [0.02, 0, 0]}, "motion"),
        ({"finger_gap": 0.0401}, {"finger_gap": 0.0399}, "aperture"),
    ],
)
def test_each_condition_of_the_gate_blocks_at_its_limit(placed_at_grasp, inside, outside, condition):
    for values, expected in ((inside, []), (outside, [condition])):
        gate = Gate(1, Rules())
        gate.reset(np.array([0]))
        gate.update(changed(placed_at_grasp.state, **values), YES, WIDTH)
        assert blocked(gate) == expected


def test_low_motion_and_visibility_count_for_eight_steps_but_readiness_for_one(placed_at_grasp):
    gate = Gate(1, Rules())
    gate.update(placed_at_grasp.state, YES, WIDTH)
    assert gate.ready[0]
    for _ in range(7):
        gate.update(changed(placed_at_grasp.state, relative_speed=1.0), ~YES, WIDTH)
        assert blocked(gate) == [] and not gate.ready[0]
    gate.update(changed(placed_at_grasp.state, relative_speed=1.0), ~YES, WIDTH)
    assert blocked(gate) == ["motion", "visibility"]


def test_width_is_measured_along_the_closing_axis(make_rig):
    directions = np.array([[0, 1, 0], [0, 0, 1], [0.6, 0, 0.8]])
    assert make_rig().simulation.objects.width_along(directions, slice(None)) == pytest.approx(
        [0.04, 0.095, 0.6 * 0.04 + 0.8 * 0.095]
    )


def test_acquisition_takes_three_steps_of_a_close_command_in_effect(placed_at_grasp):
    acquired = []
    for _ in range(5):
        placed_at_grasp.step(close=True)
        acquired.append(bool(placed_at_grasp.grasp.acquired[0]))
    assert acquired == [False, False, False, True, True]  # the first step is the action delay


def test_the_object_keeps_its_pose_in_the_gripper_through_a_lift_to_success(make_rig):
    rig = make_rig()
    rig.place_tool(offset=(-0.008, 0.006, 0.005))
    standing = rig.state.object[0]
    while not rig.grasp.acquired[0]:
        assert rig.step(close=True) == RUNNING
    grip, goal = rig.state.error_in_gripper[0], rig.state.base[0] + [0, 0, 0.18]
    assert rig.state.object[0] == pytest.approx(standing, abs=5e-4)

    holding = []
    while rig.termination == RUNNING:
        rig.steer(goal, close=False, payload_kg=0.1)
        assert rig.state.error_in_gripper[0] == pytest.approx(grip, abs=3e-4)
        holding.append(bool(rig.simulation.terminations.criterion_met[0]))
    assert TERMINATIONS[rig.termination] == "success"
    assert holding[-11:] == [False] + [True] * 10
    assert rig.state.object[0, 2] - standing[2] >= 0.15
    assert rig.state.finger_gap[0] == pytest.approx(0.04, abs=0.003)


def test_latched_payload_flies_like_a_model_compiled_with_that_mass(make_rig):
    cylinder = Cylinder(mass=0.3)
    rig = make_rig(seed=1, object=cylinder, starts=StartMix(normal=0, lifting=1))
    state, spec = rig.state, build_scene(cylinder.items())
    spec.delete(spec.body("object"))
    yaw = Rotation.from_matrix(state.tool_frame[0].T).as_quat(scalar_first=True)
    load = spec.body("gripper").add_body(pos=spec.site("tool").pos + state.error_in_gripper[0], quat=yaw)
    load.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=[0.02, 0.0475, 0], pos=[0, 0, -0.02], mass=0.3)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos, data.qvel = rig.world.qpos[0, : model.nq], rig.world.batch.qvel[0, : model.nv]
    assert state.object[0, 2] > 0.87

    data.ctrl = rig.world.ctrl[0] = [6.2, 3.7, 3.5, 6.0, 0.1, 0.5, -0.6, 0.032, 0.032]
    for _ in range(15):
        rig.world.advance()
    mujoco.mj_step(model, data, 30)
    assert np.linalg.norm(data.qpos[:3] - state.base[0]) > 0.01
    assert rig.world.qpos[0, :3] == pytest.approx(data.qpos[:3], abs=1e-3)  # 10 g would move it 2 mm
    assert rig.world.qpos[0, 3:10] == pytest.approx(data.qpos[3:10], abs=3e-3)


@pytest.mark.parametrize(("reopen", "termination"), [(False, TERMINATIONS.index("missed")), (True, RUNNING)])
def test_one_close_command_on_air_is_final_unless_training_allows_reopening(make_rig, reopen, termination):
    rig = make_rig(rules=Rules(reopen=reopen))
    rig.step(close=True)
    for _ in range(25):
        if rig.step(close=False) != RUNNING:
            break
    assert rig.termination == termination


def test_by_contact_the_object_is_acquired_by_pressing_and_falls_when_let_go(make_rig):
    rig = make_rig(grasp="contact")
    rig.place_tool()
    start = rig.state.base[0].copy()
    while not rig.grasp.acquired[0]:
        assert rig.steer(start, close=True) == RUNNING
    assert rig.state.finger_gap[0] == pytest.approx(0.04, abs=0.002)
    for _ in range(80):
        assert rig.steer(start + np.array([0, 0, 0.1]), close=True, payload_kg=0.1) == RUNNING
    assert rig.state.object[0, 2] > 0.75 + 0.0675 + 0.07
    while rig.steer(start + np.array([0, 0, 0.1]), close=False) == RUNNING:
        pass
    assert TERMINATIONS[rig.termination] == "drop"


def test_letting_go_and_pressing_again_earns_no_second_bonus(make_rig):
    rig = make_rig(grasp="contact", reward={"acquisition": 1.0})
    rig.place_tool()
    start, bonuses = rig.state.base[0].copy(), []
    for step in range(70):  # one step of opening, which leaves the fingers pressing, and then sixteen
        rig.steer(start, close=step != 25 and not 30 <= step < 46)
        if rig.grasp.just_acquired[0]:
            bonuses.append(rig.reward)
    assert len(bonuses) == 2 and bonuses[0] > 1 and bonuses[1] == 0


@pytest.mark.parametrize(("above_m", "gated", "acquired"), [(0, True, 1), (0.02, True, 0), (0.02, False, 1)])
def test_training_can_hold_a_grasp_by_contact_to_the_latchs_gate(make_rig, above_m, gated, acquired):
    rig = make_rig(grasp="contact", rules=Rules(gated_contact=gated))
    rig.place_tool((0, 0, above_m))
    start = rig.state.base[0].copy()
    for _ in range(25):
        rig.steer(start, close=True)
    assert rig.state.finger_gap[0] == pytest.approx(0.04, abs=0.002)
    assert rig.grasp.acquired[0] == acquired


def test_the_latch_holds_the_object_before_the_fingers_have_reached_it(placed_at_grasp):
    goal, early = placed_at_grasp.state.base[0].copy(), []
    for _ in range(25):
        placed_at_grasp.steer(goal, close=True)
        early.append(placed_at_grasp.grasp.held_before_contact(placed_at_grasp.state)[0])
    # It acts after a step's delay and three in the gate, and each finger has 32 mm to go at 2.2 mm a step.
    assert not any(early[:3]) and all(early[4:14]) and not any(early[19:])
    assert placed_at_grasp.grasp.acquired[0]
