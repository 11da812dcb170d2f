"""Everything that decides the outcome of one teacher stage."""

from dataclasses import dataclass

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.criteria import CRITERIA
from aerograsp.pipeline.settings.schema import PerceptionFit, Ppo, Settings, Validation
from aerograsp.pipeline.settings.worlds import stage_world, validation_world
from aerograsp.policies.teacher import Teacher


@dataclass(frozen=True)
class TeacherRecipe:
    world: EnvConfig
    env_steps: int
    kl_target: tuple[float, float]
    ppo: Ppo
    perception: PerceptionFit
    direction: bool
    lean: bool
    checkpoints_per_validation: int
    validation: Validation
    validation_world: EnvConfig

    def network(self) -> Teacher:
        return Teacher(self.direction, self.lean, goal=CRITERIA[self.world.task].carry)


def teacher_recipe(settings: Settings, name: str) -> TeacherRecipe:
    teacher = settings.teacher
    stage = teacher.stages[name]
    return TeacherRecipe(
        world=stage_world(settings, name),
        env_steps=stage.env_steps,
        kl_target=stage.kl_target,
        ppo=teacher.ppo,
        perception=teacher.perception,
        direction=teacher.direction,
        lean=teacher.lean,
        checkpoints_per_validation=teacher.checkpoints_per_validation,
        validation=settings.validation,
        validation_world=validation_world(settings, "dr", with_cameras=False),
    )
