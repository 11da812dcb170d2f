"""The shipped carrier delivers objects."""

import pytest

from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.training.scoring import score_episodes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy

pytestmark = pytest.mark.slow


def test_it_delivers_new_objects_from_its_cameras_and_the_goal_alone():
    policy = parse_policy(shipped_policies()["carrier"].read_bytes())[0]
    assert set(policy.observation_keys) == {"proprioception", "quality", "points", "valid", "goal"}
    settings = load_settings(
        ["task=carry", "position_input=displacement", "object.shape=procedural", "object.procedural.seed=11"]
    )
    assert (
        score_episodes(policy, EnvConfigs.of(settings).scored("field", True), 11, range(40))["success"].sum()
        >= 30
    )
