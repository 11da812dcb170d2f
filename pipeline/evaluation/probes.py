"""Probes are evaluations that are not scores: the fingers' overlap with the object, and episode videos."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import pandas as pd

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.envs.robot.names import FINGERS
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.world import World
from aerograsp.pipeline.stages.stage import EPISODES_FILE
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.pipeline.training.scoring import score_episodes
from aerograsp.policies.networks.policy import Policy

from .cell import Cell
from .trace import record_episode
from .video import opengl_backend, save_video

_MAX_SEARCHED_EPISODES = 300


@dataclass(frozen=True)
class Overlap:
    """The paper's diagnostic of section V-D. The latch lets the fingers pass through the object."""

    env_config: EnvConfig
    seed: int
    worlds: int
    steps: int

    @classmethod
    def of(cls, cell: Cell) -> "Overlap":
        return cls(
            cell.env_config, cell.eval_seeds[0], min(cell.episodes, 16), min(100 * cell.episodes, 1000)
        )

    def run(self, policy: Policy, folder: Path) -> dict[str, float]:
        rollout = Rollout(self.env_config, self.worlds, self.seed)
        simulation, steps = rollout.env.simulation, []
        for _ in rollout.run(Actor(policy, self.worlds).act, self.steps):
            depths = finger_depths(simulation.world, simulation.objects.index)
            overlap = {"fingers": (depths > 0).sum(axis=1), "depth_m": depths.max(axis=1)}
            episode = {"episode": simulation.rng.episode, "held": simulation.grasp.acquired}
            steps.append(pd.DataFrame(episode | overlap))
        table = pd.concat(steps)
        before, after = (table[table["held"] == held].groupby("episode") for held in (False, True))
        overlaps = {
            "fingers_before": before["fingers"].max(),
            "fingers_at_latch": after["fingers"].first(),
            "fingers_after": after["fingers"].max(),
            "deepest_m": after["depth_m"].max(),
        }
        episodes = rollout.episodes().set_index("episode").join(pd.DataFrame(overlaps))
        episodes.to_csv(folder / EPISODES_FILE)
        metrics = {
            "episodes": len(episodes),
            "acquired": episodes["acquired"].sum(),
            "both_before": (episodes["fingers_before"] == 2).sum(),
            "both_at_latch": (episodes["fingers_at_latch"] == 2).sum(),
            "any_at_latch": (episodes["fingers_at_latch"] > 0).sum(),
            "any_after": (episodes["fingers_after"] > 0).sum(),
            "deepest_mm": 1000 * episodes["deepest_m"].max(),
        }
        return {name: float(value) for name, value in metrics.items() if pd.notna(value)}


def finger_depths(world: World, items: Array) -> Array:
    """Return how far each finger is inside its world's object, in metres. A clear finger is negative."""
    data = mujoco.MjData(world.model)
    depths = np.empty((world.batch.nsim, len(FINGERS)))
    for row, qpos, item in zip(depths, world.qpos, items, strict=True):
        model, data.qpos = world.variants.model_with(item), qpos
        mujoco.mj_kinematics(model, data)
        row[:] = [
            -min(
                mujoco.mj_geomDistance(model, data, model.geom(name).id, part, 0.01, None)
                for part in world.object_geoms
            )
            for name in FINGERS
        ]
    return depths


@dataclass(frozen=True)
class EpisodeVideo:
    """A video of the first episode. Without OpenGL it saves only the trace; a later run adds the video."""

    env_config: EnvConfig
    seed: int
    drawn: bool

    @classmethod
    def of(cls, cell: Cell) -> "EpisodeVideo":
        return cls(cell.env_config, cell.eval_seeds[0], opengl_backend() is not None)

    def run(self, policy: Policy, folder: Path) -> dict[str, float]:
        episode = self._episode(policy)
        recording = record_episode(policy, self.env_config, self.seed, episode)
        recording.save(folder)
        if self.drawn:
            save_video(folder)
        ends = {
            f"end/{termination}": float(termination == recording.end)
            for termination in (*TERMINATIONS, recording.end)
        }
        return {"seed": self.seed, "episode": episode, "seconds": recording.trace["t"].iloc[-1], **ends}

    def _episode(self, policy: Policy) -> int:
        return 0


@dataclass(frozen=True)
class FailureVideo(EpisodeVideo):
    """A video of a typical failure among the first episodes."""

    episodes: int

    @classmethod
    def of(cls, cell: Cell) -> "FailureVideo":
        searched = min(cell.episodes, _MAX_SEARCHED_EPISODES)
        return cls(cell.env_config, cell.eval_seeds[0], opengl_backend() is not None, searched)

    def _episode(self, policy: Policy) -> int:
        return typical_failure(score_episodes(policy, self.env_config, self.seed, range(self.episodes)))


def typical_failure(episodes: pd.DataFrame) -> int:
    """Return the first episode with the most common kind of failure, or the slowest if none failed."""
    table = episodes.set_index("episode").sort_index()
    ends = table.loc[table["success"] == 0, "end"]
    return int((ends == ends.mode()[0]).idxmax() if len(ends) else table["steps"].idxmax())


PROBES: dict[str, type[Overlap | EpisodeVideo]] = {
    "overlap": Overlap,
    "film": EpisodeVideo,
    "failure": FailureVideo,
}
