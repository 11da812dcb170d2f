from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aerograsp.envs.config import EnvConfig, Rules, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.objects.primitives import Part, RandomSolids, Solid
from aerograsp.envs.sim.scene import build_scene
from aerograsp.envs.sim.variants import compile_variants
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings

TRAINING = EnvConfigs.of(load_settings(["object.shape=random"])).base.object
FEW = replace(TRAINING, count=8)
HELD = StartMix(normal=0, lifting=1)


def started(worlds, episode=0, **config):
    env = GraspVectorEnv(worlds, EnvConfig(**config))
    env.reset(seed=3, options={"episode": episode})
    return env


def test_the_papers_test_objects_have_their_stated_sizes_and_masses(make_rig, shapes):
    for name, size, mass in (
        ("sugar_box", [0.089, 0.038, 0.175], 0.1),
        ("can", [0.066, 0.066, 0.115], 0.1),
        ("screwdriver", [0.031, 0.031, 0.215], 0.097),
    ):
        rig = make_rig(object=shapes[name])
        assert rig.simulation.objects.width_along(np.eye(3), slice(None)) == pytest.approx(size)
        assert rig.world.model.body("object").mass[0] == pytest.approx(mass)


def test_a_turned_box_is_as_wide_as_its_shadow(make_rig, shapes):
    direction = np.array([[np.sin(np.pi / 3), np.cos(np.pi / 3), 0]])
    width = make_rig(object=shapes["sugar_box"]).simulation.objects.width_along(direction, slice(None))
    assert width == pytest.approx(0.038 / 2 + 0.089 * 3**0.5 / 2)


def test_no_training_shape_resembles_a_test_object(shapes):
    solids = TRAINING.solids()
    assert len(solids) == 200 and {len(solid.parts) for solid in solids} == {1, 2}
    for test in (solid.parts[0] for solid in shapes.values()):
        for part in (solid.parts[0] for solid in solids if solid.parts[0].kind == test.kind):
            gaps = [
                abs(getattr(part, n) - getattr(test, n)) - 0.1 * getattr(test, n)
                for n in ("width", "depth", "height")
            ]
            assert max(gaps) > 0


def test_shapes_like_a_test_object_are_left_out():
    ranges = {"width": (0.066, 0.066), "height": (0.115, 0.115), "mass": (0.1, 0.1)}
    can = Solid([Part("cylinder", 0.07, 0.11)], 0.1)
    for unlike, kinds in (([], {"box", "cylinder"}), ([can], {"box"})):
        assert {
            solid.parts[0].kind for solid in RandomSolids(20, 0, **ranges, unlike=unlike).solids()
        } == kinds


def test_identical_solids_each_have_their_row_for_the_cameras():
    items = Solid([Part("cylinder", 0.04, 0.1)], 0.1).items() * 3
    sizes = compile_variants(build_scene(items), items).per_item("geom_size")
    assert sizes[:, -1, :2] == pytest.approx(np.array([[0.02, 0.05]] * 3))


@given(st.integers(0, 199))
def test_surface_points_lie_on_what_mujoco_compiled(number):
    solid = TRAINING.solids()[number]
    model = build_scene(solid.items()).compile()
    points, geoms = solid.surface_points(64), np.flatnonzero(model.geom_bodyid == model.body("object").id)
    outside = []
    for geom in geoms:
        local, size = np.abs(points - model.geom_pos[geom]), model.geom_size[geom]
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_CYLINDER:
            local, size = np.c_[np.hypot(*local[:, :2].T), local[:, 2]], size[:2]
        outside.append((local - size).max(axis=1))
    assert len(points) == 64 and np.abs(outside).min(axis=0).max() < 1e-9


@pytest.mark.parametrize("grasp", ["latch", "contact"])
def test_a_world_that_changed_its_object_flies_like_one_compiled_with_that_alone(grasp):
    mixed = started(6, object=FEW, starts=HELD, grasp=grasp, cameras=["wrist"], yaws_deg=[40])
    mixed.reset(seed=3, options={"episode": 6})
    chosen = [FEW.solids()[index] for index in mixed.simulation.objects.index]
    assert len({(solid.parts[0].kind, len(solid.parts)) for solid in chosen}) > 1
    alone = [
        started(1, 6 + i, object=solid, starts=HELD, grasp=grasp, cameras=["wrist"], yaws_deg=[40])
        for i, solid in enumerate(chosen)
    ]
    for i, env in enumerate(alone):
        assert env.observation["surface"][0] == pytest.approx(mixed.observation["surface"][i])
        assert env.observation["points"][0] == pytest.approx(mixed.observation["points"][i])
    action = np.array([0.0, 0.2, -0.1, 0.5, 0, 0, 0, -1])
    for _ in range(12):
        for env in (mixed, *alone):
            assert not env.advance(np.tile(action, (env.num_envs, 1))).done.any()
    assert np.vstack([env.simulation.world.qpos for env in alone]) == pytest.approx(
        mixed.simulation.world.qpos, abs=1e-4
    )


