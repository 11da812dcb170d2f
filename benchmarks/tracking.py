"""The speed of the runtime's step with the tracker, and the tracker's accuracy on recorded depth images.

Run `python -m benchmarks.tracking [FOLDER FX FY CX CY]`. The folder holds pairs of `NAME-depth.png`, in
millimetres, and `NAME-labels.png`, with 0 for the background and another value for each object.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np

from aerograsp.envs.mdp.terminations import RUNNING
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.core.text_table import text_table
from aerograsp.pipeline.evaluation.export_files import export_files
from aerograsp.pipeline.evaluation.runtime_agent import RuntimeFlight, clicked_pixel
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.policies import runtime
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.runtime.gripper_filter import GripperFilter
from aerograsp.policies.runtime.kinematics import Pose
from aerograsp.policies.runtime.selection import Selection
from aerograsp.policies.runtime.tracker import Tracker
from aerograsp.policies.runtime.views import View

_EPISODES, _DEPTH_RANGE_M = 20, [0.2, 3.0]
# A recorded camera's pose is unknown, so it is taken to look straight ahead, with the gripper out of sight.
_LEVEL_CAMERA = Pose(np.zeros(3), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_GRIPPER_BEHIND = Pose(np.array([-1.0, 0, 0]), np.eye(3))


class _TimedRuntime(runtime.Runtime):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.durations_s: list[float] = []
        """The duration of each step that had a new frame from every camera."""

    def step(self, state: runtime.State, frames: Any, elapsed_s: float | None = None) -> runtime.Command:
        began_s = time.perf_counter()
        command = super().step(state, frames, elapsed_s)
        if len(frames) == len(self.manifest["cameras"]):
            self.durations_s.append(time.perf_counter() - began_s)
        return command


def step_times_ms(episodes: int) -> tuple[Array, GripperFilter]:
    """Fly the generalist from a click. Return its steps' times, and the filter of its gripper."""
    settings = load_settings(["grasp=contact", "object.shape=procedural", "position_input=displacement"])
    env_config = EnvConfigs.of(settings).scored("dr_camera", with_cameras=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in export_files(shipped_policies()["generalist"].read_bytes(), env_config).items():
            Path(folder, name).write_bytes(data)
        timed = _TimedRuntime(folder)
    simulation = Simulation(replace(env_config, clutter=True), 1, keys=())
    for episode in range(episodes):
        simulation.reset(np.array([0]), np.array([episode]))
        timed.reset()
        flight = RuntimeFlight(runtime, timed, simulation, world=0, true_masks=False)
        while simulation.step(flight.act({})[None])[1][0] == RUNNING:
            pass
    return 1000 * np.array(timed.durations_s), GripperFilter(timed.manifest["gripper"])


def click_scores(folder: Path, intrinsics: Array, gripper: GripperFilter) -> Iterator[dict[str, str]]:
    """Click on each labelled object. Yield the mask's precision and recall over the pixels with depth."""
    for path in sorted(folder.glob("*-depth.png")):
        name = path.name.removesuffix("-depth.png")
        depth, labels = imageio.imread(path), imageio.imread(folder / f"{name}-labels.png")
        frame = runtime.Frame(depth, None, intrinsics, depth_scale_m=0.001)
        view = View("body", frame, intrinsics, _DEPTH_RANGE_M, _LEVEL_CAMERA, _GRIPPER_BEHIND, np.zeros(2))
        for label in np.unique(labels[labels > 0]):
            truth = (labels == label) & (depth > 0)
            tracker = Tracker(gripper, Selection("body", *clicked_pixel(truth)), np.random.default_rng(0))
            is_right = truth.ravel()[tracker.find(view)]
            yield {
                "Frame": name,
                "Label": str(label),
                "Precision": f"{is_right.sum() / max(len(is_right), 1):.3f}",
                "Recall": f"{is_right.sum() / truth.sum():.3f}",
            }


def main(*arguments: str) -> None:
    times_ms, gripper = step_times_ms(_EPISODES)
    median, p99, longest = np.percentile(times_ms, [50, 99, 100])
    print(
        f"{len(times_ms)} steps: mean {times_ms.mean():.1f} ms, median {median:.1f}, p99 {p99:.1f}, max"
        f" {longest:.1f}"
    )
    if arguments:
        folder, *intrinsics = arguments
        print(text_table(list(click_scores(Path(folder), np.array(intrinsics, float), gripper))))


if __name__ == "__main__":
    main(*sys.argv[1:])
