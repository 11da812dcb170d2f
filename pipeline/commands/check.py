"""`check`: all that a long run will need, tried in seconds."""

import io
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial

from tabulate import tabulate

from aerograsp.pipeline.cluster.address import ray_address
from aerograsp.pipeline.cluster.capacity import require_room, resources_for, wake_a_worker
from aerograsp.pipeline.cluster.health import Probe, examine, require_health
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.cluster.shipment import shipment
from aerograsp.pipeline.errors import without_secrets
from aerograsp.pipeline.evaluation.subject import object_facts, object_label
from aerograsp.pipeline.experiment.stage import digest_of
from aerograsp.pipeline.inspection import inspect_robot
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.settings.worlds import scored_world
from aerograsp.pipeline.storage.places import local_out, open_storage
from aerograsp.pipeline.tracking.address import server_uri
from aerograsp.pipeline.tracking.store import Store


def check(settings: Settings) -> None:
    store, storage = Store(settings), open_storage(settings)
    _show_robot(settings)
    print(f"Ray: {without_secrets(ray_address()) or 'private, on this machine'}")
    print(f"Storage: {storage.location()}\nMLflow: {store.name}")
    with shared_ray() if ray_address() else nullcontext():
        for package in ("teacher", "student"):
            require_room(settings, package)
            print(f"A {package}'s trial takes {resources_for(settings, package).cpus} cores")
        if ray_address():
            wake_a_worker(settings.patience_s)
        # Nodes use their own credentials, so ours stay here.
        tracking: dict[str, Probe] = (
            {"tracking": partial(_ping, settings, store.name)} if store.server else {}
        )
        nodes = examine(storage, tracking, own={"tracking": store.ping} if store.exists else {})
    rows = [
        {"node": node.name, "cores": node.cores or "", "GPUs": node.gpus or ""}
        | {probe: "FAILED" if fault else "ok" for probe, fault in node.faults.items()}
        for node in nodes
    ]
    print(f"\n{tabulate(rows, headers='keys')}", flush=True)
    require_health(nodes)


def _show_robot(settings: Settings) -> None:
    world = scored_world(settings, "nominal", with_cameras=True)
    facts, picture = inspect_robot(world, settings.conditions["dr"].thrust_to_weight[0])
    facts["Object"] = object_label(object_facts(settings))
    if not shipment().job:  # whose files nobody would see
        out, image = local_out(settings, f"check-{digest_of(asdict(world))}"), io.BytesIO()
        picture.savefig(image, format="png", dpi=110)
        out.write("robot.png", image.getvalue())
        facts["Picture"] = out.location("robot.png")
    print(tabulate(facts.items(), tablefmt="plain"), end="\n\n", flush=True)


def _ping(settings: Settings, server: str) -> None:
    Store(settings, server_uri(server)).ping()
