"""`export`: a policy as ONNX and as an MLflow model, with a manifest and a runtime."""

import json
from pathlib import Path

from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.errors import require
from aerograsp.pipeline.evaluation.lookup import find_policy_file
from aerograsp.pipeline.experiment.stage import POLICY_FILE, digest_of
from aerograsp.pipeline.manifest import manifest
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.storage.places import local_out
from aerograsp.pipeline.training.rollout import readings
from aerograsp.policies import runtime
from aerograsp.policies.files import parse_policy
from aerograsp.policies.onnx_export import to_onnx
from aerograsp.policies.pyfunc import MODEL_FILE, model_file


def export(settings: Settings) -> None:
    policy, file = find_policy_file(settings.policy, settings)
    world = scored_world(settings, "nominal", with_cameras=policy.sighted)
    example = readings(policy, GraspVectorEnv(1, world).reset(seed=0)[0])
    trained = dict(flatten(parse_policy(file)[1]))
    facts = manifest(policy, example, world.robot, latched=trained.get("recipe.world.grasp") != "contact", trained_in=parse_policy(file)[1]["recipe"]["world"])
    out = local_out(settings, f"export-{digest_of(facts)}")
    files = {
        "policy.onnx": to_onnx(policy, example),
        "policy.json": json.dumps(facts, indent=2).encode(),
        "aerograsp_runtime.py": Path(runtime.__file__).read_bytes(),
        POLICY_FILE: file,
        MODEL_FILE: model_file(POLICY_FILE),
    }
    # Training keeps its policies under this name, and `out` may be a folder that has one.
    kept = out / POLICY_FILE
    require(
        not kept.exists() or kept.read_bytes() == file or (out / "policy.onnx").exists(),
        f"{kept} is another policy; choose another out=",
    )
    for name, data in files.items():
        (out / name).write_bytes(data)
    print(f"Saved in {out}")
