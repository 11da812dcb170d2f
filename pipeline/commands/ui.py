"""`ui` serves the MLflow UI on the store in `home=`."""

import os
import sys

from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.tracking.store import MlflowStore


def ui(settings: Settings, env_configs: EnvConfigs) -> None:
    store = MlflowStore.existing(settings)
    if store.server:
        print(f"The runs are on the server that MLFLOW_TRACKING_URI names: open {store.ui}")
        return
    store.ping()
    print(f"Open {store.ui} and stop with Ctrl-C", flush=True)
    options = ["--backend-store-uri", store.uri, "--host=127.0.0.1", f"--port={settings.port}", "--workers=1"]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts", *options]
    os.execve(sys.executable, command, environment)
