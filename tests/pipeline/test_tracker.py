"""The runtime follows a clicked object among others, from whole depth images."""

import ast
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from scipy import ndimage

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.sensors.depth_images import DepthStream
from aerograsp.envs.simulation import Simulation
from aerograsp.pipeline.api import evaluate
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.evaluation.camera_panels import RuntimePanels
from aerograsp.pipeline.evaluation.runtime_agent import clicked_pixel
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.policies.bundles import bundled
from aerograsp.policies.runtime import Frame, Runtime, State, TargetLost
from aerograsp.policies.runtime.gripper_filter import GripperFilter
from aerograsp.policies.runtime.kinematics import Pose
from aerograsp.policies.runtime.segmentation import _connected_parts
from aerograsp.policies.runtime.selection import Selection
from aerograsp.policies.runtime.tracker import Tracker
from aerograsp.policies.runtime.views import View

ONLY = np.array([0])
CAMERAS = replace(load_settings().conditions["field"], camera_hz=50, frames_lost=0, latency_steps=(0, 0))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", "policy=generalist", f"out={folder}"]) == 0
    return folder


def cluttered(episode, worlds=1, radius=0.025):
    config = EnvConfig(
        [(CAMERAS, 1)], Cylinder(radius=radius), "contact", cameras=["body", "wrist"], clutter=True
    )
    simulation = Simulation(config, worlds)
    simulation.rng.seed[:] = 5
    simulation.reset(np.arange(worlds), episode + np.arange(worlds))
    return simulation


class Scene:
    """The robot is moved by hand through one episode's scene, and the runtime watches."""

    def __init__(self, exported, episode, radius=0.025):
        self.simulation, self.runtime = cluttered(episode, radius=radius), Runtime(exported)
        simulation = self.simulation
        self.streams = {
            name: DepthStream(camera, 0, simulation.parameters, simulation.rng)
            for name, camera in simulation.cameras.items()
        }
        simulation.world.base_qpos[0, 3:] = [1, 0, 0, 0]
        simulation.world.forward(ONLY)

    def click(self):
        self.runtime.select("body", *clicked_pixel(self.streams["body"].step().mask))

    def watch(self, velocity=(0, 0, 0), fingers=0.0, cameras=("body", "wrist")):
        world = self.simulation.world
        world.base_qpos[0, :3] += 0.02 * np.array(velocity)
        world.qpos[0, world.robot.finger_qpos] = fingers
        world.forward(ONLY)
        self.simulation.rng.step += 1
        self.images = {name: self.streams[name].step() for name in cameras}
        lenses = self.runtime.manifest["cameras"]
        frames = {
            name: Frame(image.depth, None, lenses[name]["intrinsics"], 0, 0.001)
            for name, image in self.images.items()
        }
        self.runtime.watch(
            State(velocity, [0, 0, 0], [0, 0, -1], 0, world.robot.nominal_arm, [fingers] * 2), frames
        )

    def approach(self, steps=80):
        state = self.simulation.world.state()
        for _ in range(steps):
            self.watch((state.object - state.tool)[0] / (0.02 * steps))
            yield

    def precision(self, camera):
        mask = self.runtime.masks.get(camera)
        return self.images[camera].mask[mask].mean() if mask is not None and mask.any() else np.nan


@pytest.mark.parametrize("episode", range(4))
def test_a_click_is_followed_into_the_closed_fingers_by_both_cameras(exported, episode):
    scene = Scene(exported, episode)
    scene.click()
    scene.watch()
    truth = scene.images["body"].mask & (scene.images["body"].depth > 0)
    assert scene.precision("body") > 0.95 and scene.runtime.masks["body"][truth].mean() > 0.85
    precisions = [[scene.precision(name) for name in ("body", "wrist")] for _ in scene.approach()]
    assert np.nanmin(precisions) > 0.8 and not np.isnan(precisions[10:]).all(axis=1).any()
    for travel in np.linspace(0, 0.027, 12):
        scene.watch(fingers=travel)
        assert scene.precision("wrist") > 0.98
    assert np.linalg.norm(scene.runtime.target - scene.simulation.world.robot.tool) < 0.05


@pytest.mark.parametrize("episode", range(4))
def test_a_target_that_is_taken_away_is_lost_and_no_neighbour_takes_its_place(exported, episode):
    scene = Scene(exported, episode)
    scene.click()
    for _ in range(5):
        scene.watch()
    scene.simulation.world.object_qpos[0, 2] = 10
    with pytest.raises(TargetLost):
        for _ in range(26):
            scene.watch()
            assert not scene.runtime.masks


