"""Probes that run on each node, to check that it has the driver's libraries and can use the storage."""

import platform
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from aerograsp.pipeline.core.errors import Failure, RetryableError, RunFailed
from aerograsp.pipeline.storage.base import Storage

# A stage's result depends on these libraries.
_LIBRARIES = ("gymnasium", "mujoco", "numba", "numpy", "pandas", "ray", "safetensors", "scipy", "torch")
_TIMEOUT_S = 120

Probe = Callable[[], None]
"""A probe is a check that raises a Failure to say what is wrong."""


@dataclass(frozen=True)
class NodeHealth:
    name: str
    cores: int
    gpus: int
    faults: dict[str, str]
    """Each probe's error message, by the probe's name. The message is empty if the probe passed."""


def library_versions() -> dict[str, str]:
    """Return the versions without their build suffix, so that CPU and GPU nodes can mix."""
    return {"python": ".".join(platform.python_version_tuple()[:2])} | {
        name: version(name).partition("+")[0] for name in _LIBRARIES
    }


def probe_nodes(storage: Storage, extra: dict[str, Probe], local: dict[str, Probe]) -> list[NodeHealth]:
    """Probe the driver and every node, leaving out a node that is lost meanwhile.

    The `extra` probes run everywhere, and the `local` ones on the driver only.
    """
    key = f"probes/{secrets.token_hex(8)}"
    storage.write(key, b"")
    probes: dict[str, Probe] = {
        "versions": partial(_check_versions, library_versions()),
        "storage": partial(_check_storage, storage, key),
        **extra,
    }
    try:
        nodes = [node for node in ray.nodes() if node["Alive"]] if ray.is_initialized() else []
        remote = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(_run_probes)
        strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
        replies = [remote.options(scheduling_strategy=strategy).remote(probes) for strategy in strategies]
        health = [NodeHealth("driver", 0, 0, _run_probes(probes | local))]
        for node, reply in zip(nodes, replies, strict=True):
            cores, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
            try:
                faults = ray.get(reply, timeout=_TIMEOUT_S)
            except ray.exceptions.RayError as error:
                if not any(other["Alive"] for other in ray.nodes() if other["NodeID"] == node["NodeID"]):
                    continue
                faults = {"versions": f"it cannot run aerograsp: {str(error).strip().splitlines()[-1]}"}
            health.append(NodeHealth(node["NodeManagerAddress"], cores, gpus, faults))
        return health
    finally:
        storage.discard(key)


def require_health(nodes: list[NodeHealth]) -> None:
    faults: dict[str, list[str]] = {}
    for node in nodes:
        for fault in filter(None, node.faults.values()):
            faults.setdefault(fault, []).append(node.name)
    if faults:
        raise RunFailed("; ".join(f"on {', '.join(names)}: {fault}" for fault, names in faults.items()))


def _run_probes(probes: dict[str, Probe]) -> dict[str, str]:
    faults = dict.fromkeys(probes, "")
    for name, probe in probes.items():
        try:
            probe()
        except (Failure, PackageNotFoundError) as failure:
            faults[name] = str(failure)
    return faults


def _check_versions(expected: dict[str, str]) -> None:
    mismatches = [
        f"{name} is {installed}, and the driver's {expected[name]}"
        for name, installed in library_versions().items()
        if installed != expected[name]
    ]
    if mismatches:
        raise RunFailed(", ".join(mismatches))


def _check_storage(storage: Storage, key: str) -> None:
    storage = storage.without_retries()
    try:
        storage.read(key)
    except RetryableError:
        raise RunFailed(
            f"{storage.location()} is not the driver's; set storage= to S3 or a folder that all nodes mount"
        ) from None
    node_key = f"{key}-{secrets.token_hex(8)}"
    storage.write(node_key, key.encode())
    storage.read(node_key)
    storage.discard(node_key)
