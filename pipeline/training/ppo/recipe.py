"""A teacher stage's recipe, which holds every setting that decides the stage's outcome."""

from dataclasses import dataclass, replace

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import (
    OPTIONAL_TEACHER_TERMS,
    PerceptionFit,
    Ppo,
    TeacherSettings,
    Validation,
)
from aerograsp.pipeline.settings.training_checks import for_actions
from aerograsp.pipeline.training.inputs import input_terms
from aerograsp.policies.config import Widths
from aerograsp.policies.networks.policy import InputTerm
from aerograsp.policies.networks.teacher import Teacher


@dataclass(frozen=True)
class TeacherRecipe:
    env_config: EnvConfig
    env_steps: int
    kl_target: tuple[float, float]
    ppo: Ppo
    perception: PerceptionFit
    optional_observations: list[str]
    widths: Widths
    checkpoints_per_validation: int
    validation: Validation
    validation_env_config: EnvConfig

    @property
    def muon_factor(self) -> float:
        return self.ppo.muon_factor

    def input_terms(self) -> list[InputTerm]:
        return input_terms(self.env_config, "teacher", self.optional_observations)

    def network(self) -> Teacher:
        return Teacher(self.input_terms(), self.widths)


def teacher_recipes(
    teacher: TeacherSettings, widths: Widths, validation: Validation, env_configs: EnvConfigs
) -> dict[str, TeacherRecipe]:
    """Return the recipe of each stage of the curriculum, in order."""
    optional = [name for name in OPTIONAL_TEACHER_TERMS if getattr(teacher, name)]
    ppo = replace(
        teacher.ppo, initial_std=for_actions(teacher.ppo.initial_std, env_configs.robot.action_names)
    )
    return {
        name: TeacherRecipe(
            env_config=env_configs.teacher_stage(teacher.stages[name], teacher.reward),
            env_steps=teacher.stages[name].env_steps,
            kl_target=teacher.stages[name].kl_target,
            ppo=ppo,
            widths=widths,
            perception=teacher.perception,
            optional_observations=optional,
            checkpoints_per_validation=teacher.checkpoints_per_validation,
            validation=validation,
            validation_env_config=env_configs.validation("dr", with_cameras=False),
        )
        for name in teacher.curriculum
    }
