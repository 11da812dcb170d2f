"""The resources that a trial requests, and whether the cluster can provide them."""

import os
import re
from collections import Counter
from dataclasses import replace

import joblib
import ray
import torch

from aerograsp.pipeline.core.errors import BadInput, RunFailed, require
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.schema import Resources

_AUTOSCALE = "AEROGRASP_AUTOSCALE"


def resources_for(requested: dict[str, Resources], kind: str) -> Resources:
    """Return the resources of a trial of this kind. Without a cluster, cap them at what this machine has."""
    request = requested["teacher" if kind == "teacher" else "student"]
    if kind == "evaluation":
        request = Resources(learners=request.cpus, learner_cpus=1, learner_gpus=0, runners=0)
    if ray_address():
        return request
    cores = joblib.cpu_count()
    learner_cpus = min(request.learner_cpus, cores)
    learners = min(request.learners, cores // learner_cpus)
    if request.learner_gpus:
        learners = min(learners, torch.cuda.device_count())
    runners = min(request.runners, cores // learners - learner_cpus)
    return replace(request, learners=learners, learner_cpus=learner_cpus, runners=runners)


def require_capacity(request: Resources, kind: str) -> None:
    """Refuse a request that no idle cluster could meet, since Tune would wait for it for ever."""
    key = f"{kind}.resources"
    if not ray_address():
        require(
            not request.learner_gpus or torch.cuda.is_available(),
            f"{key}.learner_gpus must be 0, since PyTorch finds no GPU here",
        )
        return
    nodes = _largest_cluster()
    cores, gpus = (sum(size[i] * count for size, count in nodes.items()) for i in (0, 1))
    if not cores:
        raise RunFailed(f"the cluster has no worker. If it can grow, set {_AUTOSCALE} on its head")
    slots = sum(
        count * min(cpus // request.learner_cpus, node_gpus if request.learner_gpus else cpus)
        for (cpus, node_gpus), count in nodes.items()
    )
    require(
        request.cpus <= cores and request.learners <= slots,
        f"{key} asks for {request.cpus} cores and {request.learners * request.learner_gpus} GPUs a trial, as"
        f" {request.learners} learners of {request.learner_cpus} cores with {request.runners} runners each."
        f" The cluster has at most {cores} cores and {gpus} GPUs, with room for {slots} such learners. If it"
        f" can grow, set {_AUTOSCALE} on its head",
    )


def wait_for_worker(patience_s: float) -> None:
    """Make an autoscaling cluster start a worker if it has none, so that `check` tests more than its head."""
    if not ray.cluster_resources().get("CPU"):
        print("Waiting for the cluster to start a worker", flush=True)
        if not ray.wait([ray.remote(num_cpus=1)(lambda: None).remote()], timeout=patience_s)[0]:
            raise RunFailed(f"the cluster started no worker in {patience_s:g} s")


def _largest_cluster() -> Counter[tuple[int, int]]:
    """Count the possible nodes by (cores, GPUs). Ray knows only the live ones, so add the autoscaler's."""
    possible: Counter[tuple[int, int]] = Counter()
    for group in os.environ.get(_AUTOSCALE, "").lower().replace(",", " ").split():
        if not (match := re.fullmatch(r"(\d{1,6})x(\d{1,6})(?:x(\d{1,6}))?", group)):
            raise BadInput(f"{_AUTOSCALE} takes NODESxCORES or NODESxCORESxGPUS, such as 12x8, not {group!r}")
        nodes, cores, gpus = map(int, match.groups("0"))
        possible[cores, gpus] += nodes
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return possible | Counter((int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive)
