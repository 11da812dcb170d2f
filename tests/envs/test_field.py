"""Each effect of `field`, against a value that is worked out by hand or with another tool."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from aerograsp.envs.config import EnvConfig, Rules, StartMix
from aerograsp.envs.flight.px4_loop import allocate, normalised_allocation
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.dimensions import Rotors
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.robot.rate_controller import RateController
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.vector import GraspVectorEnv

ROBOT = Robot.of(Design())
WEIGHT_N = 1.588 * 9.81
DIRECT = {"thrust_alpha": (1, 1), "rate_alpha": (1, 1), "delay_steps": (0, 0)}
HOVER = DEFAULT_HOVER_ACTION[0]


def started(worlds, condition, **config):
    env = GraspVectorEnv(worlds, EnvConfig(conditions=[(condition, 1)], **config))
    env.reset(seed=3)
    return env


def aloft(make_rig, effects, **config):
    rig = make_rig(conditions=[(Condition(**DIRECT | effects), 1)], **config)
    rig.world.base_qpos[0], rig.world.base_qvel[0] = [-2, 0, 20, 1, 0, 0, 0], 0
    return rig


def thrust_n(rig):
    return rig.world.ctrl[0, ROBOT.rotor_controls].sum()


def test_field_has_the_values_of_the_task(conditions):
    field, usual = asdict(conditions["field"]), asdict(conditions["dr_camera"])
    assert {name: value for name, value in field.items() if value != usual[name]} == {
        "thrust_alpha": (1, 1),
        "rate_alpha": (1, 1),
        "px4_rate_loop": True,
        "rate_gain_factor": (0.8, 1.4),
        "integral_gain_factor": (1, 3),
        "rotor_lag_s": (0.025, 0.06),
        "rotor_strength_error": 0.04,
        "thrust_curve": (0, 0.4),
        "battery_sag_per_s": (0, 0.005),
        "rotor_drag_per_s": (0.1, 0.4),
        "ground_effect": 3.4,
        "gust_n": 0.3,
        "joint_lag_s": (0.02, 0.06),
        "joint_play_deg": (0, 1),
        "centre_of_mass_error_m": 0.005,
        "altitude_offset_m": 1,
        "velocity_drift_m_s": 0.01,
        "table_height_m": (0.3, 1.5),
        "camera_hz": 30,
        "mount_error_m": 0.008,
        "mount_error_deg": 2,
        "body_blind_m": (0.2, 0.35),
        "outline_holes_px": 2,
        "points_lost": 0.2,
    }


def test_the_allocation_of_a_symmetric_quadrotor_is_px4s():
    effects = np.array(
        [[1, 1, 1, 1], [0.16, 0.16, -0.16, -0.16], [-0.16, 0.16, 0.16, -0.16], [0.02, -0.02, 0.02, -0.02]]
    )
    allocation = normalised_allocation(np.linalg.pinv(effects))[0]
    assert allocation == pytest.approx(np.sign(effects.T) * [1, 0.5**0.5, 0.5**0.5, 1])


@given(st.floats(0, 1), st.tuples(*[st.floats(-0.25, 0.25)] * 2), st.floats(-1, 1))
def test_saturated_rotors_give_up_thrust_before_they_give_up_tilt(thrust, tilt, yaw):
    allocation, throttles = normalised_allocation(ROBOT.throttle_mixer)[0], np.empty(4)
    allocate(allocation, thrust, np.array([*tilt, yaw]), throttles)
    assert throttles.min() >= 0 and throttles.max() <= 1
    allocate(allocation, 1.0, np.array([*tilt, 0]), throttles)
    assert np.linalg.solve(allocation, throttles)[1:3] == pytest.approx(tilt, abs=1e-6)


@pytest.mark.parametrize(
    ("effects", "controller", "p", "i", "d"),
    [
        ({"px4_rate_loop": True}, RateController(), 0.15, 0.2, 0.003),
        (
            {"px4_rate_loop": True, "rate_gain_factor": (1.4, 1.4), "integral_gain_factor": (3, 3)},
            RateController(),
            0.21,
            0.84,
            0.0042,
        ),
        ({}, RateController("px4", MC_PITCHRATE_K=0.5, MC_PITCHRATE_I=2), 0.075, 1.0, 0.0015),
    ],
)
def test_a_step_in_pitch_rate_is_that_of_the_linear_model(make_rig, effects, controller, p, i, d):
    rig, rates = aloft(make_rig, effects | {"rotor_lag_s": (0.04, 0.04)}, rate_controller=controller), []
    for _ in range(50):  # The arm first settles on its servos.
        rig.step()
    for _ in range(30):
        rig.step(action=[HOVER, 0, 0.1, 0, 0, 0, 0])
        rates.append(rig.state.body_rate[0, 1] / 0.2)
    # One unit of torque moves each of four rotors by 0.707 of its 2.6 / 4 of the weight, 0.16 m out.
    gain, filter_s = 0.707 * 2.6 * WEIGHT_N * 0.16 / ROBOT.inertia[1], 1 / (2 * np.pi * 20)
    forward = gain * np.polymul([p, i], [filter_s, 1])
    loop = np.polyadd(np.polymul([0.04, 1, 0, 0], [filter_s, 1]), np.polyadd(forward, [gain * d, 0, 0]))
    assert np.array(rates) == pytest.approx(
        signal.step((forward, loop), T=0.02 * np.arange(31))[1][1:], abs=0.05
    )


def test_the_integrator_stops_at_its_limit(make_rig):
    rig = aloft(make_rig, {}, rate_controller=RateController("px4", MC_PITCHRATE_I=5, MC_PR_INT_LIM=0.02))
    for _ in range(40):
        rig.world.batch.bind("xfrc_applied")[0, ROBOT.base_body, 4] = 0.25
        rig.step(action=[HOVER, 0, 0, 0, 0, 0, 0])
    # The proportional term must give all of the torque that the integrator cannot.
    assert rig.state.body_rate[0, 1] == pytest.approx(
        (0.25 / (0.707 * 2.6 * WEIGHT_N * 0.16) - 0.02) / 0.15, rel=0.03
    )


def test_a_rotor_closes_63_percent_of_a_step_in_its_time_constant(make_rig):
    rig = aloft(make_rig, {"rotor_lag_s": (0.04, 0.04)})
    for _ in range(2):
        rig.step(action=[0.2, 0, 0, 0, 0, 0, 0])
    assert thrust_n(rig) / WEIGHT_N == pytest.approx(1 + 0.632 * (0.6 * 2.6 - 1), abs=0.001)


def test_thrust_follows_its_curve_and_the_battery(make_rig):
    rig = aloft(make_rig, {"thrust_curve": (0.4, 0.4), "battery_sag_per_s": (0.005, 0.005)})
    for _ in range(101):
        rig.step(action=[0, 0, 0, 0, 0, 0, 0])
    assert thrust_n(rig) / WEIGHT_N == pytest.approx(2.6 * (0.6 * 0.5 + 0.4 * 0.25) * 0.99, rel=0.002)


def test_a_pushed_aircraft_reaches_the_terminal_velocity_of_its_drag(make_rig):
    rig = aloft(make_rig, {"rotor_drag_per_s": (2, 2)})
    rig.world.batch.expand("opt.gravity")[0, 0] = 0.5
    for _ in range(200):
        rig.step()
    assert rig.state.base_velocity[0, 0] == pytest.approx(0.5 / 2, rel=0.05)


@pytest.mark.parametrize(
    ("place", "hub_height"), [((0, 0, 0.908), 0.2), ((-2, 0, 0.258), 0.3), ((-2, 0, 0.02), 0.089)]
)
def test_ground_effect_follows_its_formula_over_the_table_and_the_floor(make_rig, place, hub_height):
    rig = aloft(make_rig, {"ground_effect": 3.4})
    rotors, state = (
        rig.simulation.controller._rotors,
        replace(rig.state, base=np.array([place]), base_frame=np.eye(3)[None]),
    )
    rotors.update_strength(state)
    rotors.drive(np.full((1, 4), 1 / 2.6))
    assert thrust_n(rig) / WEIGHT_N == pytest.approx(1 / (1 - 3.4 * (0.089 / (4 * hub_height)) ** 2))


def test_a_robot_has_its_own_rotor_radius():
    assert (ROBOT.rotor_radius_m, Robot.of(Design(rotors=Rotors(6, radius=0.07))).rotor_radius_m) == (
        0.089,
        0.07,
    )


def test_a_joint_lags_and_then_loses_its_play_at_a_reversal(make_rig):
    rig, controls = aloft(make_rig, {"joint_lag_s": (0.06, 0.06), "joint_play_deg": (1, 1)}), []
    for speed in [0.5] * 30 + [0] * 40 + [-0.5] * 30 + [0] * 40:
        rig.step(action=[HOVER, 0, 0, 0, speed, 0, 0])
        controls.append(rig.world.ctrl[0, ROBOT.arm_controls[0]])
    half_play = np.radians(0.5)
    # A ramp is followed one time constant late, less half a step since each target is held for a step.
    assert controls[29] == pytest.approx(0.3 - 0.5 * (0.06 - 0.01) - half_play, abs=5e-4)
    assert (controls[69], controls[-1]) == pytest.approx((0.3 - half_play, half_play), abs=1e-5)


def test_the_centre_of_mass_and_each_rotor_are_off_by_at_most_their_errors():
    env = started(200, Condition(**DIRECT, centre_of_mass_error_m=0.005))
    env.advance(np.tile(DEFAULT_HOVER_ACTION, (200, 1)))
    thrusts = env.simulation.world.ctrl[:, ROBOT.rotor_controls]
    offsets = (thrusts @ ROBOT.rotor_hubs / thrusts.sum(axis=1, keepdims=True) - ROBOT.centre_of_mass)[:, :2]
    assert np.abs(offsets).max(axis=0) == pytest.approx([0.005, 0.005], abs=2e-4)
    rotors = started(200, Condition(rotor_strength_error=0.04)).simulation.controller._rotors
    rotors.drive(np.ones((200, 4)))
    strengths = rotors._world.ctrl[:, ROBOT.rotor_controls] / (2.6 * WEIGHT_N / 4)
    assert (strengths.min(), strengths.max()) == pytest.approx((0.96, 1.04), abs=0.001)
    assert np.ptp(strengths, axis=1).mean() > 0.04


@pytest.mark.parametrize("rotors", [4, 6])
def test_an_episode_starts_in_a_settled_hover(conditions, rotors):
    quiet = {
        "thrust_noise": 0,
        "rate_noise_rad_s": 0,
        "gust_n": 0,
        "rotor_drag_per_s": (0, 0),
        "delay_steps": (25, 25),
    }
    env = started(50, replace(conditions["field"], **quiet), robot=Design(rotors=Rotors(rotors)))
    before = env.simulation.now.state.base_velocity
    for _ in range(20):  # The delayed actions are still those of the hover.
        env.advance(np.ones((50, 8)))
    state = env.simulation.now.state
    assert np.median(np.abs(state.base_velocity - before)) < 0.002 and np.median(state.tilt) < 0.003


def test_the_altitudes_zero_moves_the_altitude_and_not_the_displacement():
    errors = {}
    for position_input in ("altitude", "displacement"):
        pair = [
            started(100, Condition(altitude_offset_m=offset), position_input=position_input)
            for offset in (0, 1)
        ]
        for _ in range(10):
            for env in pair:
                env.advance(np.tile([0, 0, 0, 0, 0, 0, 0, -1], (100, 1)))
        errors[position_input] = pair[1].observation["proprioception"] - pair[0].observation["proprioception"]
    assert np.abs(errors["displacement"]).max() < 1e-6
    assert (errors["altitude"][:, 9].min(), errors["altitude"][:, 9].max()) == pytest.approx(
        (-1, 1), abs=0.05
    )


def test_the_displacement_is_the_way_flown_since_the_close_command(make_rig):
    rig = aloft(make_rig, {}, position_input="displacement", grasp="contact")
    for _ in range(40):
        rig.step()
    assert not rig.simulation.odometry.displacement.any()
    start = rig.state.base[0]
    for _ in range(40):
        rig.step(close=True, action=[HOVER + 0.05, 0.05, 0.1, 0.5, 0, 0, 0])
    (x, y, z), (cos, sin) = rig.state.base[0] - start, rig.state.base_frame[0, :2, 0]
    assert np.hypot(x, y) > 0.1
    assert rig.simulation.odometry.displacement[0] == pytest.approx(
        [cos * x + sin * y, cos * y - sin * x, z], abs=0.015
    )


def test_a_stereo_camera_gives_only_the_pixels_of_the_eroded_mask():
    env = started(1, Condition(outline_holes_px=2), cameras=["body"])
    camera, seen = env.simulation.cameras["body"], np.zeros((240, 424), bool)
    for step in range(60):
        env.simulation.rng.step[:] = step
        points, valid, _ = camera.read(np.array([0]), env.simulation.now.state)
        columns, rows = camera.pixels_of(points[valid], env.simulation.now.state).round().astype(int).T
        seen[rows, columns] = True
    assert seen.any() and (seen == ndimage.binary_erosion(camera.image()[1], iterations=2)).all()


def test_the_body_camera_alone_gets_a_longer_blind_range():
    near = {"starts": StartMix(normal=0, near=1), "cameras": ["body", "wrist"]}
    usual, blind = (
        started(20, Condition(body_blind_m=(m, m)), **near).observation["valid"] for m in (0, 0.35)
    )
    assert usual[:, :64].any(axis=1).all() and not blind[:, :64].any() and (usual == blind)[:, 64:].all()


def test_one_camera_is_dead_in_its_share_of_the_episodes_and_never_both():
    env = started(600, Condition(dead_body_camera=0.3, dead_wrist_camera=0.1), cameras=["body", "wrist"])
    dead = ~env.observation["valid"].reshape(600, 2, 64).any(axis=2)
    assert dead.mean(axis=0) == pytest.approx([0.3, 0.1], abs=0.04) and not dead.all(axis=1).any()


def test_wide_starts_fill_their_region_with_the_object_in_view(conditions):
    wide = {
        "starts": StartMix(normal=0, wide=1),
        "object": Cylinder(radius=0.035),
        "cameras": ["body", "wrist"],
    }
    env = started(400, replace(conditions["field"], frames_lost=0, latency_steps=(0, 0)), **wide)
    state = env.simulation.now.state
    x, y, _ = (state.object - state.tool).T
    off_heading = np.degrees(
        np.arctan2(state.base_frame[:, 1, 0], state.base_frame[:, 0, 0]) - np.arctan2(y, x)
    )
    assert (np.hypot(x, y).min(), np.hypot(x, y).max()) == pytest.approx((0.5, 2.5), abs=0.05)
    assert 42 < np.abs(off_heading).max() <= 45.1 and env.observation["valid"].any(axis=1).mean() > 0.97


def test_a_wide_start_has_four_seconds_more():
    env = started(30, Condition(), starts=StartMix(wide=1), rules=Rules(time_limit_steps=5))
    while env.simulation.rng.episode.min() < 30:
        env.simulation.world.base_qvel[:, :3] = 0
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (30, 1)))
    table = env.simulation.log.drain()
    assert set(zip(table["start"], table["steps"], strict=True)) == {("normal", 5), ("wide", 205)}


def test_a_failed_episode_is_run_again_and_its_repeats_are_not():
    env = started(2, Condition(), rules=Rules(time_limit_steps=1, failure_repeats=2))
    for _ in range(7):
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (2, 1)))
    assert env.simulation.log.drain()["episode"].tolist() == [0, 1] * 3 + [2, 3] * 3 + [4, 5]


def test_a_condition_flies_alike_beside_field_and_alone(conditions):
    alone = started(20, conditions["dr"], grasp="contact")
    mixed = GraspVectorEnv(
        20, EnvConfig(conditions=[(conditions["dr"], 1), (conditions["field"], 1)], grasp="contact")
    )
    mixed.reset(seed=3)
    for action in np.random.default_rng(0).uniform(-0.3, 0.3, (15, 20, 8)):
        alone.advance(action), mixed.advance(action)
    same = np.isclose(alone.simulation.now.state.base, mixed.simulation.now.state.base, atol=1e-9).all(axis=1)
    assert 5 < same.sum() < 15 and (same == (mixed.simulation.parameters["px4_rate_loop"] == 0)).all()
