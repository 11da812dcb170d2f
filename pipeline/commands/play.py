"""`play` records one episode of a policy in this process, without Ray."""

import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aerograsp.envs.mdp.rewards import term_names
from aerograsp.pipeline.core.display import live_status, status, with_elapsed_time
from aerograsp.pipeline.evaluation.camera_panels import CameraPanels, RuntimePanels
from aerograsp.pipeline.evaluation.metadata import describe
from aerograsp.pipeline.evaluation.plot import plot_trace
from aerograsp.pipeline.evaluation.trace import record_episode
from aerograsp.pipeline.evaluation.video import PANELS_FILE, save_video
from aerograsp.pipeline.evaluation.viewer import require_a_screen, show
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.plugins import reward_term_names
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.training.agents import Agent
from aerograsp.policies.networks.policy import Policy

from .evaluate import prepare

_TITLE_WIDTH = 70  # characters


def play(settings: Settings, env_configs: EnvConfigs) -> None:
    seed = settings.eval_seeds[0]
    if settings.viewer:
        require_a_screen()
    subject, cell, out = prepare(settings, env_configs, f"play-{seed}-{settings.episode}")
    policy, metadata = subject.agent, subject.metadata
    torch.set_num_threads(1)
    # The video shows the cameras, even if the policy does not read them.
    cameras = cell.env_config.cameras if policy.uses_cameras else list(env_configs.robot.optics)
    plugins, reward = env_configs.base.plugins, _traced_reward(settings, env_configs, subject.provenance)
    env_config = replace(cell.env_config, cameras=cameras, plugins=plugins, reward=reward)
    policy, panels = _with_panels(policy, settings)
    with live_status(with_elapsed_time("Flying the episode")):
        recording = record_episode(policy, env_config, seed, settings.episode, panels.record)
    seconds = recording.trace["t"].iloc[-1]
    title = f"Seed {seed}, episode {settings.episode}: {recording.end} after {seconds:.2f} s"
    print(title)
    with tempfile.TemporaryDirectory() as scratch, status(with_elapsed_time("Drawing the video")):
        recording.save(folder := Path(scratch))
        plot = plot_trace(recording.trace, f"{title}\n{textwrap.fill(describe(metadata), _TITLE_WIDTH)}")
        plot.savefig(folder / "trace.png", dpi=120)
        out.discard("video.mp4")  # An earlier run's video would show another episode.
        for path in folder.iterdir():
            out.write(path.name, path.read_bytes())
        np.save(folder / PANELS_FILE, panels.frames)
        if save_video(folder):
            out.write("video.mp4", (folder / "video.mp4").read_bytes())
        else:
            print("No video without OpenGL. On Debian or Ubuntu: apt install libosmesa6", file=sys.stderr)
    print(f"Saved in {out.location()}", flush=True)
    if settings.viewer:
        show(out.root)


def _with_panels(agent: Policy | Agent, settings: Settings) -> tuple[Policy | Agent, CameraPanels]:
    if not settings.runtime:
        return agent, CameraPanels(agent.uses_cameras)
    from aerograsp.pipeline.evaluation.runtime_agent import RuntimeAgent  # ONNX loads slowly.

    assert isinstance(agent, RuntimeAgent)
    panels = RuntimePanels()
    return replace(agent, on_step=panels.take_masks), panels


def _traced_reward(
    settings: Settings, env_configs: EnvConfigs, provenance: dict[str, Any]
) -> dict[str, float]:
    """Return the weights of the terms that the trace shows.

    They are those of the policy's training if its file has them, and else the default teacher's. Any other
    term of the task or of a plugin that the user has named has the weight 1.
    """
    trained = provenance.get("reward") or provenance.get("recipe", {}).get("world", {}).get("reward")
    task, own_terms = env_configs.task, reward_term_names(env_configs.base.plugins)
    weights = dict.fromkeys(own_terms, 1.0)
    if trained:
        weights |= trained
    else:
        weights |= {term.__name__: 1.0 for term in (*task.reward_terms, *task.potentials)}
        weights |= settings.teacher.final_reward()
    return {name: weight for name, weight in weights.items() if name in (*term_names(task), *own_terms)}
