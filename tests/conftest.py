import os

os.environ.setdefault("MUJOCO_GL", "osmesa")  # before mujoco is imported
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1")
# Or the tests would promote their policies in your lab.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("RAY_ADDRESS", None)

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest file first, so that the other process has the rest to do meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_reproduce.py")
