"""`play` records one episode of a policy in this process, without Ray."""

import sys
import tempfile
import textwrap
from pathlib import Path

import torch

from aerograsp.pipeline.evaluation.metadata import (
    describe,
)
from aerograsp.pipeline.evaluation.plot import plot_trace
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.evaluation.video import save_video
from aerograsp.pipeline.evaluation.viewer import require_a_screen, show
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings

from .evaluate import prepare

_TITLE_WIDTH = 70  # characters


def play(settings: Settings, env_configs: EnvConfigs) -> None:
    seed = settings.eval_seeds[0]
    if settings.viewer:
        require_a_screen()
    policy, cell, metadata, out = prepare(settings, env_configs, f"play-{seed}-{settings.episode}")
    torch.set_num_threads(1)
    recording = record_episode(policy, cell.env_config, seed, settings.episode)
    seconds = recording.trace["t"].iloc[-1]
    title = f"Seed {seed}, episode {settings.episode}: {recording.end} after {seconds:.2f} s"
    print(title)
    with tempfile.TemporaryDirectory() as scratch:
        recording.save(folder := Path(scratch))
        plot = plot_trace(recording.trace, f"{title}\n{textwrap.fill(describe(metadata), _TITLE_WIDTH)}")
        plot.savefig(folder / "trace.png", dpi=120)
        out.discard("video.mp4")  # An earlier run's video would show another episode.
        for path in folder.iterdir():
            out.write(path.name, path.read_bytes())
        if save_video(folder):
            out.write("video.mp4", (folder / "video.mp4").read_bytes())
        else:
            print("No video without OpenGL. On Debian or Ubuntu: apt install libosmesa6", file=sys.stderr)
    print(f"Saved in {out.location()}", flush=True)
    if settings.viewer:
        show(out.root)
