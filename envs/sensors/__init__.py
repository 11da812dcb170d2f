"""The depth cameras and their faults."""
