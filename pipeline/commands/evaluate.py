"""`evaluate` and `play` run one policy in this process, without Ray."""

import json
import sys
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import torch

from aerograsp.pipeline.core.digests import as_record, digest_of
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.metadata import (
    Metadata,
    describe,
    env_metadata,
    policy_label,
    policy_metadata,
)
from aerograsp.pipeline.evaluation.plot import plot_trace
from aerograsp.pipeline.evaluation.summary import summarise
from aerograsp.pipeline.evaluation.table import markdown
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.evaluation.video import save_video
from aerograsp.pipeline.evaluation.viewer import require_a_screen, show
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import local_out
from aerograsp.policies.files import weights_digest
from aerograsp.policies.networks.policy import Policy

SUMMARY_FORMAT_VERSION = 1
_TITLE_WIDTH = 70  # characters


def evaluate(settings: Settings, env_configs: EnvConfigs) -> None:
    policy, cell, subject, out = _prepare(settings, env_configs, "evaluate")
    episodes = cell.score(policy)
    out.write(EPISODES_FILE, episodes.to_csv(index=False).encode())
    metrics = summarise(episodes)
    summary = {
        "version": SUMMARY_FORMAT_VERSION,
        "scored": subject,
        "weights": weights_digest(policy),
        "cell": as_record(cell),
        **metrics,
    }
    out.write("summary.json", json.dumps(summary, indent=2).encode())
    label = policy_label(subject | {"policy": Path(settings.policy).name.removesuffix(".safetensors")})
    print(markdown(pd.DataFrame([{"policy": label, "condition": settings.condition, **metrics}])))
    print(f"Saved in {out.location()}")


def play(settings: Settings, env_configs: EnvConfigs) -> None:
    seed = settings.eval_seeds[0]
    if settings.viewer:
        require_a_screen()
    policy, cell, subject, out = _prepare(settings, env_configs, f"play-{seed}-{settings.episode}")
    torch.set_num_threads(1)
    recording = record_episode(policy, cell.env_config, seed, settings.episode)
    seconds = recording.trace["t"].iloc[-1]
    title = f"Seed {seed}, episode {settings.episode}: {recording.end} after {seconds:.2f} s"
    print(title)
    with tempfile.TemporaryDirectory() as scratch:
        recording.save(folder := Path(scratch))
        plot = plot_trace(recording.trace, f"{title}\n{textwrap.fill(describe(subject), _TITLE_WIDTH)}")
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


def _prepare(
    settings: Settings, env_configs: EnvConfigs, label: str
) -> tuple[Policy, Cell, Metadata, Folder]:
    policy, file = find_policy(settings.policy, settings, env_configs)
    cell = Cell.of(env_configs.scored(settings.condition, policy.uses_cameras), settings)
    # The default folder is named for what goes into it, so that no other result is overwritten.
    out = local_out(settings, f"{label}-{digest_of([weights_digest(policy), asdict(cell)])}")
    subject = (
        policy_metadata(settings.policy, file)
        | env_metadata(env_configs, settings.object)
        | {"condition": settings.condition}
    )
    print(f"Running {describe(subject)}\n", flush=True)
    return policy, cell, subject, out
