"""MLflow: the store, the runs of stages, and the registry of policies."""
