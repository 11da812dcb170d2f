"""Whether each node has our libraries and can use the storage, as tried from that node."""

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

# Those that a stage's result depends on.
_LIBRARIES = ("gymnasium", "mujoco", "numba", "numpy", "pandas", "ray", "safetensors", "scipy", "torch")
_ANSWER_S = 120

Probe = Callable[[], None]
"""Raises a Failure that says what is wrong."""


@dataclass(frozen=True)
class NodeHealth:
    name: str
    cores: int
    gpus: int
    faults: dict[str, str]
    """By probe. It is empty where the probe passed."""


def library_versions() -> dict[str, str]:
    """Without their build, so that CPU and GPU nodes can mix."""
    return {"python": ".".join(platform.python_version_tuple()[:2])} | {
        name: version(name).partition("+")[0] for name in _LIBRARIES
    }


def examine(storage: Storage, others: dict[str, Probe], own: dict[str, Probe]) -> list[NodeHealth]:
    """This process, with its `own` probes too, then every node. One that is lost meanwhile is left out."""
    key = f"probes/{secrets.token_hex(8)}"
    storage.write(key, b"")
    probes: dict[str, Probe] = {
        "versions": partial(_same_versions, library_versions()),
        "storage": partial(_shared, storage, key),
        **others,
    }
    try:
        nodes = [node for node in ray.nodes() if node["Alive"]] if ray.is_initialized() else []
        remote = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(_try_each)
        replies = [
            remote.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote(probes)
            for node in nodes
        ]
        found = [NodeHealth("driver", 0, 0, _try_each(probes | own))]
        for node, reply in zip(nodes, replies, strict=True):
            cores, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
            try:
                faults = ray.get(reply, timeout=_ANSWER_S)
            except ray.exceptions.RayError as error:
                if not any(each["Alive"] for each in ray.nodes() if each["NodeID"] == node["NodeID"]):
                    continue
                faults = {"versions": f"it cannot run aerograsp: {str(error).strip().splitlines()[-1]}"}
            found.append(NodeHealth(node["NodeManagerAddress"], cores, gpus, faults))
        return found
    finally:
        storage.discard(key)


def require_health(nodes: list[NodeHealth]) -> None:
    faults: dict[str, list[str]] = {}
    for node in nodes:
        for fault in filter(None, node.faults.values()):
            faults.setdefault(fault, []).append(node.name)
    if faults:
        raise RunFailed("; ".join(f"on {', '.join(names)}: {fault}" for fault, names in faults.items()))


def _try_each(probes: dict[str, Probe]) -> dict[str, str]:
    faults = dict.fromkeys(probes, "")
    for name, probe in probes.items():
        try:
            probe()
        except (Failure, PackageNotFoundError) as failure:
            faults[name] = str(failure)
    return faults


def _same_versions(expected: dict[str, str]) -> None:
    others = [
        f"{name} is {found}, and the driver's {expected[name]}"
        for name, found in library_versions().items()
        if found != expected[name]
    ]
    if others:
        raise RunFailed(", ".join(others))


def _shared(storage: Storage, key: str) -> None:
    storage = storage.impatient()
    try:
        storage.read(key)
    except RetryableError:
        raise RunFailed(
            f"{storage.location()} is not the driver's; set storage= to S3 or a folder that all nodes mount"
        ) from None
    own = f"{key}-{secrets.token_hex(8)}"
    storage.write(own, key.encode())
    storage.read(own)
    storage.discard(own)
