"""The exported runtime as an agent. It gets only whole depth images and the robot's state."""

import importlib.util
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy import ndimage

from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.sensors.depth_images import DEPTH_SCALE_M, DepthStream
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.training.agents import Act
from aerograsp.policies.networks.policy import InputTerm

from .export_files import RUNTIME_FILE


@dataclass(frozen=True)
class RuntimeAgent:
    files: dict[str, bytes]
    """The files of the export."""
    true_masks: bool
    """Whether every frame comes with the target's mask. If not, the runtime gets one click."""
    extra_terms: tuple[InputTerm, ...]
    """The terms that a task or a plugin adds, each of which has its own key."""
    on_step: Callable[[Any], None] | None = None
    """This is called with each world's runtime after its step."""
    uses_cameras = True

    @property
    def observation_keys(self) -> list[str]:
        return [term.key for term in self.extra_terms]

    def begin(self, simulation: Simulation) -> Act:
        with tempfile.TemporaryDirectory() as folder:
            for name, data in self.files.items():
                Path(folder, name).write_bytes(data)
            module = _load_module(Path(folder, RUNTIME_FILE))
            runtimes = [module.Runtime(folder) for _ in simulation.rng.step]
        flights = [
            RuntimeFlight(module, runtime, simulation, world, self.true_masks)
            for world, runtime in enumerate(runtimes)
        ]

        def act(observation: Observation, running: Array) -> Array:
            actions = []
            for row, world in enumerate(running):
                actions.append(
                    flights[world].act({key: observation[key][row] for key in self.observation_keys})
                )
                if self.on_step:
                    self.on_step(runtimes[world])
            return np.array(actions)

        return act


def clicked_pixel(mask: Array) -> tuple[int, int]:
    """Return the column and the row of the pixel that lies furthest inside the mask."""
    row, column = np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape)
    return int(column), int(row)


class RuntimeFlight:
    """One world's episode, flown by a `runtime` whose message classes are those of `module`."""

    def __init__(
        self, module: Any, runtime: Any, simulation: Simulation, world: int, true_masks: bool
    ) -> None:
        self._module, self._runtime, self._simulation, self._world = module, runtime, simulation, world
        self._streams = {
            name: DepthStream(simulation.cameras[name], world, simulation.parameters, simulation.rng)
            for name in runtime.manifest["envelope"]["cameras"]
            if name in (simulation.config.cameras or ())
        }
        self._true_masks, self._has_target = true_masks, true_masks
        self._joint_targets = simulation.now.state.arm[world]

    def act(self, extra: Observation) -> Array:
        simulation, worlds = self._simulation, np.array([self._world])
        truth, estimator = simulation.now.state, simulation.estimator
        state = self._module.State(
            *np.split(estimator.motion(worlds, truth)[0], 3),
            estimator.altitude(worlds, truth)[0, 0],
            truth.arm[self._world],
            truth.fingers[self._world],
            goal=extra.get("goal"),
            extra=extra,
        )
        try:
            return self._as_action(self._runtime.step(state, self._frames()))
        except ValueError:  # On a robot, the autopilot would now take over.
            simulation.task.clutter.given_up[self._world] = True  # type: ignore[attr-defined]
            return simulation.previous_action[self._world]

    def _frames(self) -> dict[str, Any]:
        frames = {}
        for number, (name, stream) in enumerate(self._streams.items()):
            if image := stream.step():
                if not self._has_target and number == 0 and image.mask.any():
                    self._runtime.select(name, *clicked_pixel(image.mask))
                    self._has_target = True
                intrinsics = self._runtime.manifest["cameras"][name]["intrinsics"]
                mask = image.mask if self._true_masks else None
                frames[name] = self._module.Frame(image.depth, mask, intrinsics, image.age_s, DEPTH_SCALE_M)
        return frames if self._has_target else {}

    def _as_action(self, command: Any) -> Array:
        scales = self._runtime.manifest["action"]
        joints = (command.joint_targets - self._joint_targets) / (
            scales["joint_speed_rad_s"] * self._runtime.period_s
        )
        self._joint_targets, rates = command.joint_targets, command.body_rate / scales["body_rate_rad_s"]
        return np.array([2 * command.throttle - 1, *rates, *joints, -1 if command.close else 1])


def _load_module(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"exported_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # Dataclasses look it up there.
    spec.loader.exec_module(module)
    return module
