"""What the notebooks display."""

import subprocess
import sys
import tempfile
from pathlib import Path

from IPython.display import Image, Video, display

from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.evaluation.plot import png
from aerograsp.pipeline.studies.findings import Findings

from .figures import learning_curves
from .lookup import Lookup


def watch(overrides: list[str]) -> None:
    """Run `aerograsp play` with these overrides, and display the episode's trace and video."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "aerograsp.pipeline", "play", *overrides, f"out={folder}"]
        played = subprocess.run(command, capture_output=True, text=True)
        require(not played.returncode, played.stderr.strip())
        print(played.stdout.rpartition("Saved in")[0] + played.stderr, end="")
        display(Image(Path(folder, "trace.png").read_bytes(), width=500))
        if (video := Path(folder, "video.mp4")).exists():
            display(Video(video.read_bytes(), embed=True, mimetype="video/mp4"))


def show_curves(findings: Findings, study: str) -> None:
    display(Image(png(learning_curves(Lookup(findings), study)), width=700))
