"""`bench` runs the checkout's benchmarks, which are not installed with the package."""

import importlib
import json
import os
import sys
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec

from aerograsp.pipeline.core.build_info import ROOT
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import local_out

_PEERS = ("rsl_rl", "sb3_contrib")


def bench(settings: Settings, env_configs: EnvConfigs) -> None:
    require((ROOT / "benchmarks").is_dir(), "bench needs a checkout of aerograsp: run `make bench` in one")
    require(all(map(find_spec, _PEERS)), "bench needs rsl_rl and sb3_contrib: `make bench` installs them")
    require(
        "MUJOCO_GL" in os.environ or bool(find_library("OSMesa")),
        "bench needs OpenGL: set MUJOCO_GL, or on Debian or Ubuntu apt install libosmesa6",
    )
    out = local_out(replace(settings, out=settings.out or "."), "")
    sys.path.insert(0, str(ROOT))
    # Ray's workers import the benchmarks too.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    rows = {}
    for name, row in importlib.import_module("benchmarks.suite").rows(
        settings.bench.rows, settings.bench.against
    ):
        rows[name] = row
        out.write("bench.json", json.dumps(rows, indent=2).encode())
        ours, peer = row["ours"], row["peer"]
        print(f"{name:22} ours {_rate(ours)}   peer {_rate(peer)}   ratio {ours / peer:6.2f}", flush=True)
    print(f"Saved in {out.location('bench.json')}")


def _rate(per_second: float) -> str:
    """Show a low rate, which is a whole command's, as its duration."""
    return f"{per_second:9.0f}/s" if per_second > 10 else f"{1 / per_second:9.2f} s"
