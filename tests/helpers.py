"""What tests in several folders share."""

from aerograsp.envs.config import EnvConfig
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.training.inputs import input_terms

TEACHER_TERMS = input_terms(EnvConfig(), "teacher")
STUDENT_TERMS = input_terms(EnvConfig(cameras=[]), "student")


def policy_of(settings):
    return find_policy(settings.policy, settings, EnvConfigs.of(settings))[0]
