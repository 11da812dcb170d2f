"""Every row, measured in turn. Each side runs in a fresh process, on the cores that the row gives it."""

import importlib
import multiprocessing
import os
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def _run(name: str, cores: int, arguments: tuple[int, ...]) -> tuple[Any, float]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])  # before PyTorch counts them
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    importlib.import_module("aerograsp.pipeline")  # its settings must precede any import of Ray
    module, function = name.split(".")
    result = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _measure(name: str, cores: int, *arguments: int) -> tuple[Any, float]:
    """What the function returns, and its process's peak memory in MiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, name, cores, arguments).result()


def rows() -> Iterator[tuple[str, dict[str, float]]]:
    for name in ("env_vs_physics", "encoder_vs_dense", "cameras_vs_render"):
        yield name, dict(zip(("ours", "peer"), _measure(f"parts.{name}", 1)[0], strict=True))

    for peer in ("rsl_rl", "sb3", "rllib"):
        yield (
            f"train_vs_{peer}",
            {"ours": _measure("ours.teacher", 2)[0], "peer": _measure(f"peers.{peer}", 2)[0]},
        )

    ours, memory = _measure("ours.teacher", 2)
    yield "two_cores_vs_one", {"ours": ours, "peer": _measure("ours.teacher", 1)[0]}
    large, large_memory = _measure("ours.teacher", 2, 2560)
    yield "ten_times_the_worlds", {"ours": large, "peer": ours, "ours_mib": large_memory, "peer_mib": memory}
    (large, large_memory), (small, memory) = (_measure("ours.student", 2, shards) for shards in (40, 4))
    yield "ten_times_the_data", {"ours": large, "peer": small, "ours_mib": large_memory, "peer_mib": memory}
