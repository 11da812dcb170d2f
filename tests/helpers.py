"""What tests in several folders share."""

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.run_stage import run_stage
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.stages.stage import Stage, StageJob
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.inputs import input_terms
from aerograsp.pipeline.tune.plans import Recipes

TEACHER_TERMS = input_terms(EnvConfig(), "teacher")
STUDENT_TERMS = input_terms(EnvConfig(cameras=[]), "student")


def policy_of(settings):
    return find_policy(settings.policy, settings, EnvConfigs.of(settings))[0]


def teacher_stage(name="approach", args=(), seed=0, **parents):
    return Stage(
        "teacher", name, seed, Recipes.of(load_settings(["profile=smoke", *args])).teacher[name], parents
    )


def student_stage(name, args=(), **parents):
    return Stage(
        "student", name, 0, Recipes.of(load_settings(["profile=smoke", *args])).student[name], parents
    )


def start(stage, folder, runners=0):
    return run_stage(StageJob(stage, Folder(folder), Resources(1, 1, 0, runners)))


def finish(trainer):
    assert [progress.done for progress in trainer][-1]
    return trainer.stage.result(trainer.storage)
