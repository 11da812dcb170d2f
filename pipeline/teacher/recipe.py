"""Everything that decides the outcome of one teacher stage."""

from dataclasses import dataclass, replace

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.settings.schema import PerceptionFit, Ppo, Settings, Validation
from aerograsp.pipeline.settings.worlds import scored_world, training_world


@dataclass(frozen=True)
class TeacherRecipe:
    world: EnvConfig
    env_steps: int
    kl_target: tuple[float, float]
    ppo: Ppo
    perception: PerceptionFit
    direction: bool
    checkpoints_per_validation: int
    validation: Validation
    validation_world: EnvConfig


def teacher_recipe(settings: Settings, name: str) -> TeacherRecipe:
    teacher = settings.teacher
    stage = getattr(teacher.stages, name)
    world = training_world(settings, stage.conditions, stage.starts, stage.rules, with_cameras=False)
    return TeacherRecipe(
        world=replace(world, reward=teacher.reward | stage.reward, task=stage.task or world.task),
        env_steps=stage.env_steps,
        kl_target=stage.kl_target,
        ppo=teacher.ppo,
        perception=teacher.perception,
        direction=teacher.direction,
        checkpoints_per_validation=teacher.checkpoints_per_validation,
        validation=settings.validation,
        validation_world=scored_world(settings, "dr", with_cameras=False),
    )
