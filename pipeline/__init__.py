"""The experiment: stages, training, evaluation, tracking and the command line."""

import os

from .cluster.address import ray_address

# Ray, MLflow and onnxruntime read these on import, in the driver and in every worker.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    MLFLOW_HTTP_REQUEST_MAX_RETRIES="0",  # its own repeat a write blindly, and hold up Ctrl-C for minutes
    ORT_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_DISABLE_FAILURE_SIGNAL_HANDLER="1",  # it prints a stack trace at an ordinary SIGTERM
    RAY_ENABLE_AUTO_CONNECT="0",  # a stray call must not start Ray with its open defaults
)
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
if ray_address():
    os.environ.setdefault("RAY_AUTH_MODE", "token")
else:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too, this keeps Ray on loopback
# By default PyTorch's idle threads spin for milliseconds. That starves the physics threads.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
