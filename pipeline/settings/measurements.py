"""Measurements of a robot in simulation, taken before any policy controls it."""

import numpy as np

from aerograsp.envs.mdp.actions import FULL_RATE_RAD_S, RATES, THRUST, hover_action_of
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S

STEP_RAD_S, RESPONSE_S, RISE_FRACTION = 0.5, 0.6, 0.9
_AXES = ("roll", "pitch", "yaw")


def rate_responses(env: GraspEnv) -> dict[str, Array]:
    """Return each axis's step response in body rate, over the command, with the nominal delay and lag.

    If the env starts with the object held, the robot carries it.
    """
    return {axis: _rate_response(env, number) for number, axis in enumerate(_AXES)}


def placed_at_grasp(env: GraspEnv) -> Simulation:
    """Put the robot level, with its tool point on the grasp point."""
    env.reset(seed=0)
    world = env.simulation.world
    world.base_qpos[0] = [*(env.simulation.now.state.object[0] - world.robot.tool), 1, 0, 0, 0]
    world.base_qvel[0] = 0
    env.step(hover_action_of(world.robot))
    return env.simulation


def camera_views(simulation: Simulation) -> dict[str, tuple[Array, Array]]:
    return {name: camera.image() for name, camera in simulation.cameras.items()}


def _rate_response(env: GraspEnv, axis: int) -> Array:
    env.reset(seed=0)
    world = env.simulation.world
    world.base_qpos[0, 2] += 1
    action = hover_action_of(world.robot)
    if env.simulation.grasp.acquired[0]:
        world.object_qpos[0, 2] += 1
        action[THRUST] = (action[THRUST] + 1) * (1 + env.simulation.objects.mass[0] / world.robot.mass_kg) - 1
    action[RATES][axis] = STEP_RAD_S / FULL_RATE_RAD_S[axis]
    rates = [0.0]
    for _ in range(round(RESPONSE_S / CONTROL_PERIOD_S)):
        env.step(action)
        rates.append(env.simulation.now.state.body_rate[0, axis])
    return np.array(rates) / STEP_RAD_S
