"""Everything that decides the outcome of one student stage."""

from dataclasses import dataclass

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.criteria import CRITERIA
from aerograsp.pipeline.settings.schema import Imitation, PerceptionFit, Settings, StudentStage, Validation
from aerograsp.pipeline.settings.worlds import training_world, validation_world
from aerograsp.policies.student import Student
from aerograsp.policies.teacher import privileged_widths


@dataclass(frozen=True)
class StudentRecipe:
    world: EnvConfig
    schedule: StudentStage
    teacher_share: float
    """The chance, at each step of collection, that the teacher's action is the one flown."""
    imitation: Imitation
    estimates: int
    perception: PerceptionFit
    validation: Validation
    validation_world: EnvConfig

    def network(self) -> Student:
        return Student(
            self.estimates, goal=CRITERIA[self.world.task].carry, drift=self.imitation.slow_units > 0
        )


def student_recipes(settings: Settings) -> dict[str, StudentRecipe]:
    """By stage name, in order."""
    student = settings.student
    errors = sum(privileged_widths(settings.teacher.direction, settings.teacher.lean).values())
    rounds = {
        f"dagger{i}": (student.dagger, share) for i, share in enumerate(student.dagger_teacher_shares, 1)
    }
    stages = {
        "bc": (student.bc, 1.0),
        **rounds,
        "consolidation": (student.consolidation, student.consolidation_teacher_share),
    }
    return {
        name: StudentRecipe(
            world=training_world(settings, schedule.conditions, StartMix(), student.rules, with_cameras=True),
            schedule=schedule,
            teacher_share=share,
            imitation=student.imitation,
            estimates=errors * student.imitation.feed_estimate,
            perception=student.perception,
            validation=settings.validation,
            validation_world=validation_world(settings, "dr_camera", with_cameras=True),
        )
        for name, (schedule, share) in stages.items()
    }
