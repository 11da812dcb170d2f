"""`evaluate` and `play`: one policy, with no Ray."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import torch

from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.plot import plot_trace
from aerograsp.pipeline.evaluation.summary import summarise
from aerograsp.pipeline.evaluation.table import markdown
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.evaluation.video import save_video
from aerograsp.pipeline.evaluation.viewer import require_a_screen, show
from aerograsp.pipeline.experiment.stage import EPISODES_FILE, RESULT_FORMAT_VERSION, digest_of
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import local_out
from aerograsp.policies.files import weights_digest
from aerograsp.policies.policy import Policy


def evaluate(settings: Settings) -> None:
    policy, cell, out = _prepare(settings, "evaluate")
    episodes = cell.score(policy)
    episodes.to_csv(out / EPISODES_FILE, index=False)
    figures = summarise(episodes)
    facts = {
        "version": RESULT_FORMAT_VERSION,
        "weights": weights_digest(policy),
        "cell": asdict(cell),
        **figures,
    }
    (out / "summary.json").write_text(json.dumps(facts, indent=2))
    print(
        markdown(
            pd.DataFrame([{"policy": Path(settings.policy).stem, "condition": settings.condition, **figures}])
        )
    )
    print(f"Saved in {out}")


def play(settings: Settings) -> None:
    seed = settings.eval_seeds[0]
    if settings.viewer:
        require_a_screen()
    policy, cell, out = _prepare(settings, f"play-{seed}-{settings.episode}")
    torch.set_num_threads(1)
    recording = record_episode(policy, cell.world, seed, settings.episode)
    recording.save(out)
    seconds = recording.trace["t"].iloc[-1]
    title = f"Seed {seed}, episode {settings.episode}: {recording.end} after {seconds:.2f} s"
    plot_trace(recording.trace, title).savefig(out / "trace.png", dpi=120)
    print(title)
    if not save_video(out):
        print(
            "No video without OpenGL. On Debian or Ubuntu: apt install libosmesa6",
            file=sys.stderr,
        )
    print(f"Saved in {out}", flush=True)
    if settings.viewer:
        show(out)


def _prepare(settings: Settings, label: str) -> tuple[Policy, Cell, Path]:
    policy = find_policy(settings)
    cell = Cell.of(settings, settings.condition, with_cameras=policy.sighted)
    # The default folder is named for what goes into it, so that no other result is overwritten.
    return policy, cell, local_out(settings, f"{label}-{digest_of([weights_digest(policy), asdict(cell)])}")
