import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.envs.config import StartMix
from aerograsp.envs.flight.built_in_loop import mix_throttles
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.sim.scene import build_scene

MODEL = build_scene(Cylinder().items()).compile()
ROBOT = Robot(MODEL)
HIGH_START = 1
LIFTING = StartMix(normal=0, lifting=1)


def test_the_robot_keeps_to_the_limits_of_the_task():
    hubs = np.array([MODEL.site(f"rotor{i}").pos for i in range(1, 5)])
    assert 1.3 <= ROBOT.mass_kg <= 1.7
    assert np.abs(hubs[:, :2]).max() <= 0.16
    assert ROBOT.tool[0] == pytest.approx(0.3, abs=0.01)
    assert np.linalg.norm(hubs[:, :2] - ROBOT.tool[:2], axis=1).min() > 0.089 + 0.05
    assert np.abs(MODEL.actuator_forcerange[ROBOT.arm_controls]).max() <= 3
    assert np.abs(MODEL.actuator_forcerange[ROBOT.finger_controls]).max() <= 15
    assert 2 * MODEL.geom("finger1").size[0] <= 0.09


def test_the_stated_opening_is_the_gap_between_the_finger_geoms():
    data = mujoco.MjData(MODEL)
    mujoco.mj_forward(MODEL, data)
    gap = mujoco.mj_geomDistance(MODEL, data, MODEL.geom("finger1").id, MODEL.geom("finger2").id, 1, None)
    assert gap == pytest.approx(ROBOT.open_width_m)
    assert 0.1 <= gap <= 0.11


@given(st.floats(5, 30), st.tuples(*[st.floats(-0.5, 0.5)] * 3))
def test_the_mixer_gives_the_wrench_that_plain_mujoco_computes(thrust, torque):
    data = mujoco.MjData(MODEL)
    data.ctrl[ROBOT.rotor_controls] = ROBOT.mixer @ [thrust, *torque]
    mujoco.mj_forward(MODEL, data)
    force, about_origin = data.qfrc_actuator[:3], data.qfrc_actuator[3:6]
    assert force == pytest.approx([0, 0, thrust], abs=1e-9)
    assert about_origin - np.cross(ROBOT.centre_of_mass, force) == pytest.approx(torque, abs=1e-9)


@given(st.floats(0, 60), st.tuples(*[st.floats(-5, 5)] * 3))
def test_no_rotor_leaves_its_range_and_yaw_takes_no_thrust(thrust, torque):
    mixer = ROBOT.mixer / 10
    throttles = mix_throttles(mixer, np.array([thrust]), np.array([torque]))
    without_yaw = mix_throttles(mixer, np.array([thrust]), np.array([[*torque[:2], 0]]))
    assert throttles.min() >= -1e-12 and throttles.max() <= 1 + 1e-12
    assert throttles.sum() == pytest.approx(without_yaw.sum())


@pytest.mark.parametrize("delay", [1, 3])
def test_thrust_follows_the_delay_and_then_the_lag(make_rig, delay):
    rig = make_rig(conditions=[(Condition(delay_steps=(delay, delay), thrust_to_weight=(3.0, 3.0)), 1)])
    thrusts = []
    for _ in range(delay + 2):
        rig.step(action=[0.2, 0, 0, 0, 0, 0, 0])
        thrusts.append(rig.world.ctrl[0, ROBOT.rotor_controls].sum() / (ROBOT.mass_kg * 9.81))
    # From a hover (1) towards 0.6 of full thrust (1.8), 36% of the way at each step.
    assert thrusts == pytest.approx([1] * delay + [1.288, 1.47232])


def test_the_rate_loop_reaches_a_commanded_rate(make_rig):
    rig = make_rig()
    for _ in range(30):
        rig.step(action=[DEFAULT_HOVER_ACTION[0], 0.2, -0.2, 0.3, 0, 0, 0])
    assert rig.state.body_rate[0] == pytest.approx([0.4, -0.4, 0.3], abs=0.04)


def test_joint_targets_and_fingers_move_at_their_speeds_after_the_delay(make_rig):
    rig = make_rig(conditions=[(Condition(delay_steps=(3, 3)), 1)])
    fingers = []
    for _ in range(13):
        rig.step(close=True, action=[DEFAULT_HOVER_ACTION[0], 0, 0, 0, 5, 0, 0])
        fingers.append(rig.state.fingers[0, 0])
    assert rig.world.ctrl[0, ROBOT.arm_controls[0]] == pytest.approx(10 * 0.02)
    assert fingers[2] == pytest.approx(0, abs=1e-4)
    assert (fingers[-1] - fingers[-6]) / 0.1 >= 0.1


@pytest.mark.parametrize(("friction", "held"), [(0.8, True), (0.5, True), (0.01, False)])
def test_the_fingers_hold_500_grams_by_friction_in_a_hover(make_rig, friction, held):
    conditions = [(Condition(friction=(friction, friction)), 1)]
    rig = make_rig(
        seed=HIGH_START, grasp="contact", object=Cylinder(mass=0.5), starts=LIFTING, conditions=conditions
    )
    assert rig.world.model.neq == 0
    goal = rig.state.base[0].copy()
    assert rig.state.object[0, 2] > 0.75 + 0.0675 + 0.04
    grip = rig.state.error_in_gripper[0]
    terminations = {rig.steer(goal, close=True, payload_kg=0.5) for _ in range(250)}
    slip = abs(rig.state.error_in_gripper[0, 2] - grip[2])
    assert (terminations == {RUNNING} and slip < 0.002 and rig.grasp.acquired[0]) == held
    if held:
        assert rig.state.base[0] == pytest.approx(goal, abs=0.02)
