"""Finding the policy that a user names: a shipped one, a file, or one in MLflow."""

import os
from typing import Any

from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.interface import differences, interface_of
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.tasks import tasks_with
from aerograsp.pipeline.core.errors import BadInput, RunFailed, require
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.settings.addresses import MLFLOW_SCHEMES
from aerograsp.pipeline.settings.checks import LATEST
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Locations
from aerograsp.pipeline.stages.stage import POLICY_FILE
from aerograsp.pipeline.training.inputs import input_terms
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import UnreadableFile, file_weights_digest, parse_policy
from aerograsp.policies.networks.policy import Policy

_MAX_BYTES = 100_000_000


def find_policy(name: str, locations: Locations, env_configs: EnvConfigs) -> tuple[Policy, bytes]:
    """Return a policy and its file, once it is known to suit the task and the robot."""
    data = read_policy_file(name, locations)
    return checked_policy(name, data, env_configs)[0], data


def checked_policy(
    name: str, data: bytes, env_configs: EnvConfigs, other_robot: bool = False
) -> tuple[Policy, dict[str, Any], list[str]]:
    """Return a file's policy, its provenance and how the robot differs from its own.

    It is refused unless it suits the task and, without `other_robot`, the robot.
    """
    try:
        policy, provenance = parse_policy(data)
        differing = robot_differences(policy, provenance, env_configs.robot)
    except UnreadableFile as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error
    require(
        other_robot or not differing,
        f"the policy {name!r} was trained for another robot; on this one, {'; '.join(differing)}."
        " With other_robot=true, evaluate and play try it anyway, and a teacher can be fine-tuned for it",
    )
    _check_observations(name, policy, env_configs, provenance)
    return policy, provenance, differing


def _check_observations(
    name: str, policy: Policy, env_configs: EnvConfigs, provenance: dict[str, Any]
) -> None:
    term_names, env_config = [term.name for term in policy.terms], env_configs.base
    observed = [term.name for term in env_configs.task.observations]
    for task in tasks_with(env_config.plugins).values():
        for term in task.observations:
            if term.name in term_names and term.name not in observed:
                raise BadInput(f"the policy {name!r} observes the {term.name}, so it needs task={task.name}")
    for term in env_configs.task.observations:
        require(
            term.name in term_names or term.visible_to not in (policy.kind, "both"),
            f"task={env_config.task} needs a policy that was trained for it,"
            f" and {name!r} observes no {term.name}",
        )
    keys = {term.key for term in policy.terms}
    available = {term for term in input_terms(env_config, policy.kind, term_names) if term.key in keys}
    differing = sorted({term.name for term in available ^ set(policy.terms)})
    details = ", ".join(differing)
    require(
        not differing,
        f"the policy {name!r} was trained with other observation terms: {details}{plugin_hint(provenance)}",
    )


def plugin_hint(provenance: dict[str, Any]) -> str:
    """Return the end of a message, which names the plugins that the policy's env was built with."""
    names = [
        plugin["name"]
        for plugin in provenance.get("recipe", {}).get("validation_world", {}).get("plugins", [])
    ]
    return f". It was trained with {', '.join(names)}, which runs only if plugins= names it" if names else ""


def fixed_name(name: str, locations: Locations, finished_only: bool = False) -> str:
    """Return the address in MLflow of `latest` or of a run's policy. Return any other name as it is."""
    is_file = name.endswith(".safetensors") or (name != LATEST and os.path.isfile(user_path(name)))  # noqa: PTH113
    if is_file or name in shipped_policies() or name.startswith(MLFLOW_SCHEMES):
        return name
    from aerograsp.pipeline.tracking.experiments import Experiments  # MLflow takes seconds to import.

    experiments = Experiments(locations)
    if not (found := experiments.find_policy(name, finished_only)):
        require(
            name != LATEST,
            f"{experiments.place} has no trained policy yet; train first, or choose another home=",
        )
        return name
    run, experiment = found
    print(f"{name} is {run.data.tags['stage']} of {experiment}/seed{run.data.tags['seed']}", flush=True)
    return f"runs:/{run.info.run_id}/{POLICY_FILE}"


def read_policy_file(name: str, locations: Locations) -> bytes:
    try:
        return _download(name, locations) if name.startswith(MLFLOW_SCHEMES) else _read(name)
    except (UnreadableFile, OSError) as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error


def champion_name(kind: str, locations: Locations) -> str:
    """Return the champion's name as `policy=` takes it. It is the shipped policy until one is promoted."""
    from aerograsp.pipeline.tracking.registry import Registry, version_uri
    from aerograsp.pipeline.tracking.store import MlflowStore

    store = MlflowStore(locations)
    version = Registry(store).champion(kind) if store.exists else None
    return version_uri(version) if version else kind


def robot_differences(policy: Policy, provenance: Any, robot: Robot) -> list[str]:
    """List how the robot differs from the policy's. A file with no interface is for the default robot."""
    default, given = (interface_of(model, policy.uses_cameras) for model in (Robot.of(Design()), robot))
    try:
        return differences(provenance.get("interface", default), given)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UnreadableFile("its robot's interface is damaged") from error


def _read(name: str) -> bytes:
    shipped = shipped_policies()
    path = shipped.get(name) or user_path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises at an overlong name)
        raise BadInput(
            f"no policy file {name!r}; choose from: {', '.join(shipped)}, {LATEST}, a name that `runs` lists,"
            f" a .safetensors file, runs:/RUN_ID/{POLICY_FILE}, models:/aerograsp-student@champion"
        )
    if path.stat().st_size > _MAX_BYTES:
        raise UnreadableFile(f"it is larger than the limit of {_MAX_BYTES} bytes")
    return path.read_bytes()


def _download(uri: str, locations: Locations) -> bytes:
    # MLflow takes seconds to import, which other policies need not wait for.
    from aerograsp.pipeline.tracking.registry import Registry
    from aerograsp.pipeline.tracking.store import MlflowStore

    store = MlflowStore.existing(locations)
    run_id, _, name = uri.removeprefix("runs:/").partition("/")
    version = None
    if uri.startswith("models:/"):
        version = Registry(store).resolve(uri)
        run_id, name = (version and version.run_id) or "", POLICY_FILE
    if not (data := run_id and store.get(run_id, name)):
        raise BadInput(f"cannot fetch the policy {uri!r}: it is not in {store.name}")
    if version and version.tags.get("weights") not in (None, file_weights_digest(data)):
        raise RunFailed(f"{uri} is damaged in {store.name}: its weights are not those that were registered")
    return data
