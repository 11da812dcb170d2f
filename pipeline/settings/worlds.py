"""The env configs that the settings describe."""

from dataclasses import asdict, replace

from aerograsp.envs.config import Cylinder, EnvConfig, Rules, StartMix
from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.items import Source
from aerograsp.envs.procedural import Procedural
from aerograsp.envs.robot import Robot
from aerograsp.envs.solids import RandomSolids

from .plugins import offered, read_plugins
from .robots import chosen_robot
from .schema import Settings


def scored_world(settings: Settings, condition: str, with_cameras: bool) -> EnvConfig:
    """The task as it is scored, on objects that training never met if there are such."""
    world = validation_world(settings, condition, with_cameras)
    if not isinstance(world.object, Procedural):
        return world
    sets = settings.object.procedural
    return replace(world, object=replace(world.object, count=sets.count, seed=sets.seed))


def validation_world(settings: Settings, condition: str, with_cameras: bool) -> EnvConfig:
    """Normal starts and the full rules, whatever training is set to."""
    return training_world(settings, {condition: 1.0}, StartMix(), Rules(), with_cameras)


def stage_world(settings: Settings, name: str) -> EnvConfig:
    """Of a teacher's stage. One that uses no plugin is not trained again when a plugin changes."""
    stage, plugins = settings.teacher.stages[name], read_plugins(settings.plugins)
    world = training_world(settings, stage.conditions, stage.starts, stage.rules, with_cameras=False)
    reward = settings.teacher.reward | stage.reward
    used = stage.starts.own or set(reward) & set(offered(plugins)[0])
    return replace(world, reward=reward, task=stage.task or world.task, plugins=plugins if used else [])


def training_world(
    settings: Settings, conditions: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
) -> EnvConfig:
    wanted = settings.object
    return EnvConfig(
        conditions=[(settings.conditions[name], odds) for name, odds in conditions.items() if odds],
        object=chosen_object(settings),
        grasp=settings.grasp,
        starts=starts,
        rules=rules,
        reward={},
        cameras=sorted(set(settings.cameras)) if with_cameras else None,
        task=settings.task,
        yaws_deg=wanted.yaws_deg or ([] if wanted.mesh or wanted.shape == "procedural" else [0.0]),
        # Only the teachers that were trained with these two read them.
        direction=True,
        lean=True,
        robot=chosen_robot(settings.robot),
    )


def chosen_object(settings: Settings) -> Source:
    wanted = settings.object
    if wanted.mesh:
        from .meshes import scan_of

        return scan_of(wanted, Robot.of(chosen_robot(settings.robot)).open_width_m)
    if wanted.shape == "procedural":
        sets, balls = wanted.procedural, not CRITERIA[settings.task].carry
        return Procedural(sets.training_count, sets.training_seed, balls, wanted.mass)
    if wanted.shape == "random":
        shapes = RandomSolids(**asdict(wanted.random), unlike=list(settings.shapes.values()))
        return replace(shapes, mass=(wanted.mass, wanted.mass)) if wanted.mass else shapes
    cylinder = Cylinder(wanted.radius, wanted.height, grasp_height=wanted.grasp_height)
    solid = cylinder if wanted.shape == "cylinder" else settings.shapes[wanted.shape]
    return replace(solid, mass=wanted.mass or solid.mass)
