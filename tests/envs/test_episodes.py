import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.vector import GraspVectorEnv


def started(worlds, **config):
    env = GraspVectorEnv(worlds, EnvConfig(**config))
    env.reset(seed=5)
    return env


def assert_uniform(values, low, high):
    assert low - 1e-9 <= values.min() and values.max() <= high + 1e-9
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3


def test_normal_starts_are_those_of_the_task():
    simulation = started(1000).simulation
    state = simulation.now.state
    cube = state.base + simulation.world.robot.tool - [-0.70, 0, 0.75 + 0.0675 + 0.15]
    for axis in range(3):
        assert_uniform(cube[:, axis], -0.1, 0.1)
        assert_uniform(state.base_velocity[:, axis], -0.1, 0.1)
    assert_uniform(state.object[:, 0], -0.3, 0.3)
    assert_uniform(state.object[:, 1], -0.2, 0.2)
    assert_uniform(np.degrees(np.arcsin(state.base_frame[:, 1, 0])), -10, 10)
    assert state.object[:, 2] == pytest.approx(0.8175, abs=1e-4)
    assert state.finger_gap == pytest.approx(0.104)
    assert np.abs(np.corrcoef(np.hstack([cube, state.object[:, :2]]).T) - np.eye(5)).max() < 0.1


@pytest.mark.parametrize(("kind", "furthest"), [("near", 0.05), ("bridge", 0.35), ("lifting", 0.007)])
def test_assisted_starts_are_at_rest_in_a_consistent_state(kind, furthest):
    env = started(100, starts=StartMix(normal=0, bridge_reach=0.25, **{kind: 1}))
    before, holding = env.simulation.now, kind == "lifting"
    assert furthest / 2 < before.state.distance.max() < furthest
    assert (env.simulation.grasp.acquired == holding).all()
    assert before.guidance.object_rise == pytest.approx(before.guidance.base_rise)
    assert before.guidance.object_rise.max() < 0.15
    action = DEFAULT_HOVER_ACTION.copy()
    action[0] = 2 * (1 + holding * 0.1 / env.simulation.world.robot.mass_kg) / 2.6 - 1
    for _ in range(5):
        assert not env.advance(np.tile(action, (100, 1))).done.any()
    assert np.median(np.abs(env.simulation.now.state.base_velocity - before.state.base_velocity)) < 0.005
    assert np.median(env.simulation.now.state.tilt) < 0.005


def test_dr_draws_the_papers_table_one(conditions):
    drawn = started(900, conditions=[(conditions["dr_camera"], 1)]).simulation.parameters
    assert_uniform(drawn["thrust_to_weight"], 2.0, 3.2)
    assert_uniform(drawn["thrust_alpha"], 0.22, 0.50)
    assert_uniform(drawn["rate_alpha"], 0.33, 0.63)
    assert np.bincount(drawn["delay_steps"].astype(int)) == pytest.approx([0, 300, 300, 300], abs=45)
    assert np.bincount(drawn["latency_steps"].astype(int)) == pytest.approx([300, 300, 300], abs=45)


def test_dr_adds_the_stated_noise_and_bias(conditions):
    env = started(400, conditions=[(conditions["dr"], 1)])
    errors, thrusts = [], []
    for _ in range(8):
        hover = np.tile(DEFAULT_HOVER_ACTION, (400, 1))
        hover[:, 0] = 2 / env.simulation.parameters["thrust_to_weight"] - 1
        env.advance(hover)
        state, world = env.simulation.now.state, env.simulation.world
        true = [
            np.einsum("nji,nj->ni", state.base_frame, state.base_velocity),
            state.body_rate,
            -state.base_frame[:, 2],
        ]
        errors.append(env.observation["proprioception"][:, :9] - np.hstack(true))
        thrusts.append(world.ctrl[:, :4].sum(axis=1) / (world.robot.mass_kg * 9.81))
    sigma = np.repeat([0.02, 0.02, 0.01], 3)
    assert np.var(errors, axis=0, ddof=1).mean(axis=0) ** 0.5 == pytest.approx(sigma, rel=0.06)
    assert np.mean(errors, axis=0).std(axis=0) == pytest.approx(sigma * (1 / 4 + 1 / 8) ** 0.5, rel=0.12)
    assert np.std(thrusts) == pytest.approx(0.05, rel=0.05)


