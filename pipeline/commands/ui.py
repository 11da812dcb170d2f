"""`ui`: MLflow's own interface on the home's store."""

import os
import sys

from aerograsp.pipeline.experiment.tracking import existing_store_uri
from aerograsp.pipeline.folders import user_path
from aerograsp.pipeline.settings.schema import Settings


def ui(settings: Settings) -> None:
    uri = existing_store_uri(user_path(settings.home))
    print(f"Open http://127.0.0.1:{settings.port} and stop with Ctrl-C", flush=True)
    options = [
        "--backend-store-uri",
        uri,
        "--host",
        "127.0.0.1",
        "--port",
        str(settings.port),
        "--workers",
        "1",
    ]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(
        sys.executable,
        [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts", *options],
        environment,
    )
