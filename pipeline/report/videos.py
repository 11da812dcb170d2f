"""A stored video of an episode with its trace. The report shows it as a strip of frames and as a GIF."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pandas as pd
from PIL import Image

from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.evaluation.video import FRAME_PERIOD_S
from aerograsp.pipeline.studies.findings import EvalResult
from aerograsp.pipeline.tracking.store import MlflowStore

_STRIP_FRAMES = 6


@dataclass(frozen=True)
class StoredVideo:
    run_id: str
    title: str
    trace: pd.DataFrame
    video: bytes | None
    """The MP4 file, or None if the episode was recorded without OpenGL."""

    @classmethod
    def fetch(cls, store: MlflowStore, result: EvalResult) -> "StoredVideo | None":
        if not (trace := store.get(result.run_id, "trace.csv")):
            return None
        metrics = result.metrics
        end = next(name.removeprefix("end/") for name in metrics if name.startswith("end/") and metrics[name])
        title = "Seed {seed:.0f}, episode {episode:.0f}: {0} after {seconds:.2f} s".format(end, **metrics)
        video = store.get(result.run_id, "video.mp4")
        return cls(result.run_id, title, pd.read_csv(io.BytesIO(trace)), video)

    def strip(self) -> bytes:
        """Return a JPEG of evenly spaced frames, from the start to the end."""
        frames = self._frames()
        chosen = frames[np.linspace(0, len(frames) - 1, _STRIP_FRAMES).round().astype(int)]
        return imageio.imwrite("<bytes>", np.hstack(list(chosen)), extension=".jpg", quality=80)

    def animation(self) -> bytes:
        """Return a GIF that plays in real time, at half the frame rate."""
        duration_ms = 2000 * FRAME_PERIOD_S
        return imageio.imwrite("<bytes>", self._frames()[::2], extension=".gif", duration=duration_ms, loop=0)

    def _frames(self) -> Array:
        """Decode the video's frames at half size."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "video.mp4")
            path.write_bytes(self.video or b"")
            return np.array([Image.fromarray(frame).reduce(2) for frame in imageio.imiter(path)])
