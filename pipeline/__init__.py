"""The experiment: stages, training, evaluation, tracking and the command line."""

import os

# Ray and MLflow read these on import, in the driver and in every worker.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on Linux too, this keeps Ray on loopback
    RAY_DISABLE_FAILURE_SIGNAL_HANDLER="1",  # it prints a stack trace at an ordinary SIGTERM
    RAY_ENABLE_AUTO_CONNECT="0",  # a stray call must not start Ray with its open defaults
)
# By default PyTorch's idle threads spin for milliseconds. That starves the physics threads.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
