"""The experiment: stages, training, evaluation, tracking and the command line."""

import os

# MLflow, onnxruntime and Ray read these on import. core/environment.py sets a command's other variables.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