def test_the_first_observation_does_not_leak_the_thrust_to_weight_ratio():
    weak, strong = (started(1, conditions=[(Condition(thrust_to_weight=(r, r)), 1)]) for r in (2.0, 3.2))
    assert (weak.observation["proprioception"] == strong.observation["proprioception"]).all()


def test_an_episode_is_the_same_in_any_world_and_after_any_history(conditions):
    config = EnvConfig(
        conditions=[(conditions["dr_camera"], 1)], starts=StartMix(1, 1, 1, 1), cameras=["body", "wrist"]
    )
    many, one = GraspVectorEnv(3, config), GraspEnv(config)
    many.reset(seed=9)
    action = np.array([-0.3, 0.4, 0.1, 0, 0.3, 0, 0, -1])
    seen = {}
    while many.simulation.rng.episode.min() < 9:
        for world, episode in enumerate(many.simulation.rng.episode):
            seen.setdefault(episode, []).append(
                {name: values[world] for name, values in many.observation.items()}
            )
        many.advance(np.tile(action, (3, 1)))
    for episode in (8, 4, 7, 0):
        observation, _ = one.reset(seed=9, options={"episode": episode})
        for expected in seen[episode]:
            for name, values in expected.items():
                np.testing.assert_allclose(observation[name], values, atol=1e-6)
            observation, _, terminated, *_ = one.step(action)
        assert terminated


@given(st.integers(0, 2**62), st.integers(0, 10**6))
def test_neighbouring_seeds_episodes_and_steps_share_no_draws(seed, episode):
    rng, draws = EpisodeRng(3), []
    rng.episode[:], rng.step[:] = [episode, episode + 1, episode], [0, 0, 1]
    for rng.seed[:] in (seed, seed + 1):
        draws += [rng.uniform(slice(None), stream, 20) for stream in Stream]
    assert len(np.unique(draws)) == np.size(draws)


def test_normal_draws_are_normal():
    rng = EpisodeRng(200)
    rng.episode[:] = range(200)
    assert stats.kstest(rng.normal(slice(None), Stream.IMU, 50).ravel(), "norm").pvalue > 0.01


def test_a_finished_world_restarts_within_the_step_and_reports_its_last_observation():
    env = gymnasium.make_vec("aerograsp/Lift-v0", num_envs=2)
    env.reset(seed=0)
    action, terminated = np.array([DEFAULT_HOVER_ACTION, [0.2, 1, 0, 0, 0, 0, 0, 1]]), [False]
    while not any(terminated):
        observation, _, terminated, truncated, info = env.step(action)
    assert list(terminated) == [False, True] and not truncated.any()
    assert observation in env.observation_space
    assert info["final_info"]["outcome"]["end"][1] == "crash"
    assert info["final_obs"][1]["proprioception"][8] > -np.cos(np.radians(45))
    assert observation["proprioception"][1, 8] == pytest.approx(-1)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_single_env_passes_gymnasiums_checks():
    check_env(gymnasium.make("aerograsp/Lift-v0", config=EnvConfig(cameras=["body"])).unwrapped)


def test_the_teacher_has_225_inputs_with_points_on_the_object():
    env = started(4)
    assert sum(values[0].size for values in env.observation.values()) == 225
    state = env.simulation.now.state
    points = (
        env.observation["surface"] @ state.base_frame.transpose(0, 2, 1)
        + (state.base - state.object)[:, None]
    )
    radial, height = np.hypot(points[..., 0], points[..., 1]), points[..., 2] + 0.0675
    assert np.abs(np.maximum(radial - 0.02, np.abs(height - 0.0475) - 0.0475)).max() < 1e-5
