import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.utils.geometry import BOX, CAPSULE, CYLINDER, SPHERE, ray_hit
from aerograsp.envs.vector import GraspVectorEnv

BOTH = ["body", "wrist"]
SLOTS = {"body": slice(0, 64), "wrist": slice(64, 128)}
FIELD_DEG, BLIND_M = {"body": 87, "wrist": 84}, {"body": 0.2, "wrist": 0.05}
NEAR = StartMix(normal=0, near=1)


def started(worlds, starts=NEAR, cameras=BOTH, **faults):
    env = GraspVectorEnv(
        worlds, EnvConfig(conditions=[(Condition(**faults), 1)], starts=starts, cameras=cameras)
    )
    env.reset(seed=2)
    return env


def rendered(world, name):
    """Return MuJoCo's own depth image, and the mask of the object beyond the blind range."""
    model, data = world.model, world.batch.get_data(0)
    model.vis.quality.offsamples, model.vis.quality.numslices = 0, 200
    with mujoco.Renderer(model, 240, 424) as renderer:
        renderer.update_scene(data, name)
        renderer.enable_depth_rendering()
        depth = renderer.render()
        renderer.enable_segmentation_rendering()
        return depth, np.isin(renderer.render()[..., 0], world.object_geoms) & (depth >= BLIND_M[name])


def projected(simulation, name, points):
    """Project body-frame points to (row, column, depth), by the specified field of view."""
    state, camera = simulation.now.state, simulation.world.batch.get_data(0).camera(name)
    x, y, z = ((points @ state.base_frame[0].T + state.base[0] - camera.xpos) @ camera.xmat.reshape(3, 3)).T
    column = 211.5 + 212 * x / -z / np.tan(np.radians(FIELD_DEG[name] / 2))
    return 119.5 - 120 * y / -z / np.tan(np.radians(29)), column, -z


POSES = {
    "far": ((-0.7, 0.2, 0.15), 0),
    "approaching": ((-0.15, -0.03, 0.03), 0),
    "at the grasp": ((0, 0, 0), 0),
    "behind closed fingers": ((-0.01, 0, 0.005), 0.052),
    "behind the table's edge": ((-0.9, 0, -0.22), 0),
    "at the image's side": ((-0.1, 0.19, 0.02), 0),
    "partly too close": ((0.04, 0, 0), 0),
}


@pytest.mark.parametrize(
    ("shape", "pose"),
    [*((None, pose) for pose in POSES), ("sugar_box", "approaching"), ("screwdriver", "approaching")],
)
@pytest.mark.parametrize("name", BOTH)
@pytest.mark.opengl
def test_points_are_a_uniform_sample_of_the_pixels_that_mujoco_renders(make_rig, shapes, name, shape, pose):
    rig = make_rig(cameras=BOTH, **({"object": shapes[shape], "yaws_deg": [60]} if shape else {}))
    offset, fingers = POSES[pose]
    rig.world.qpos[0, rig.world.robot.finger_qpos] = fingers
    rig.place_tool(offset)
    depth, mask = rendered(rig.world, name)

    hits = np.zeros(mask.shape, int)
    for rig.simulation.rng.step[0] in range(1, 201):
        observation = rig.simulation.observe()
        points = observation["points"][0, SLOTS[name]][observation["valid"][0, SLOTS[name]]]
        assert len(points) == pytest.approx(min(mask.sum(), 64), abs=3)
        row, column, z = projected(rig.simulation, name, points)
        pixels = row.round().astype(int), column.round().astype(int)
        assert np.abs([row - pixels[0], column - pixels[1]]).max(initial=0) < 0.01
        assert len(set(zip(*pixels, strict=True))) == len(points)
        assert not len(points) or np.median(np.abs(z - depth[pixels])) < 5e-4
        hits[pixels] += 1
    assert (hits[~mask] > 0).sum() <= 3 + 0.005 * mask.sum()  # OpenGL draws a cylinder as a prism
    if mask.sum() > 64:
        for ordered in (hits[mask], hits.T[mask.T]):
            tenths = np.array([part.mean() for part in np.array_split(ordered, 10)])
            assert tenths == pytest.approx(tenths.mean(), rel=0.12)


