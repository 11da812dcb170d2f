"""The depth cameras, the state estimator and their faults."""
