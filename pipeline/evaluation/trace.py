"""Recording one episode, step by step."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import pandas as pd

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.observations import Observation
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.training.agents import Agent, as_agent
from aerograsp.policies.networks.policy import Policy


@dataclass(frozen=True)
class Recording:
    """A recorded episode. `trace` and `qpos` have one row for each state, from the reset to the last."""

    model: mujoco.MjModel
    trace: pd.DataFrame
    qpos: Array
    end: str

    def save(self, folder: Path) -> None:
        self.trace.to_csv(folder / "trace.csv", index=False)
        mujoco.mj_saveModel(self.model, str(folder / "scene.mjb"))
        np.save(folder / "qpos.npy", self.qpos)


def record_episode(
    subject: Policy | Agent,
    env_config: EnvConfig,
    seed: int,
    episode: int,
    on_state: Callable[[Simulation, Observation], None] = lambda simulation, observation: None,
) -> Recording:
    """Run one episode. A row's action is the one taken in its state, and its rewards are that action's."""
    env = GraspEnv(env_config)
    simulation, rows, qpos = env.simulation, [], []
    observation, info = env.reset(seed=seed, options={"episode": episode})
    act = as_agent(subject).begin(simulation)
    while True:
        rows.append(_row(simulation))
        qpos.append(simulation.world.qpos[0].copy())
        on_state(simulation, observation)
        if "end" in info:
            return Recording(
                simulation.world.batch.get_model(0), pd.DataFrame(rows), np.array(qpos), info["end"]
            )
        batch = {name: values[None] for name, values in observation.items()}
        action = act(batch, np.array([0]))[0].astype(np.float32).clip(-1, 1)
        observation, *_, info = env.step(action)
        rewards = zip(simulation.reward.names, simulation.rewards[:, 0], strict=True)
        rows[-1] |= {
            f"action_{name}": value
            for name, value in zip(simulation.world.robot.action_names, action, strict=True)
        }
        rows[-1] |= {f"reward/{name}": value for name, value in rewards}


def _row(simulation: Simulation) -> dict[str, float]:
    state = simulation.now.state
    positions = {"base": state.base, "gripper": state.tool, "object": state.object}
    return {
        "t": round(simulation.rng.step[0] * CONTROL_PERIOD_S, 6),
        "acquired": int(simulation.grasp.acquired[0]),
        **{f"{name}_{axis}": xyz[0, i] for name, xyz in positions.items() for i, axis in enumerate("xyz")},
        "tilt_deg": np.degrees(state.tilt[0]),
        "error_m": state.distance[0],
        "relative_speed_m_s": state.relative_speed[0],
        "closing": int(simulation.grasp.closing[0]),
        "finger_gap_m": state.finger_gap[0],
        **{
            f"{name}_rad": angle
            for name, angle in zip(simulation.world.robot.joint_names, state.arm[0], strict=True)
        },
    }
