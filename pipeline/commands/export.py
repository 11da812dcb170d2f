"""`export` writes a policy as ONNX and as an MLflow model, with a manifest and a runtime."""

import json
from pathlib import Path

from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.manifest import manifest
from aerograsp.pipeline.evaluation.metadata import describe, policy_metadata, task_metadata
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import POLICY_FILE
from aerograsp.pipeline.storage.places import local_out
from aerograsp.pipeline.training.rollout import policy_inputs
from aerograsp.policies import runtime
from aerograsp.policies.files import parse_policy
from aerograsp.policies.onnx_export import to_onnx
from aerograsp.policies.pyfunc import MODEL_FILE, model_file


def export(settings: Settings, env_configs: EnvConfigs) -> None:
    policy, file = find_policy(settings.policy, settings, env_configs)
    env_config = env_configs.scored("nominal", with_cameras=policy.uses_cameras)
    example = policy_inputs(policy, GraspVectorEnv(1, env_config).reset(seed=0)[0])
    training_env = parse_policy(file)[1].get("recipe", {}).get("world", {})
    metadata = manifest(policy, env_config, training_env)
    out = local_out(settings, f"export-{digest_of(metadata)}")
    files = {
        POLICY_FILE: file,
        "policy.onnx": to_onnx(policy, example),
        "policy.json": json.dumps(metadata, indent=2).encode(),
        "aerograsp_runtime.py": Path(runtime.__file__).read_bytes(),
        MODEL_FILE: model_file(POLICY_FILE),
    }
    out.write_all(files)
    description = describe(policy_metadata(settings.policy, file) | task_metadata(env_config))
    print(f"Exported {description}\nSaved in {out.location()}")
