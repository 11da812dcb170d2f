"""The subject of `evaluate` and `play`, which is a policy or a controller, and what its results say of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aerograsp.envs.plugins import Plugin
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.settings.addresses import MLFLOW_SCHEMES
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.plugins import read_python_file
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.training.agents import Agent
from aerograsp.policies.files import weights_digest
from aerograsp.policies.networks.policy import Policy

from .controllers import ControllerAgent
from .lookup import checked_policy, read_policy_file
from .metadata import Metadata, env_metadata, policy_metadata


@dataclass(frozen=True)
class Subject:
    agent: Policy | Agent
    short_name: str
    digest: str
    """The digest of a policy's weights, or of a controller's file."""
    metadata: Metadata
    provenance: dict[str, Any] = field(default_factory=dict)


def find_subject(settings: Settings, env_configs: EnvConfigs, controller: type | None = None) -> Subject:
    scored = env_metadata(env_configs, settings.object) | {"condition": settings.condition}
    if settings.start != "normal":
        scored["start"] = settings.start
    if source := controller or (settings.controller and read_python_file(settings.controller, "controller")):
        require(
            settings.protocol != "paper",
            "a controller flies one episode in each world, so it cannot have protocol=paper",
        )
        agent = ControllerAgent(source)
        digest = str(source.source) if isinstance(source, Plugin) else ""
        return Subject(
            agent, agent.name, digest, {"controller": agent.name, "privileged": agent.privileged} | scored
        )
    file = read_policy_file(settings.policy, settings)
    policy, provenance, differences = checked_policy(settings.policy, file, env_configs, settings.other_robot)
    if differences:
        scored["robot_differences"] = differences
    name = Path(settings.policy).name.removesuffix(".safetensors")
    if settings.policy.startswith(MLFLOW_SCHEMES):
        name = policy.kind
    metadata = policy_metadata(settings.policy, file) | scored
    if not settings.runtime:
        return Subject(policy, name, weights_digest(policy), metadata, provenance)
    runtime = _runtime_agent(settings, env_configs, policy, file)
    return Subject(
        runtime, name, weights_digest(policy), metadata | {"runtime": settings.runtime}, provenance
    )


def _runtime_agent(settings: Settings, env_configs: EnvConfigs, policy: Policy, file: bytes) -> Agent:
    from .export_files import export_files  # These imports are late, since ONNX loads slowly.
    from .runtime_agent import RuntimeAgent

    require(policy.uses_cameras, f"runtime= needs a student, and {settings.policy!r} is a teacher")
    extra_terms = tuple(term for term in policy.terms if term.key == term.name)
    files = export_files(file, env_configs.scored("nominal", with_cameras=True))
    return RuntimeAgent(files, settings.runtime == "masks", extra_terms)
