"""The resources that a trial requests, and whether the cluster can provide them."""

import math
import os
import re
from collections import Counter
from dataclasses import replace

import joblib
import ray
import torch

from aerograsp.pipeline.core.errors import BadInput, RunFailed, require
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.schema import ResourceRequest, Resources

_AUTOSCALE = "AEROGRASP_AUTOSCALE"
_CLUSTER_LEARNERS = 2  # a cluster is shared, so a trial takes more only on request
_LEARNER_COUNTS = (1, 2, 4, 8, 16)  # these divide the recipes' batches evenly, and more would gain nothing
_MIN_WORLDS_PER_PROCESS = 4
_SPEED_UP_EXPONENT = 0.55  # twice the learners train about 1.5 times as fast


def resources_for(requests: dict[str, ResourceRequest], kind: str, trials: int = 1) -> Resources:
    """Return the resources of a trial of this kind, if `trials` of them are ready to train side by side."""
    resources = _fitted(requests["teacher" if kind == "teacher" else "student"], trials)
    if kind == "evaluation":
        return Resources(learners=resources.cpus, learner_cpus=1, learner_gpus=0, runners=0)
    return resources


def _fitted(request: ResourceRequest, trials: int) -> Resources:
    """Choose the learners if the user has not. Without a cluster, ask for no more than this machine has."""
    resources, worlds = request
    most = max(worlds // (_MIN_WORLDS_PER_PROCESS * max(resources.runners, 1)), 1)
    if ray_address():
        return replace(resources, learners=resources.learners or min(_CLUSTER_LEARNERS, most))
    cores = joblib.cpu_count()
    learner_cpus = min(resources.learner_cpus, cores)
    room = max(cores // (learner_cpus + resources.runners), 1)
    learners = min(resources.learners, cores // learner_cpus) or _quickest_learners(room, most, trials)
    if resources.learner_gpus:
        learners = min(learners, torch.cuda.device_count())
    runners = min(resources.runners, cores // learners - learner_cpus)
    return replace(resources, learners=learners, learner_cpus=learner_cpus, runners=runners)


def _quickest_learners(room: int, most: int, trials: int) -> int:
    """Return the learners for each trial with which all finish soonest, if `room` learners fit at once."""

    def duration(learners: int) -> float:
        return math.ceil(trials / (room // learners)) / learners**_SPEED_UP_EXPONENT

    return min((count for count in _LEARNER_COUNTS if count <= min(room, most)), key=duration)


def require_capacity(requested: ResourceRequest, kind: str) -> None:
    """Refuse a request that no idle cluster could meet, since Tune would wait for it for ever."""
    key = f"{kind}.resources"
    if not ray_address():
        require(
            not requested.resources.learner_gpus or torch.cuda.is_available(),
            f"{key}.learner_gpus must be 0, since PyTorch finds no GPU here",
        )
        return
    request, nodes = _fitted(requested, trials=1), _largest_cluster()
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
