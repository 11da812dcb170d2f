"""Rendering a saved episode as a video. This runs in a subprocess, since a missing OpenGL can crash it."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import imageio
import mujoco
import numpy as np

from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.core.errors import RunFailed

_WIDTH, HEIGHT, STEPS_PER_FRAME = 640, 480, 2
PANELS_FILE = "panels.npy"
"""If this file is in the folder, it holds a picture to put beside each frame."""
FRAME_PERIOD_S = STEPS_PER_FRAME * CONTROL_PERIOD_S
_RENDER_TEST = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"


@cache
def opengl_backend() -> str | None:
    """Return the first OpenGL back end that works, or None."""
    defaults = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else [""]
    backends = [os.environ["MUJOCO_GL"]] if "MUJOCO_GL" in os.environ else defaults
    return next((name for name in backends if not _run_python(name, "-c", _RENDER_TEST).returncode), None)


def save_video(folder: Path) -> bool:
    """Render `scene.mjb` and `qpos.npy` into `video.mp4`. Return False if no OpenGL back end works."""
    if (backend := opengl_backend()) is None:
        return False
    if (process := _run_python(backend, "-m", __name__, str(folder))).returncode:
        cause = process.stderr.strip().rpartition("\n")[2] or f"status {process.returncode}"
        raise RunFailed(f"the video could not be rendered: {cause}")
    return True


def _run_python(backend: str, *args: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "MUJOCO_GL": backend}
    return subprocess.run([sys.executable, "-P", *args], env=environment, capture_output=True, text=True)


def _render(folder: Path) -> None:
    model = mujoco.MjModel.from_binary_path(str(folder / "scene.mjb"))
    # Without a GPU, multisampling would take two fifths of the time.
    model.vis.quality.shadowsize, model.vis.quality.offsamples = 2048, 0
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    camera.azimuth, camera.elevation = 115, -15
    panels = np.load(folder / PANELS_FILE, mmap_mode="r") if (folder / PANELS_FILE).exists() else None
    with (
        mujoco.Renderer(model, HEIGHT, _WIDTH) as renderer,
        imageio.get_writer(folder / "video.mp4", fps=1 / FRAME_PERIOD_S) as video,
    ):
        for number, qpos in enumerate(np.load(folder / "qpos.npy")[::STEPS_PER_FRAME]):
            data.qpos = qpos
            mujoco.mj_forward(model, data)
            base, target = data.body("base").xpos, data.body("object").xpos
            camera.lookat = 0.6 * base + 0.4 * target
            camera.distance = 0.6 + 0.9 * np.linalg.norm(base - target)
            renderer.update_scene(data, camera)
            frame = renderer.render()
            video.append_data(frame if panels is None else np.hstack([frame, panels[number]]))


if __name__ == "__main__":
    _render(Path(sys.argv[1]))
