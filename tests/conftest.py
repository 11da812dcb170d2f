import os
from ctypes.util import find_library

# Before mujoco is imported, which fails if it is told to use a library that is missing.
os.environ.setdefault("MUJOCO_GL", "osmesa" if find_library("OSMesa") else "disable")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1")
# Or the tests would promote their policies in your lab.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("RAY_ADDRESS", None)

import pytest
from hypothesis import settings

from aerograsp.pipeline.core.environment import set_command_environment

set_command_environment()  # many tests call a command's parts directly

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache_and_folder(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("work"))  # The default home is under the working directory.
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def pytest_collection_modifyitems(items):
    """Put the longest files first, so that the other process has the rest to do meanwhile."""
    items.sort(key=lambda item: item.path.name not in ("test_reproduce.py", "test_commands.py"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("opengl") and os.environ["MUJOCO_GL"] == "disable":
        give_up = pytest.fail if os.environ.get("AEROGRASP_TESTS_NEED_OPENGL") else pytest.skip
        give_up("MuJoCo's renderer needs OpenGL: apt install libosmesa6, or set MUJOCO_GL")
