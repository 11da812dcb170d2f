"""Recording one episode, step by step."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import pandas as pd

from aerograsp.envs.arrays import Array
from aerograsp.envs.config import CONTROL_PERIOD_S, EnvConfig
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.task import Task
from aerograsp.pipeline.training.rollout import Pilot
from aerograsp.policies.policy import Policy


@dataclass(frozen=True)
class Recording:
    """`trace` and `qpos` have one row for each state, from the start to the last."""

    model: mujoco.MjModel
    trace: pd.DataFrame
    qpos: Array
    end: str

    def save(self, folder: Path) -> None:
        self.trace.to_csv(folder / "trace.csv", index=False)
        mujoco.mj_saveModel(self.model, str(folder / "scene.mjb"))
        np.save(folder / "qpos.npy", self.qpos)


def record_episode(policy: Policy, world: EnvConfig, seed: int, episode: int) -> Recording:
    env, pilot = GraspEnv(world), Pilot(policy, 1)
    observation, info = env.reset(seed=seed, options={"episode": episode})
    rows, qpos = [_row(env.task)], [env.task.world.qpos[0].copy()]
    while "end" not in info:
        action = pilot.act({name: values[None] for name, values in observation.items()}, np.array([False]))
        observation, *_, info = env.step(action[0].numpy())
        rows.append(_row(env.task))
        qpos.append(env.task.world.qpos[0].copy())
    return Recording(env.task.world.batch.get_model(0), pd.DataFrame(rows), np.array(qpos), info["end"])


def _row(task: Task) -> dict[str, float]:
    state = task.now.state
    places = {"base": state.base, "gripper": state.tool, "object": state.object}
    return {
        "t": round(task.dice.step[0] * CONTROL_PERIOD_S, 6),
        "acquired": int(task.grasp.acquired[0]),
        **{f"{name}_{axis}": place[0, i] for name, place in places.items() for i, axis in enumerate("xyz")},
        "tilt_deg": np.degrees(state.tilt[0]),
        "error_m": state.distance[0],
        "relative_speed_m_s": state.relative_speed[0],
        "closing": int(task.grasp.closing[0]),
        "finger_gap_m": state.finger_gap[0],
    }
