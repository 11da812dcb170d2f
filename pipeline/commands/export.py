"""`export` writes a policy as ONNX and as an MLflow model, with a manifest and a runtime."""

import json

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.evaluation.export_files import MANIFEST_FILE, export_files
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.metadata import describe, policy_metadata, task_metadata
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import local_out


def export(settings: Settings, env_configs: EnvConfigs) -> None:
    policy, file = find_policy(settings.policy, settings, env_configs)
    env_config = env_configs.scored("nominal", with_cameras=policy.uses_cameras)
    files = export_files(file, env_config)
    out = local_out(settings, f"export-{digest_of(json.loads(files[MANIFEST_FILE]))}")
    out.write_all(files)
    description = describe(policy_metadata(settings.policy, file) | task_metadata(env_config))
    print(f"Exported {description}\nSaved in {out.location()}")
