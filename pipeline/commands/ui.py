"""`ui` serves the MLflow UI on the store in `home=`."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from aerograsp.pipeline.core.display import live_status, with_elapsed_time
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.tracking.store import MlflowStore

_HOST = "127.0.0.1"


def ui(settings: Settings, env_configs: EnvConfigs) -> None:
    store = MlflowStore.existing(settings)
    address = store.retry(store.runs_page)
    if store.server:
        print(f"The runs are on the server that MLFLOW_TRACKING_URI names: open {address}")
        return
    try:
        socket.create_server((_HOST, settings.port)).close()
    except OSError as error:
        raise BadInput(
            f"cannot use the port {settings.port} ({os.strerror(error.errno or 0)}); choose another port="
        ) from error
    options = [
        f"--backend-store-uri={store.uri}",
        f"--host={_HOST}",
        f"--port={settings.port}",
        "--workers=1",
    ]
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--app-name=aerograsp",
        "--no-serve-artifacts",
        *options,
    ]
    with tempfile.TemporaryDirectory(prefix="aerograsp-") as scratch, tempfile.TemporaryFile("w+") as output:
        environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "TMPDIR": scratch}
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            with live_status(with_elapsed_time("Starting MLflow")):
                while server.poll() is None and not _answers(settings.port):
                    time.sleep(0.1)
            if server.poll() is None:
                print(f"Open {address} and stop with Ctrl-C", flush=True)
            server.wait()
        except KeyboardInterrupt:
            _stop(server)
            return
        output.seek(0)
        raise RunFailed(f"MLflow's server stopped: {''.join(output.read().strip().splitlines()[-1:])}")


def _answers(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0


def _stop(server: subprocess.Popen[bytes]) -> None:
    """End the server, and the process that it starts to answer requests."""
    processes = [parent := psutil.Process(server.pid), *parent.children(recursive=True)]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    psutil.wait_procs(processes, timeout=10)
