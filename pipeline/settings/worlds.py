"""The env configs that the settings describe."""

from aerograsp.envs.config import EnvConfig, Rules, StartMix

from .schema import Settings


def scored_world(settings: Settings, condition: str, with_cameras: bool) -> EnvConfig:
    """The task as it is scored: normal starts and the full rules, whatever training is set to."""
    return training_world(settings, {condition: 1.0}, StartMix(), Rules(), with_cameras)


def training_world(
    settings: Settings, conditions: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
) -> EnvConfig:
    return EnvConfig(
        conditions=[(settings.conditions[name], odds) for name, odds in conditions.items() if odds],
        object=settings.object,
        grasp=settings.grasp,
        starts=starts,
        rules=rules,
        reward={},
        cameras=sorted(set(settings.cameras)) if with_cameras else None,
    )
