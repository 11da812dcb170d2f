"""`check` tests, in seconds, everything that a long run will need."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial

from tabulate import tabulate

from aerograsp.pipeline.cluster.capacity import require_capacity, resources_for, wait_for_worker
from aerograsp.pipeline.cluster.health import Probe, probe_nodes, require_health
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import without_secrets
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.evaluation.metadata import object_label, object_metadata
from aerograsp.pipeline.evaluation.plot import png
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import local_out, open_storage
from aerograsp.pipeline.tracking.address import server_uri
from aerograsp.pipeline.tracking.store import MlflowStore

from .robot_report import inspect_robot


def check(settings: Settings, env_configs: EnvConfigs) -> None:
    store, storage = MlflowStore(settings), open_storage(settings)
    _show_robot(settings, env_configs)
    print(f"Ray: {without_secrets(ray_address()) or 'private, on this machine'}")
    print(f"Storage: {storage.location()}\nMLflow: {store.name}")
    with shared_ray() if ray_address() else nullcontext():
        for kind in ("teacher", "student"):
            require_capacity(settings.requested_resources()[kind], kind)
            print(f"A {kind}'s trial takes {resources_for(settings.requested_resources(), kind).cpus} cores")
        if ray_address():
            wait_for_worker(settings.patience_s)
        tracking: dict[str, Probe] = {}
        if store.server:  # Nodes use their own credentials, so the driver's are not sent.
            tracking["tracking"] = partial(_ping, settings, store.name)
        nodes = probe_nodes(storage, tracking, local={"tracking": store.ping} if store.exists else {})
    rows = [
        {"node": node.name, "cores": node.cores or "", "GPUs": node.gpus or ""}
        | {probe: "FAILED" if fault else "ok" for probe, fault in node.faults.items()}
        for node in nodes
    ]
    print(f"\n{tabulate(rows, headers='keys')}", flush=True)
    require_health(nodes)


def _show_robot(settings: Settings, env_configs: EnvConfigs) -> None:
    env_config = env_configs.scored("nominal", with_cameras=True)
    lines, figure = inspect_robot(env_config, settings.conditions["dr"].thrust_to_weight[0])
    lines["Object"] = object_label(object_metadata(env_configs.scored_objects, settings.object))
    if not build_info().job:  # Nobody would see a picture that a job saved.
        out = local_out(settings, f"check-{digest_of(asdict(env_config))}")
        out.write("robot.png", png(figure, dpi=110))
        lines["Picture"] = out.location("robot.png")
    print(tabulate(lines.items(), tablefmt="plain"), end="\n\n", flush=True)


def _ping(settings: Settings, server: str) -> None:
    MlflowStore(settings, server_uri(server)).ping()
