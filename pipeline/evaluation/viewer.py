"""Replaying a saved episode in a loop in MuJoCo's viewer. Like video rendering, it runs in a subprocess."""

import os
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import mujoco
import numpy as np

from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.core.errors import RunFailed, require

_SPACE_KEY = 32


def require_a_screen() -> None:
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    require(sys.platform != "linux" or bool(display), "viewer=true needs a screen, and DISPLAY is not set")


def show(folder: Path) -> None:
    """Replay the episode that is saved in `folder` until the window is closed."""
    python = Path(sys.executable).with_name("mjpython") if sys.platform == "darwin" else sys.executable
    environment = {**os.environ, "MUJOCO_GL": "glfw"}
    if status := subprocess.run([python, "-P", "-m", __name__, folder], env=environment).returncode:
        raise RunFailed(f"MuJoCo's viewer ended with status {status}; the episode is in {folder}")


def _replay(folder: Path) -> None:
    from mujoco import viewer

    model = mujoco.MjModel.from_binary_path(str(folder / "scene.mjb"))
    data, poses = mujoco.MjData(model), cycle(np.load(folder / "qpos.npy"))
    keys: list[int] = []
    with viewer.launch_passive(model, data, key_callback=keys.append, show_right_ui=False) as window:
        window.cam.lookat, window.cam.distance, window.cam.elevation = [-0.3, 0, 0.9], 2.0, -15
        while window.is_running():
            if not keys.count(_SPACE_KEY) % 2:
                data.qpos = next(poses)
                mujoco.mj_forward(model, data)
            window.sync()
            time.sleep(CONTROL_PERIOD_S)
    os._exit(0)  # the viewer's rendering thread can crash an ordinary exit


if __name__ == "__main__":
    _replay(Path(sys.argv[1]))
