"""Finding the policy that a user names: a shipped one, a file, or one in MLflow."""

import os
from typing import Any

from aerograsp.envs.criteria import CRITERIA
from aerograsp.envs.design import Design
from aerograsp.envs.interface import differences, interface_of
from aerograsp.envs.robot import Robot
from aerograsp.pipeline.errors import BadInput, RunFailed, require
from aerograsp.pipeline.experiment.stage import POLICY_FILE
from aerograsp.pipeline.folders import user_path
from aerograsp.pipeline.settings.robots import chosen_robot
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.policies.files import UnreadableFile, parse_policy, shipped_policies, weights_in
from aerograsp.policies.policy import Policy

_MAX_BYTES = 100_000_000


def find_policy(settings: Settings) -> Policy:
    return find_policy_file(settings.policy, settings)[0]


def find_policy_file(name: str, settings: Settings) -> tuple[Policy, bytes]:
    """One that suits the task and the robot, and its bytes."""
    data = read_policy_file(name, settings)
    try:
        policy, provenance = parse_policy(data)
        unlike = _differences(policy, provenance, settings)
    except UnreadableFile as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error
    if "goal" in policy.reads and not CRITERIA[settings.task].carry:
        raise BadInput(f"the policy {name!r} flies to a goal, so it needs task=carry")
    if "goal" not in policy.reads and CRITERIA[settings.task].carry:
        raise BadInput(f"task=carry needs a policy that was trained for it, and {name!r} observes no goal")
    require(
        not unlike, f"the policy {name!r} was trained for another robot; on this one, {'; '.join(unlike)}"
    )
    return policy, data


def read_policy_file(name: str, settings: Settings) -> bytes:
    try:
        return _download(name, settings) if name.startswith(("runs:/", "models:/")) else _read(name)
    except (UnreadableFile, OSError) as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error


def _differences(policy: Policy, provenance: Any, settings: Settings) -> list[str]:
    """A file that names no interface is for the default robot."""
    sighted = policy.sighted
    usual, given = (
        interface_of(Robot.of(each), sighted) for each in (Design(), chosen_robot(settings.robot))
    )
    try:
        return differences(provenance.get("interface", usual), given)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UnreadableFile("its robot's interface is damaged") from error


def _read(name: str) -> bytes:
    shipped = shipped_policies()
    path = shipped.get(name) or user_path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises at an overlong name)
        raise BadInput(
            f"no policy file {name!r}; choose from: {', '.join(shipped)}, a .safetensors file,"
            f" runs:/RUN_ID/{POLICY_FILE}, models:/aerograsp-student@champion"
        )
    if path.stat().st_size > _MAX_BYTES:
        raise UnreadableFile(f"it is larger than the limit of {_MAX_BYTES} bytes")
    return path.read_bytes()


def _download(uri: str, settings: Settings) -> bytes:
    # MLflow takes seconds to import, which other policies need not wait for.
    from aerograsp.pipeline.tracking.registry import Registry
    from aerograsp.pipeline.tracking.store import Store

    store = Store.existing(settings)
    run_id, _, name = uri.removeprefix("runs:/").partition("/")
    version = None
    if uri.startswith("models:/"):
        version = Registry(store).resolve(uri)
        run_id, name = (version and version.run_id) or "", POLICY_FILE
    if not (data := run_id and store.insist(lambda: store.get(run_id, name))):
        raise BadInput(f"cannot fetch the policy {uri!r}: it is not in {store.name}")
    if version and version.tags.get("weights") not in (None, weights_in(data)):
        raise RunFailed(f"{uri} is damaged in {store.name}: its weights are not those that were registered")
    return data
