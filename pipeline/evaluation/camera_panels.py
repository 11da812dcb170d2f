"""Pictures of what the cameras saw in an episode, with the points that the policy got."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.sensors.cameras import SLOTS
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.utils.arrays import Array

from .video import HEIGHT, STEPS_PER_FRAME

_WIDTH, _CAPTION_HEIGHT, _FARTHEST_M, _POINT_RADIUS = 432, 26, 1.5, 2
_OBJECT_COLOUR, _POINT_COLOUR = (70, 130, 230), (255, 190, 0)


class CameraPanels:
    """A recorder of one picture for each frame of the video, with the cameras one above the other."""

    def __init__(self, uses_cameras: bool) -> None:
        self._uses_cameras = uses_cameras
        self.frames: list[Array] = []

    def record(self, simulation: Simulation, observation: Observation) -> None:
        if simulation.rng.step[0] % STEPS_PER_FRAME:
            return
        frame, height = Image.new("RGB", (_WIDTH, HEIGHT)), HEIGHT // len(simulation.cameras)
        for number, name in enumerate(simulation.cameras):
            picture, caption = self._panel(simulation, observation, name)
            top, text = number * height + 1, _caption_picture(caption)
            frame.paste(picture.resize((_WIDTH, height - 2), Image.Resampling.BILINEAR), (0, top))
            frame.paste(text, (0, top), mask=text)
        self.frames.append(np.asarray(frame))

    def _panel(self, simulation: Simulation, observation: Observation, name: str) -> tuple[Image.Image, str]:
        camera = simulation.cameras[name]
        if self._uses_cameras:
            first = list(simulation.cameras).index(name) * SLOTS
            slots = slice(first, first + SLOTS)
            points = observation["points"][slots][observation["valid"][slots]]
            caption = f"{name} camera: {len(points)} points"
        else:
            points, caption = observation["surface"], f"{name} camera, with the teacher's surface points"
        picture = _depth_picture(*camera.image())
        draw = ImageDraw.Draw(picture)
        for pixel in camera.pixels_of(points, simulation.now.state).clip(-10, 10_000):
            draw.circle(tuple(pixel), _POINT_RADIUS, fill=_POINT_COLOUR)
        return picture, caption


class RuntimePanels(CameraPanels):
    """These panels mark the pixels that the exported runtime last took for the target."""

    def __init__(self) -> None:
        super().__init__(uses_cameras=True)
        self._masks: dict[str, Array] = {}

    def take_masks(self, runtime: Any) -> None:
        self._masks = runtime.masks

    def _panel(self, simulation: Simulation, observation: Observation, name: str) -> tuple[Image.Image, str]:
        depth, _ = simulation.cameras[name].true_image(0)
        picture = _depth_picture(depth, np.zeros(depth.shape, bool))
        if name in self._masks:
            # Near the target, the pixels are too sparse a sample to be seen one by one.
            marks = Image.fromarray(self._masks[name]).convert("L").filter(ImageFilter.MaxFilter(3))
            picture.paste(_POINT_COLOUR, mask=marks)
        return picture, f"{name} camera, with the runtime's pixels of the target"


def _depth_picture(depth: Array, mask: Array) -> Image.Image:
    """Draw near things light and far ones dark, and the object's pixels in colour."""
    grey = 230 - 200 * np.minimum(depth / _FARTHEST_M, 1)
    picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
    picture.paste(_OBJECT_COLOUR, mask=Image.fromarray(mask))
    return picture


@lru_cache(maxsize=256)
def _caption_picture(caption: str) -> Image.Image:
    """Draw outlined text on a transparent strip. It is cached, since the outline is slow to draw."""
    strip = Image.new("RGBA", (_WIDTH, _CAPTION_HEIGHT))
    ImageDraw.Draw(strip).text((6, 4), caption, "white", font_size=14, stroke_width=2, stroke_fill="black")
    return strip
