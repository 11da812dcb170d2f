from functools import partial

import mujoco
import numpy as np
import pytest

from aerograsp.envs.config import EnvConfig, Rules, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.terms import POTENTIALS, TERMS
from aerograsp.envs.vector import GraspVectorEnv


def run_to_termination(step):
    for steps in range(1, 700):
        if (termination := step()) != RUNNING:
            return TERMINATIONS[termination], steps
    raise AssertionError("the episode never ended")


def test_hovering_times_out_after_eight_seconds(make_rig):
    rig = make_rig()
    goal = rig.state.base[0].copy()
    assert run_to_termination(lambda: rig.steer(goal, close=False)) == ("timeout", 400)


def test_an_extra_lift_sends_the_teacher_higher_and_leaves_the_criterion_as_it_is(make_rig):
    errors, endings = [], []
    for extra_m in (0, 0.05):
        rig = make_rig(starts=StartMix(normal=0, lifting=1), rules=Rules(extra_lift_m=extra_m))
        guidance, goal = rig.simulation.now.guidance, rig.grasp.base_anchor[0] + [0, 0, 0.18]
        errors.append(rig.state.base_frame[0] @ guidance.base_error[0] + [0, 0, guidance.base_rise[0]])
        endings.append(run_to_termination(partial(rig.steer, goal, close=True, payload_kg=0.1)))
    assert np.array(errors)[:, 2] == pytest.approx([0.175, 0.225])
    assert endings[0] == endings[1] and endings[0][0] == "success"


def test_rolling_past_45_degrees_is_a_crash(make_rig):
    rig = make_rig()
    assert run_to_termination(lambda: rig.step(action=[0.2, 1, 0, 0, 0, 0, 0]))[0] == "crash"
    assert 45 < np.degrees(rig.state.tilt[0]) < 48


@pytest.mark.parametrize(("place", "speed"), [((-1.5, 0, 0.3), (0, 0, -1)), ((-3.3, 0, 0.6), (-1, 0, 0))])
def test_the_floor_and_three_metres_from_the_table_are_crashes(make_rig, place, speed):
    rig = make_rig()
    rig.world.base_qpos[0, :3], rig.world.base_qvel[0, :3] = place, speed
    termination, steps = run_to_termination(rig.step)
    assert termination == "crash" and 6 < steps < 12


@pytest.mark.parametrize(
    ("place", "speed"),
    [((-0.2, 0, 0.95), (0, 0, -0.3)), ((0, 0.66, 0.69), (0, -0.3, 0))],
    ids=["the gripper on its top", "a rotor on its edge"],
)
def test_any_part_that_touches_the_table_ends_the_episode(make_rig, place, speed):
    rig = make_rig()
    rig.world.base_qpos[0], rig.world.base_qvel[0, :3] = [*place, 1, 0, 0, 0], speed
    rig.world.object_qpos[0, :2] = 0.4, -0.3
    termination, steps = run_to_termination(rig.step)
    assert termination == "table" and steps > 4


def test_a_touch_that_lasts_one_substep_counts(make_rig):
    rig = make_rig()
    world = rig.world
    world.base_qpos[0, :2] = 0, 0.25
    world.base_qpos[0, 2] -= rig.state.clearance[0] + 0.001
    world.base_qvel[0, :3] = 0, 0, 1
    world.advance()
    assert world.batch.sensor("table_contacts").data[0] == 0 and world.state().touched_table[0]


def test_clearance_is_the_distance_that_mujoco_measures(make_rig):
    rig = make_rig()
    rig.world.base_qpos[0] = [-0.1, 0, 1.0, 0.97, 0.2, 0.1, 0]
    rig.step()
    model, data = rig.world.model, rig.world.batch.get_data(0)
    top = model.geom("table_top").id
    nearest = min(mujoco.mj_geomDistance(model, data, geom, top, 1, None) for geom in rig.world.robot.geoms)
    assert rig.state.clearance[0] == pytest.approx(nearest, abs=1e-5)


def test_the_palm_knocks_the_object_over(make_rig):
    rig = make_rig()
    rig.place_tool(offset=(0, 0, 0.015), velocity=(0.5, 0, 0))
    assert run_to_termination(rig.step)[0] == "drop"


def test_a_training_hold_runs_three_seconds_past_success(make_rig):
    lengths = []
    for rules in (Rules(), Rules(hold_steps=150)):
        rig = make_rig(starts=StartMix(normal=0, lifting=1), rules=rules)
        goal = rig.grasp.base_anchor[0] + [0, 0, 0.18]
        termination, steps = run_to_termination(lambda f=rig, g=goal: f.steer(g, close=True, payload_kg=0.1))
        assert termination == "success"
        lengths.append(steps)
    assert lengths[1] - lengths[0] == 150


@pytest.mark.parametrize("fault", ["state", "huge", "thrust", "rate", "joint", "gripper"])
def test_a_diverged_world_ends_as_numerical_and_leaves_the_others_alone(fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = EnvConfig(reward=dict.fromkeys([*TERMS, *POTENTIALS], 1.0), cameras=["body", "wrist"])
    broken, healthy = GraspVectorEnv(2, config), GraspVectorEnv(2, config)
    broken.reset(seed=1), healthy.reset(seed=1)
    hover = np.tile(DEFAULT_HOVER_ACTION, (2, 1))
    action = hover.copy()
    if fault in ("state", "huge"):
        broken.simulation.world.base_qvel[0, 3] = np.nan if fault == "state" else 1e30
    else:
        action[0, {"thrust": 0, "rate": 2, "joint": 5, "gripper": 7}[fault]] = np.nan
    for _ in range(5):
        step, _ = broken.advance(action), healthy.advance(hover)
        action = hover
        assert np.isfinite(step.reward).all()
        assert all(np.isfinite(values).all() for values in broken.observation.values())
    assert list(broken.simulation.log.drain()["end"]) == ["numerical"]
    assert (broken.observation["proprioception"][1] == healthy.observation["proprioception"][1]).all()
    assert list(tmp_path.iterdir()) == []