@pytest.mark.parametrize("offset", [(0, 0.17), (0.17, 0.03)], ids=["beside", "behind"])
def test_a_far_click_stays_off_a_larger_neighbour(exported, offset):
    scene = Scene(exported, 0, radius=0.035)
    world, clutter = scene.simulation.world, scene.simulation.task.clutter
    largest = int(
        np.argmax(
            [
                item.grasp_height * (radius < 0.035)
                for item, radius in zip(clutter._items, clutter._radii, strict=True)
            ]
        )
    )
    for number in range(20):
        world.batch.joint(f"other{number}").qpos[0, 0] = -50 - number
    place = np.add(world.object_qpos[0, :2], offset)
    world.batch.joint(f"other{largest}").qpos[0, :3] = [
        *place,
        world.tables.height[0] + clutter._items[largest].grasp_height,
    ]
    world.base_qpos[0, :3] = world.object_qpos[0, :3] + [-2.2, 0, 0.5]
    world.forward(ONLY)
    scene.click()
    precisions = [scene.precision("body") for _ in scene.approach(100)]
    assert np.nanmin(precisions) > 0.6 and scene.precision("wrist") > 0.95


def test_a_click_on_the_table_selects_nothing(exported):
    scene = Scene(exported, 0)
    column, row = clicked_pixel(scene.streams["body"].step().mask)
    scene.runtime.select("body", column, row + 28)
    with pytest.raises(TargetLost):
        for _ in range(26):
            scene.watch()
            assert scene.runtime.target is None


def test_a_target_that_is_too_thin_for_depth_is_found_once_it_is_nearer(exported):
    scene = Scene(exported, 0, radius=0.005)
    scene.click()
    scene.watch()
    assert not scene.images["body"].depth[scene.images["body"].mask].any() and scene.runtime.target is None
    list(scene.approach(40))
    assert scene.precision("wrist") > 0.95


@pytest.mark.parametrize(
    ("click", "reason"),
    [
        (None, "needs a mask"),
        (("head", 1, 1), "body, wrist"),
        (("body", 424, 0), "column is 424"),
        (("body", np.nan, 0), "finite"),
    ],
)
def test_a_bad_selection_is_named(exported, click, reason):
    scene = Scene(exported, 0)
    with pytest.raises(ValueError, match=reason):
        if click:
            scene.runtime.select(*click)
        scene.watch()


@pytest.mark.parametrize(("bridge_m", "is_found"), [(0.015, True), (0.05, False)])
def test_a_flat_thing_does_not_join_the_target_to_a_wall_and_a_tall_one_is_refused(
    exported, bridge_m, is_found
):
    # The camera looks 45 degrees down at a block, a slab that touches it, and a wall that the slab touches.
    scene = mujoco.MjModel.from_xml_string(f"""<mujoco><worldbody><geom type="plane" size="3 3 1"/>
        <geom type="box" pos="0.45 0 0.04" size="0.025 0.025 0.04"/>
        <geom type="box" pos="0.45 0.1 0" size="0.05 0.08 {bridge_m}"/>
        <geom type="box" pos="0.5 0.2 0" size="1 0.02 1"/></worldbody></mujoco>""")
    mujoco.mj_forward(scene, data := mujoco.MjData(scene))
    rotation = np.array([[0, -1, 1], [-(2**0.5), 0, 0], [0, -1, -1]]) / 2**0.5
    camera, (rows, columns) = Pose(np.array([0, 0, 0.45]), rotation), np.mgrid[:120, :160]
    rays = np.stack([(columns - 80) / 160, (rows - 60) / 160, np.ones(rows.shape)], -1) @ rotation.T
    geom, depth, hit = np.zeros(1, np.int32), np.zeros(rows.shape), np.zeros(rows.shape, int)
    for pixel in np.ndindex(rows.shape):
        depth[pixel] = mujoco.mj_ray(scene, data, camera.position, rays[pixel], None, 1, -1, geom)
        hit[pixel] = geom[0]
    lens, tool = np.array([160, 160, 80, 60]), Pose(np.array([-1.0, 0, 0]), np.eye(3))
    gripper = GripperFilter(Runtime(exported).manifest["gripper"])
    tracker = Tracker(gripper, Selection("body", *clicked_pixel(hit == 1)), np.random.default_rng(0))
    found = hit.ravel()[
        tracker.find(View("body", Frame(depth, None, lens), lens, [0.2, 3], camera, tool, np.zeros(2)))
    ]
    if is_found:
        assert (found == 1).mean() > 0.85 and (found == 1).sum() > 0.85 * (hit == 1).sum()
    else:
        assert not len(found)


