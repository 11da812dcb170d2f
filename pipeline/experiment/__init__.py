"""Running stages as Tune jobs and tracking them in MLflow."""
