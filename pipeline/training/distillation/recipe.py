"""A student stage's recipe, which holds every setting that decides the stage's outcome."""

from dataclasses import dataclass, replace

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import (
    Imitation,
    PerceptionFit,
    StudentSettings,
    StudentStage,
    Validation,
)
from aerograsp.pipeline.settings.training_checks import for_actions
from aerograsp.pipeline.training.inputs import input_terms
from aerograsp.policies.config import Widths
from aerograsp.policies.networks.student import Student


@dataclass(frozen=True)
class StudentRecipe:
    env_config: EnvConfig
    schedule: StudentStage
    teacher_share: float
    """The probability, at each step of collection, that the teacher's action is executed."""
    imitation: Imitation
    estimator_outputs: int
    widths: Widths
    perception: PerceptionFit
    validation: Validation
    validation_env_config: EnvConfig

    @property
    def muon_factor(self) -> float:
        return self.imitation.muon_factor

    def network(self) -> Student:
        return Student(
            input_terms(self.env_config, "student"),
            self.estimator_outputs,
            self.imitation.loss.drift > 0,
            self.widths,
        )


def student_recipes(
    student: StudentSettings,
    widths: Widths,
    validation: Validation,
    env_configs: EnvConfigs,
    teacher_errors: int,
) -> dict[str, StudentRecipe]:
    """Return each stage's recipe, in order. `teacher_errors` is the width of the teacher's own terms."""
    rounds = {
        f"dagger{i}": (student.dagger, share) for i, share in enumerate(student.dagger_teacher_shares, 1)
    }
    stages = {
        "bc": (student.bc, 1.0),
        **rounds,
        "consolidation": (student.consolidation, student.consolidation_teacher_share),
    }
    loss = student.imitation.loss
    channels = for_actions(loss.channels, env_configs.robot.action_names[:-1])
    imitation = replace(student.imitation, loss=replace(loss, channels=channels))
    return {
        name: StudentRecipe(
            env_config=env_configs.training(
                schedule.conditions, student.starts, student.rules, with_cameras=True
            ),
            schedule=schedule,
            teacher_share=share,
            imitation=imitation,
            widths=widths,
            estimator_outputs=teacher_errors if student.imitation.feed_estimate else 0,
            perception=student.perception,
            validation=validation,
            validation_env_config=env_configs.validation("dr_camera", with_cameras=True),
        )
        for name, (schedule, share) in stages.items()
    }