def test_every_kind_of_shape_stands_still_on_the_table():
    env = started(24, object=FEW, grasp="contact", yaws_deg=[0, 50])
    before = env.simulation.world.object_qpos.copy()
    for _ in range(15):
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (24, 1)))
    assert env.simulation.world.object_qpos == pytest.approx(before, abs=2e-4)


def test_objects_share_their_starts_and_take_the_yaws_in_turn(shapes):
    box, can = (
        started(30, object=shapes[name], yaws_deg=[-60, -30, 0, 30, 60]) for name in ("sugar_box", "can")
    )
    assert (box.simulation.world.qpos == can.simulation.world.qpos).all()
    frames = box.simulation.now.state.object_frame
    assert np.degrees(np.arctan2(frames[:, 1, 0], frames[:, 0, 0])) == pytest.approx(
        [-60, -30, 0, 30, 60] * 6
    )


@pytest.mark.parametrize(
    ("shape", "yaw", "turn"),
    [("sugar_box", 60, 45), ("sugar_box", 130, -35), ("sugar_box", 10, 0), ("can", 60, 0)],
)
def test_the_direction_is_the_turn_to_a_boxs_narrow_side_less_some_slack(make_rig, shapes, shape, yaw, turn):
    rig = make_rig(object=shapes[shape], yaws_deg=[yaw], optional_observations=["direction"])
    rig.place_tool((-0.3, 0, 0.1))
    assert np.degrees(rig.simulation.observe()["direction"][0, 0]) == pytest.approx(turn, abs=0.1)


@pytest.mark.parametrize(("heading_deg", "lean"), [(0, [0.5, 0]), (90, [0, -0.5])])
def test_the_lean_is_the_way_that_the_objects_top_has_gone_in_the_body_frame(make_rig, heading_deg, lean):
    rig = make_rig(optional_observations=["lean"])
    rig.world.object_qpos[0, 2] += 0.2
    rig.world.object_qpos[0, 3:] = Rotation.from_euler("y", 30, degrees=True).as_quat(scalar_first=True)
    rig.world.base_qpos[0, 3:] = Rotation.from_euler("z", heading_deg, degrees=True).as_quat(
        scalar_first=True
    )
    rig.step()
    assert rig.simulation.observe()["lean"][0] == pytest.approx(lean, abs=0.01)


@pytest.mark.parametrize(
    ("rise", "speed", "termination", "lifted"),
    [
        (0.137, 0, "success", 1),
        (0.163, 0, "success", 1),
        (0.168, 0, "timeout", 1),
        (0.15, 0.06, "timeout", 1),
        (0.08, 0, "timeout", 0),
    ],
)
def test_the_hold_task_needs_two_still_seconds_at_fifteen_centimetres(
    make_rig, rise, speed, termination, lifted
):
    rig = make_rig(seed=2, task="hold", starts=HELD)
    assert rig.simulation.now.guidance.object_rise[0] < 0.07
    anchor, held = rig.grasp.base_anchor[0].copy(), []
    while not held or rig.termination == RUNNING:
        sink = rig.simulation.now.guidance.base_rise[0] - rig.simulation.now.guidance.object_rise[0]
        rig.steer(anchor + np.array([0, speed * 0.02 * len(held), rise + sink]), close=True, payload_kg=0.1)
        held.append(bool(rig.simulation.terminations.criterion_met[0]))
    rig.simulation.log.finish(np.array([0]), np.array([rig.termination]))
    assert (TERMINATIONS[rig.termination], rig.simulation.log.drain()["lifted"][0]) == (
        termination,
        lifted,
    )
    assert termination == "timeout" or (all(held[-100:]) and not all(held[-101:]))


def test_an_approach_only_episode_succeeds_once_it_is_ready_to_close(make_rig):
    for approach_only, termination in ((True, TERMINATIONS.index("success")), (False, RUNNING)):
        rig = make_rig(rules=Rules(approach_only=approach_only))
        rig.place_tool((-0.02, 0, 0))
        assert rig.termination == RUNNING
        rig.place_tool()
        assert rig.termination == termination
