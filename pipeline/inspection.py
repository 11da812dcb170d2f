"""What a robot can do, measured before any policy flies it."""

from dataclasses import replace
from itertools import product

import mujoco
import numpy as np
from matplotlib.figure import Figure

from aerograsp.envs.arrays import Array
from aerograsp.envs.config import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT, EnvConfig
from aerograsp.envs.flight import FULL_RATE_RAD_S, RATES, hover_action
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.task import Task

CANNOT_HOVER = "cannot hover"
_AXES = ("roll", "pitch", "yaw")
_STEP_RAD_S, _RESPONSE_STEPS = 0.5, 30


def inspect_robot(world: EnvConfig, weakest_ratio: float) -> tuple[dict[str, str], Figure]:
    """`weakest_ratio` is the least thrust-to-weight of a condition."""
    env = GraspEnv(replace(world, cameras=["body", "wrist"], yaws_deg=[0]))
    responses = {axis: _rate_response(env, number) for number, axis in enumerate(_AXES)}
    task, robot = _poised(env), env.task.world.robot
    views = {name: camera.image() for name, camera in task.cameras.items()}
    payload = max(item.mass for item in world.object.items())
    facts = {
        "Mass": f"{robot.mass_kg:.2f} kg",
        "Thrust-to-weight": f"{robot.thrust_to_weight:.2f}, from {len(robot.mixer)} rotors",
    }
    for name, load in (("Hover margin", 0), (f"Hover margin with {1000 * payload:.0f} g", payload)):
        margins = robot.hover_margin(load), robot.hover_margin(load, weakest_ratio / NOMINAL_THRUST_TO_WEIGHT)
        nominal, weakest = (f"{each:.0%}" if each else CANNOT_HOVER for each in margins)
        facts[name] = f"{nominal}; with the weakest rotors of dr, {weakest}"
    facts |= {f"Step in {axis} rate": _described(response) for axis, response in responses.items()}
    facts["Reach"] = _reach(task)
    width = 1000 * task.objects.width_along(np.array([[0.0, 1, 0]]), slice(None))[0]
    facts["Finger opening"] = f"{1000 * robot.open_width_m:.0f} mm, for an object of {width:.0f} mm"
    for name, (_, mask) in views.items():
        sees = "in" if task.cameras[name].sees(task.now.state.object)[0] else "out of"
        facts[f"The {name} camera at the grasp"] = (
            f"{mask.sum()} pixels of the object; grasp point {sees} view"
        )
    return facts, _picture(views, responses)


def _rate_response(env: GraspEnv, axis: int) -> Array:
    """As a share of the command, with the nominal delay and lag."""
    env.reset(seed=0)
    env.task.world.base_qpos[0, 2] += 1
    action = hover_action(env.task.world.robot.thrust_to_weight)
    action[RATES][axis] = _STEP_RAD_S / FULL_RATE_RAD_S[axis]
    rates = [0.0]
    for _ in range(_RESPONSE_STEPS):
        env.step(action)
        rates.append(env.task.now.state.body_rate[0, axis])
    return np.array(rates) / _STEP_RAD_S


def _described(response: Array) -> str:
    if response.max() < 0.9:
        return f"ONLY {response.max():.0%} after {_RESPONSE_STEPS * CONTROL_PERIOD_S:g} s"
    rise_ms = 1000 * CONTROL_PERIOD_S * (response >= 0.9).argmax()
    return f"90% in {rise_ms:.0f} ms; overshoot {max(response.max() - 1, 0):.0%}"


def _poised(env: GraspEnv) -> Task:
    """Level, with the tool point on the grasp point."""
    env.reset(seed=0)
    world = env.task.world
    world.base_qpos[0] = [*(env.task.now.state.object[0] - world.robot.tool), 1, 0, 0, 0]
    world.base_qvel[0] = 0
    env.step(hover_action(world.robot.thrust_to_weight))
    return env.task


def _reach(task: Task) -> str:
    model, robot = task.world.model, task.world.robot
    data, places = mujoco.MjData(model), []
    data.joint("base").qpos = [0, 0, 0, 1, 0, 0, 0]
    for angles in product(*(np.linspace(low, high, 13) for low, high in robot.arm_limits.T)):
        data.qpos[robot.arm_qpos] = angles
        mujoco.mj_kinematics(model, data)
        places.append(data.site("tool").xpos[0])
    ahead, _, up = robot.tool
    return (
        f"{ahead:.3f} m ahead ({min(places):.2f} to {max(places):.2f}) and {-up:.3f} m down;"
        f" {1000 * task.now.state.clearance[0]:.0f} mm above the table at the grasp"
    )


def _picture(views: dict[str, tuple[Array, Array]], responses: dict[str, Array]) -> Figure:
    figure = Figure(figsize=(13, 3.2), layout="constrained")
    *images, curves = figure.subplots(1, len(views) + 1)
    for axis, (name, (depth, mask)) in zip(images, views.items(), strict=True):
        axis.imshow(np.minimum(depth, 1), cmap="gray", vmin=-0.1, vmax=1)
        axis.imshow(np.ma.masked_where(~mask, mask), cmap="winter", alpha=0.7)
        axis.set(title=f"The {name} camera at the grasp (object in blue)", xticks=[], yticks=[])
    for name, response in responses.items():
        curves.plot(CONTROL_PERIOD_S * np.arange(len(response)), response, label=name)
    curves.set(
        title=f"Response to a step of {_STEP_RAD_S} rad/s", xlabel="Time, s", ylabel="Share of the command"
    )
    curves.grid(alpha=0.3)
    curves.legend()
    return figure
