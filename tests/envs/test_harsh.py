from dataclasses import asdict

import mujoco
import numpy as np
import pytest

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.vector import GraspVectorEnv

BOTH = ["body", "wrist"]


def started(worlds, cameras=BOTH, starts=None, **faults):
    config = EnvConfig(conditions=[(Condition(**faults), 1)], starts=starts or StartMix(), cameras=cameras)
    env = GraspVectorEnv(worlds, config)
    env.reset(seed=2)
    return env


def hovering(env, steps):
    for _ in range(steps):
        yield env.observation
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (env.num_envs, 1)))


def in_the_world(env):
    state = env.simulation.now.state
    return env.observation["points"] @ state.base_frame.transpose(0, 2, 1) + state.base[:, None]


def test_harsh_is_dr_camera_and_more(conditions):
    harsh, usual = asdict(conditions["harsh"]), asdict(conditions["dr_camera"])
    assert {name: value for name, value in harsh.items() if value != usual[name]} == {
        "stray_points": 0.05,
        "mask_shift_px": 2,
        "camera_hz": 30,
        "blackout_s": 0.3,
        "gust_n": 0.5,
        "velocity_drift_m_s": 0.02,
        "altitude_noise_m": 0.01,
        "table_height_m": (0.5, 0.9),
    }


@pytest.mark.parametrize("starts", [StartMix(), StartMix(normal=0, near=1)], ids=["far", "near"])
def test_one_point_in_twenty_is_of_the_table_or_another_object(starts):
    env = started(300, starts=starts, stray_points=0.05, table_height_m=(0.6, 0.6))
    points, valid = in_the_world(env), env.observation["valid"]
    away = np.linalg.norm(points[..., :2] - env.simulation.now.state.object[:, None, :2], axis=-1)
    stray = valid & (away > 0.0201)
    on_table, on_neighbour = np.abs(points[..., 2] - 0.6) < 1e-5, np.abs(away - 0.15) < 0.026
    assert stray.sum() / valid.sum() == pytest.approx(0.05, abs=0.005)
    assert on_table[stray].mean() > 0.3 and (on_neighbour & ~on_table)[stray].mean() > 0.15


def test_a_shifted_mask_reports_what_mujoco_finds_behind_each_pixel():
    env = started(40, ["body"], mask_shift_px=2)
    points, valid, simulation = in_the_world(env), env.observation["valid"], env.simulation
    beside = []
    for world in range(40):
        data, geom = simulation.world.batch.get_data(world), np.zeros(1, np.int32)
        eye = data.camera("body").xpos
        for point in points[world, valid[world]]:
            assert mujoco.mj_ray(
                simulation.world.model, data, eye, point - eye, None, 1, -1, geom
            ) == pytest.approx(1, abs=1e-4)
            beside.append(geom[0] not in simulation.world.object_geoms)
    # From 0.9 m the cylinder is 10 x 24 pixels, of which a shift of 2 uncovers about 18%.
    assert np.mean(beside) == pytest.approx(0.18, abs=0.04)


def test_thirty_frames_come_in_a_second_and_the_last_stays_between_them():
    ages = np.array([observation["quality"][0, 3] for observation in hovering(started(1, camera_hz=30), 50)])
    assert (ages == 0).sum() == 30 and ages.max() == pytest.approx(0.02)


def test_both_cameras_black_out_for_fifteen_steps_in_each_hundred():
    valid = np.array(
        [
            observation["valid"].reshape(6, 2, 64).any(axis=2)
            for observation in hovering(started(6, blackout_s=0.3), 100)
        ]
    )
    assert not (valid[..., 1] & ~valid[..., 0]).any() and valid[..., 1].mean() > 0.5
    dark = [np.flatnonzero(~world) for world in valid[..., 0].T]
    assert all(len(steps) == 15 and np.ptp(steps) == 14 for steps in dark) and len({s[0] for s in dark}) > 3


def test_a_gust_gives_the_aircraft_half_a_newton_for_half_a_second():
    calm, windy = started(20, None), started(20, None, gust_n=0.5)
    for env in (calm, windy):
        list(hovering(env, 50))
    gained = windy.simulation.now.state.base_velocity - calm.simulation.now.state.base_velocity
    assert np.linalg.norm(gained, axis=1) == pytest.approx(
        0.5 * 0.5 / calm.simulation.world.robot.mass_kg, rel=0.08
    )
    assert gained[:, :2].std(axis=0).min() > 0.07


def test_the_velocity_estimate_wanders_and_the_altitude_is_noisy():
    pair = started(300, None), started(300, None, velocity_drift_m_s=0.02, altitude_noise_m=0.01)
    errors = np.array(
        [
            b["proprioception"] - a["proprioception"]
            for a, b in zip(*(hovering(e, 26) for e in pair), strict=True)
        ]
    )
    assert errors[[0, 1, 25], :, :3].std(axis=(1, 2)) == pytest.approx(
        0.02 * np.sqrt([0, 0.02, 0.5]), rel=0.08
    )
    assert np.diff(errors[..., 9], axis=0).std() == pytest.approx(0.01 * 2**0.5, rel=0.05)


def test_each_episode_has_its_own_table_and_the_object_stands_on_it():
    env = started(40, None, table_height_m=(0.5, 0.9))
    for episode in (0, 40):
        env.reset(seed=2, options={"episode": episode})
        list(hovering(env, 20))
        world, state = env.simulation.world, env.simulation.now.state
        tops = np.array([world.batch.get_data(i).geom("table_top").xpos[2] + 0.02 for i in range(40)])
        assert 0.5 <= tops.min() < 0.55 and 0.85 < tops.max() <= 0.9
        assert state.object[:, 2] == pytest.approx(tops + 0.0675, abs=1e-4)
        assert np.abs(state.tool[:, 2] - state.object[:, 2] - 0.15).max() < 0.15


@pytest.mark.parametrize("height", [0.5, 0.9])
def test_a_table_of_any_height_is_touched_where_it_is(make_rig, height):
    rig = make_rig(conditions=[(Condition(table_height_m=(height, height)), 1)])
    rig.place_tool((-0.15, 0, 0), velocity=(0, 0, -0.3))
    while rig.termination == RUNNING:
        rig.step()
    assert TERMINATIONS[rig.termination] == "table" and rig.state.clearance[0] == pytest.approx(0, abs=0.007)
    assert rig.state.tool[0, 2] == pytest.approx(height + 0.012, abs=0.007)
