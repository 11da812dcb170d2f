"""What the report makes of a film: a strip of frames, an animation and the trace's plot."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.evaluation.plot import plot_trace
from aerograsp.pipeline.evaluation.video import FRAME_PERIOD_S
from aerograsp.pipeline.studies.findings import Measurement
from aerograsp.pipeline.studies.tracker import StudyTracker

_STRIP_FRAMES = 6


@dataclass(frozen=True)
class StoredVideo:
    run_id: str
    title: str
    trace: pd.DataFrame
    video: bytes | None
    """None if it was made without OpenGL."""

    @classmethod
    def fetch(cls, study_tracker: StudyTracker, film: Measurement) -> "StoredVideo | None":
        if not (trace := study_tracker.artifact(film.run_id, "trace.csv")):
            return None
        end = next(termination for termination in TERMINATIONS if film.figures[f"end/{termination}"])
        title = "Seed {seed:.0f}, episode {episode:.0f}: {0} after {seconds:.2f} s".format(
            end, **film.figures
        )
        return cls(
            film.run_id,
            title,
            pd.read_csv(io.BytesIO(trace)),
            study_tracker.artifact(film.run_id, "video.mp4"),
        )

    def plot(self) -> Figure:
        return plot_trace(self.trace, self.title)

    def strip(self) -> bytes:
        """A JPEG of evenly spaced frames, from the start to the end."""
        frames = self._frames()
        chosen = frames[np.linspace(0, len(frames) - 1, _STRIP_FRAMES).round().astype(int)]
        return imageio.imwrite("<bytes>", np.hstack(list(chosen)), extension=".jpg", quality=80)

    def animation(self) -> bytes:
        """A GIF at half the frame rate, in real time."""
        duration_ms = 2000 * FRAME_PERIOD_S
        return imageio.imwrite("<bytes>", self._frames()[::2], extension=".gif", duration=duration_ms, loop=0)

    def _frames(self) -> Array:
        """At half size."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "video.mp4")
            path.write_bytes(self.video or b"")
            return np.array([Image.fromarray(frame).reduce(2) for frame in imageio.imiter(path)])
