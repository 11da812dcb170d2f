"""The files of an exported policy."""

import json

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.stages.stage import POLICY_FILE
from aerograsp.pipeline.training.rollout import policy_inputs
from aerograsp.policies.bundles import bundled
from aerograsp.policies.files import parse_policy
from aerograsp.policies.onnx_export import to_onnx
from aerograsp.policies.pyfunc import MODEL_FILE, model_file

from .manifest import manifest

MANIFEST_FILE, RUNTIME_FILE, FLIGHT_FILE = "policy.json", "aerograsp_runtime.py", "aerograsp_flight.py"


def export_files(policy_file: bytes, env_config: EnvConfig) -> dict[str, bytes]:
    policy, provenance = parse_policy(policy_file)
    example = policy_inputs(policy, GraspVectorEnv(1, env_config).reset(seed=0)[0])
    content = manifest(policy, env_config, provenance.get("recipe", {}).get("world", {}))
    return {
        POLICY_FILE: policy_file,
        "policy.onnx": to_onnx(policy, example),
        MANIFEST_FILE: json.dumps(content, indent=2).encode(),
        RUNTIME_FILE: bundled("runtime"),
        FLIGHT_FILE: bundled("flight"),
        MODEL_FILE: model_file(POLICY_FILE),
    }