def test_the_video_marks_the_pixels_that_the_runtime_took():
    simulation, panels, mask = cluttered(0), RuntimePanels(), np.zeros((240, 424), bool)
    mask[100:140, :50] = True
    panels.take_masks(SimpleNamespace(masks={"wrist": mask}))
    panels.record(simulation, {})
    rows, columns = np.nonzero((panels.frames[0] == (255, 190, 0)).all(axis=2))
    assert (rows.mean(), columns.mean()) == pytest.approx((240 + 120, 25), abs=2)


def test_connected_parts_are_those_of_scipy():
    for seed in range(20):
        occupied = np.pad(np.random.default_rng(seed).random((15, 20)) < 0.35, 1)
        ours, (theirs, count) = _connected_parts(occupied), ndimage.label(occupied, np.ones((3, 3)))
        assert (
            len(set(zip(ours[occupied], theirs[occupied], strict=True))) == count == len(set(ours[occupied]))
        )


def test_two_to_five_others_stand_clear_of_the_target_and_not_before_it():
    simulation, counts = cluttered(0, worlds=30), Counter()
    for _ in range(15):
        assert (simulation.step(np.tile(DEFAULT_HOVER_ACTION, (30, 1)))[1] >= 0).all()  # None of them moves.
    state, model = simulation.now.state, simulation.world.model
    for world, positions in enumerate(simulation.task.clutter.positions()):
        (others,), data = np.nonzero(np.abs(positions[:, 0]) < 1), simulation.world.batch.get_data(world)
        counts[len(others)] += 1
        geoms = np.flatnonzero(np.isin(model.geom_bodyid, [model.body(f"other{i}").id for i in others]))
        assert (
            min(mujoco.mj_geomDistance(model, data, g, model.geom("object").id, 1, None) for g in geoms)
            >= 0.1
        )
        assert (
            (positions[others] - state.object[world])[:, :2] @ (state.object - state.base)[world, :2]
        ).min() > -0.02
    assert set(counts) == {2, 3, 4, 5}


@pytest.mark.parametrize(("moved_m", "end"), [(0.015, None), (0.025, "disturbed")])
def test_moving_another_object_by_two_centimetres_is_a_failure(moved_m, end):
    simulation = cluttered(0)
    other = np.abs(simulation.task.clutter.positions()[0, :, 0]).argmin()
    simulation.world.batch.joint(f"other{other}").qpos[0, 0] += moved_m
    (termination,) = simulation.step(DEFAULT_HOVER_ACTION[None])[1]
    assert (None if termination == RUNNING else simulation.terminations.names[termination]) == end


def test_a_whole_image_has_holes_at_outlines_and_loses_a_fifth_of_the_rest():
    simulation = cluttered(0)
    image = DepthStream(camera := simulation.cameras["body"], 0, simulation.parameters, simulation.rng).step()
    depth, bodies = camera.true_image(0)
    inner = ndimage.binary_erosion(table := bodies == simulation.world.model.body("table").id, iterations=2)
    assert not image.depth[image.mask & ~ndimage.binary_erosion(image.mask, iterations=2)].any()
    assert (image.depth[inner] == 0).mean() == pytest.approx(0.2, abs=0.02)
    errors = (image.depth / 1000 - depth)[seen := table & (image.depth > 0)] / (
        0.001 + 0.01 * depth[seen] ** 2
    )
    assert errors.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("package", ["runtime", "flight"])
def test_no_two_modules_of_an_exported_file_define_one_name(package):
    names = Counter()
    for node in ast.parse(bundled(package)).body:
        if isinstance(node, ast.Assign):
            names.update(
                each.id
                for each in ast.walk(node.targets[0])
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
            )
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] += 1
    assert len(names) > 10 and [name for name, count in names.items() if count > 1] == []


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["click", "masks"])
def test_the_exported_runtime_lifts_new_objects_from_among_others(runtime):
    score = evaluate(
        "generalist",
        f"runtime={runtime}",
        "condition=field",
        "object.shape=procedural",
        "object.procedural.count=10",
        "object.procedural.seed=11",
        "eval_seeds=[11]",
        "episodes=8",
    )
    assert score.metrics["successes"] >= 6 and score.scored["runtime"] == runtime