@pytest.mark.opengl
def test_the_poses_cover_occlusion_by_the_robot_and_by_the_table(make_rig):
    for pose, name, occluder in (
        ("at the grasp", "body", "robot"),
        ("at the grasp", "wrist", "robot"),
        ("behind the table's edge", "body", "table_top"),
    ):
        rig = make_rig(cameras=BOTH)
        rig.world.qpos[0, rig.world.robot.finger_qpos] = POSES[pose][1]
        rig.place_tool(POSES[pose][0])
        hidden = rendered(rig.world, name)[1].sum()
        model = rig.world.model
        model.geom_group[rig.world.robot.geoms if occluder == "robot" else model.geom(occluder).id] = 5
        assert rendered(rig.world, name)[1].sum() > 1.03 * hidden


@given(st.sampled_from([BOX, CAPSULE, CYLINDER, SPHERE]), st.integers(0, 1000))
def test_rays_meet_each_shape_where_mujoco_says(kind, seed):
    random = np.random.default_rng(seed)
    size = random.uniform(0.05, 0.3, 3)
    for _ in range(40):
        origin = 0.7 * stats.uniform_direction.rvs(3, random_state=random)
        direction = random.normal(0, 0.2, 3) - origin
        expected = mujoco.mju_rayGeom(np.zeros(3), np.eye(3).ravel(), size, origin, direction, kind)
        found = ray_hit(kind, tuple(size), tuple(origin), tuple(direction))
        assert found == pytest.approx(expected if expected >= 0 else np.inf)


def test_a_camera_that_is_switched_off_reports_nothing():
    both, wrist = started(3).observation, started(3, cameras=["wrist"]).observation
    assert both["valid"].all()
    assert (
        not wrist["valid"][:, :64].any()
        and not wrist["points"][:, :64].any()
        and not wrist["quality"][:, 2:6].any()
    )
    assert (wrist["points"][:, 64:] == both["points"][:, 64:]).all()


def test_a_late_frame_keeps_the_pose_of_its_capture_and_reports_its_age():
    prompt, late = started(2), started(2, latency_steps=(2, 2))
    frames = []
    for step in range(6):
        frames.append(prompt.observation["points"])
        if step < 2:
            assert not late.observation["valid"].any()
        else:
            assert (late.observation["points"] == frames[step - 2]).all()
            assert late.observation["quality"][0, 2:5] == pytest.approx([1, 0.04, 1])
        for env in (prompt, late):
            env.advance(np.tile(DEFAULT_HOVER_ACTION, (2, 1)))


def test_points_and_frames_are_lost_at_the_stated_rates():
    env = started(300, points_lost=0.1, frames_lost=0.05)
    ages = []
    for _ in range(8):
        before = env.observation["points"][:, :64]
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (300, 1)))
        stale = env.observation["quality"][:, 3] > 0
        assert (env.observation["points"][stale, :64] == before[stale]).all()
        ages.append(stale)
    assert np.mean(ages) == pytest.approx(0.05, abs=0.012)
    assert env.observation["valid"].mean() == pytest.approx(0.9, abs=0.01)


def test_depth_noise_grows_with_the_square_of_the_distance():
    clean, noisy = (
        started(40, StartMix(), **faults)
        for faults in ({}, {"depth_noise_m": 0.001, "depth_noise_per_m2": 0.01})
    )
    axis = np.array([np.cos(np.radians(25)), 0, -np.sin(np.radians(25))])
    true, measured = ((env.observation["points"][:, :64] - [0.092, 0, 0]) @ axis for env in (clean, noisy))
    assert ((measured - true) / (0.001 + 0.01 * true**2)).std() == pytest.approx(1, abs=0.05)


def test_an_unknown_mount_error_shifts_the_cloud_by_up_to_its_size():
    clean, shifted = started(200), started(200, mount_error_m=0.003)
    sideways = (shifted.observation["points"] - clean.observation["points"])[:, :64, 1].mean(axis=1)
    plain = (started(200, focal_error=1e-3).observation["points"] - clean.observation["points"])[
        :, :64, 1
    ].mean(axis=1)
    assert (sideways.var() - plain.var()) ** 0.5 == pytest.approx(0.003 / 3**0.5, rel=0.3)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.opengl
def test_a_whole_image_is_the_one_that_mujoco_renders(make_rig, name):
    rig = make_rig(cameras=BOTH)
    rig.place_tool((-0.05, 0.02, 0))
    (depth, mask), (expected, expected_mask) = (
        rig.simulation.cameras[name].image(),
        rendered(rig.world, name),
    )
    assert (mask != expected_mask).sum() < 0.01 * mask.sum()
    assert np.median(np.abs(depth - expected)[np.isfinite(depth)]) < 5e-4
