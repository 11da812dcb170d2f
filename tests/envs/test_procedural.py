import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.mdp.terminations import RUNNING, TERMINATIONS
from aerograsp.envs.objects.procedural import Procedural
from aerograsp.envs.sim.scene import build_scene
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.tune.plans import Recipes

SOME = Procedural(60, seed=5)


class Only:
    def __init__(self, item):
        self.items = lambda: [item]


def extent(item, axis, pad=False):
    """Measure the extent by MuJoCo's distance to a wall on each side, or to a strip as high as the pads."""
    scene = build_scene([item])
    scene.body("object").pos = [0, 0, 0]
    for sign in (-1, 1):
        size, place = [0.2, 0.2, 0.0125 if pad else 0.4], np.zeros(3)
        size[axis], place[axis] = 0.01, sign * (0.06 if pad else 0.3)
        scene.worldbody.add_geom(name=f"wall{sign}", type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=place)
    model = scene.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    geoms = np.flatnonzero(model.geom_bodyid == model.body("object").id)
    gaps = [
        min(mujoco.mj_geomDistance(model, data, model.geom(f"wall{sign}").id, g, 1, None) for g in geoms)
        for sign in (-1, 1)
    ]
    return (0.05 if pad else 0.29) - np.array(gaps), model


@given(st.integers(0, 59))
def test_what_mujoco_compiles_is_within_the_stated_ranges(number):
    item = SOME.items()[number]
    (below, above), model = extent(item, 2)
    width = extent(item, 1, pad=True)[0].sum()
    assert below == pytest.approx(item.grasp_height, abs=1e-5) and item.grasp_height >= 0.03
    assert 0.045 - 1e-5 <= below + above <= min(0.25, 6 * width) + 1e-3
    assert width + 1e-3 >= 0.02 and np.ptp(item.outline[:, 5]) <= min(0.07, width + 1e-3)
    assert 0.02 <= model.body("object").mass[0] <= 0.35


def test_every_family_is_there_and_the_mass_is_off_centre():
    items = SOME.items()
    kinds = {tuple(piece.kind for piece in item.pieces[:-1]) for item in items}
    assert {("box",), ("cylinder",), ("sphere",), ("cylinder", "sphere", "cylinder")} < kinds
    offsets = [
        np.linalg.norm(build_scene([item]).compile().body("object").ipos - item.pieces[0].centre)
        for item in items[:30]
        if len(item.pieces) == 2
    ]
    assert min(offsets) > 1e-4 and np.mean(offsets) > 0.003


def started(worlds, **config):
    env = GraspVectorEnv(worlds, EnvConfig(object=SOME, grasp="contact", yaws_deg=[], **config))
    env.reset(seed=3)
    return env


def test_they_stand_still_at_any_yaw_that_leaves_a_side_within_sixty_degrees():
    env = started(200)
    simulation = env.simulation
    before, needed = simulation.world.object_qpos.copy(), []
    for world, yaw in enumerate(simulation.objects.yaw):
        headings = np.radians(np.arange(-60, 61)) - yaw
        outline = SOME.items()[simulation.objects.index[world]].outline[:, 4:6]
        needed.append(np.ptp(outline @ [-np.sin(headings), np.cos(headings)], axis=0).min())
    assert max(needed) <= 0.083
    assert np.histogram(simulation.objects.yaw % (2 * np.pi), 6, (0, 2 * np.pi))[0].min() > 10
    for _ in range(10):
        env.advance(np.tile(DEFAULT_HOVER_ACTION, (200, 1)))
    assert simulation.world.object_qpos == pytest.approx(before, abs=3e-4)


def test_a_start_that_holds_one_keeps_it():
    env = started(60, starts=StartMix(normal=0, lifting=1))
    for _ in range(8):
        env.advance(np.tile([0, 0, 0, 0, 0, 0, 0, -1], (60, 1)))
    assert env.simulation.grasp.acquired.all() and not len(env.simulation.log.drain()["end"])


@pytest.mark.parametrize(("number", "termination"), [(4, RUNNING), (1, TERMINATIONS.index("drop"))])
def test_a_ball_may_roll_over_and_a_cylinder_may_not(make_rig, number, termination):
    rig = make_rig(object=Only(SOME.items()[number]), grasp="contact")
    rig.world.object_qpos[0, 3:] = np.cos(0.5), np.sin(0.5), 0, 0
    assert rig.step() == termination


def test_evaluation_uses_objects_that_neither_training_nor_validation_does():
    settings = load_settings(["object.shape=procedural", "object.procedural.training_count=200"])
    recipes = Recipes.of(settings).teacher["full"], Recipes.of(settings).student["bc"]
    (trained,) = {
        config.object for recipe in recipes for config in (recipe.env_config, recipe.validation_env_config)
    }
    scored = EnvConfigs.of(settings).scored("dr", with_cameras=False).object.items()
    sizes = [{tuple(item.pieces[0].size) for item in items} for items in (trained.items(), scored)]
    assert len(sizes[1]) == 200 and not sizes[0] & sizes[1]


def test_balls_are_not_carried():
    settings = load_settings(["object.shape=procedural", "object.procedural.count=10", "task=carry"])
    assert not any(item.ball for item in EnvConfigs.of(settings).scored("dr", False).object.items())
    assert sum(item.ball for item in SOME.items()[:10]) == 2
