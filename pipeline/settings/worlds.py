"""The env configs that the settings describe."""

from dataclasses import asdict, replace

from aerograsp.envs.config import Cylinder, EnvConfig, Rules, StartMix
from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.solids import RandomSolids, Solid

from .schema import Settings


def scored_world(settings: Settings, condition: str, with_cameras: bool) -> EnvConfig:
    """The task as it is scored: normal starts and the full rules, whatever training is set to."""
    rules = Rules(time_limit_steps=CRITERIA[settings.task].time_limit_steps)
    return training_world(settings, {condition: 1.0}, StartMix(), rules, with_cameras)


def training_world(
    settings: Settings, conditions: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
) -> EnvConfig:
    return EnvConfig(
        conditions=[(settings.conditions[name], odds) for name, odds in conditions.items() if odds],
        object=chosen_object(settings),
        grasp=settings.grasp,
        starts=starts,
        rules=rules,
        reward={},
        cameras=sorted(set(settings.cameras)) if with_cameras else None,
        task=settings.task,
        yaws_deg=settings.object.yaws_deg,
        direction=True,  # only the teachers that were trained with it read it
    )


def chosen_object(settings: Settings) -> Cylinder | Solid | RandomSolids:
    wanted = settings.object
    if wanted.shape == "random":
        shapes = RandomSolids(**asdict(wanted.random), unlike=list(settings.shapes.values()))
        return replace(shapes, mass=(wanted.mass, wanted.mass)) if wanted.mass else shapes
    cylinder = Cylinder(wanted.radius, wanted.height, grasp_height=wanted.grasp_height)
    solid = cylinder if wanted.shape == "cylinder" else settings.shapes[wanted.shape]
    return replace(solid, mass=wanted.mass or solid.mass)
