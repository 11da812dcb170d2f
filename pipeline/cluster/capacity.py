"""What a trial asks for, and whether there is room for it."""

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
    """Off a cluster, less than is wanted where the machine has less."""
    wanted = requested["teacher" if kind == "teacher" else "student"]
    if kind == "evaluation":
        wanted = Resources(learners=wanted.cpus, learner_cpus=1, learner_gpus=0, runners=0)
    if ray_address():
        return wanted
    cores = joblib.cpu_count()
    learner_cpus = min(wanted.learner_cpus, cores)
    learners = min(wanted.learners, cores // learner_cpus)
    if wanted.learner_gpus:
        learners = min(learners, torch.cuda.device_count())
    runners = min(wanted.runners, cores // learners - learner_cpus)
    return replace(wanted, learners=learners, learner_cpus=learner_cpus, runners=runners)


def require_room(wanted: Resources, kind: str) -> None:
    """Tune would wait for ever for what is not there. What others are using now counts as there."""
    key = f"{kind}.resources"
    if not ray_address():
        require(
            not wanted.learner_gpus or torch.cuda.is_available(),
            f"{key}.learner_gpus must be 0, since PyTorch finds no GPU here",
        )
        return
    nodes = _largest_cluster()
    cores, gpus = (sum(size[i] * count for size, count in nodes.items()) for i in (0, 1))
    if not cores:
        raise RunFailed(f"the cluster has no worker. If it can grow, set {_AUTOSCALE} on its head")
    seats = sum(
        count * min(cpus // wanted.learner_cpus, own if wanted.learner_gpus else cpus)
        for (cpus, own), count in nodes.items()
    )
    require(
        wanted.cpus <= cores and wanted.learners <= seats,
        f"{key} asks for {wanted.cpus} cores and {wanted.learners * wanted.learner_gpus} GPUs a trial, as"
        f" {wanted.learners} learners of {wanted.learner_cpus} cores with {wanted.runners} runners each. The"
        f" cluster has at most {cores} cores and {gpus} GPUs, with room for {seats} such learners. If it"
        f" can grow, set {_AUTOSCALE} on its head",
    )


def wake_a_worker(patience_s: float) -> None:
    """A cluster that scales may have none up, and `check` would then try the head alone."""
    if not ray.cluster_resources().get("CPU"):
        print("Waiting for the cluster to start a worker", flush=True)
        if not ray.wait([ray.remote(num_cpus=1)(lambda: None).remote()], timeout=patience_s)[0]:
            raise RunFailed(f"the cluster started no worker in {patience_s:g} s")


def _largest_cluster() -> Counter[tuple[int, int]]:
    """How many nodes there can be with each number of cores and GPUs. Ray knows only those that are up."""
    possible: Counter[tuple[int, int]] = Counter()
    for group in os.environ.get(_AUTOSCALE, "").lower().replace(",", " ").split():
        if not (found := re.fullmatch(r"(\d{1,6})x(\d{1,6})(?:x(\d{1,6}))?", group)):
            raise BadInput(f"{_AUTOSCALE} takes NODESxCORES or NODESxCORESxGPUS, such as 12x8, not {group!r}")
        nodes, cores, gpus = map(int, found.groups("0"))
        possible[cores, gpus] += nodes
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return possible | Counter((int(each.get("CPU", 0)), int(each.get("GPU", 0))) for each in alive)
