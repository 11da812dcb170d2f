"""What the notebooks display."""

import tempfile
from pathlib import Path

from IPython.display import Image, Video, display

from aerograsp.pipeline.commands.inspect import play
from aerograsp.pipeline.invocation import command_settings
from aerograsp.pipeline.studies.findings import Findings

from . import figures
from .lookup import Lookup


def watch(words: list[str]) -> None:
    """The episode that `aerograsp play` flies with these words."""
    with tempfile.TemporaryDirectory() as folder:
        play(command_settings("play", [*words, f"out={folder}"]))
        display(Image(Path(folder, "trace.png").read_bytes(), width=500))
        if (video := Path(folder, "video.mp4")).exists():
            display(Video(video.read_bytes(), embed=True, mimetype="video/mp4"))


def show_curves(findings: Findings, study: str) -> None:
    display(Image(figures.png(figures.learning_curves(Lookup(findings), study)), width=700))
