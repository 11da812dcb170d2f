"""A robot's measurements as the lines and the picture that `check` shows."""

from dataclasses import replace
from itertools import product

import mujoco
import numpy as np
from matplotlib.figure import Figure

from aerograsp.envs.config import EnvConfig, StartMix
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.robot.model import Robot, posed_at_origin
from aerograsp.envs.simulation import Simulation
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT
from aerograsp.pipeline.evaluation.robot_picture import robot_picture
from aerograsp.pipeline.settings.margins import heaviest_kg, table_clearance_m
from aerograsp.pipeline.settings.measurements import (
    RESPONSE_S,
    RISE_FRACTION,
    STEP_RAD_S,
    camera_views,
    placed_at_grasp,
    rate_responses,
)


def inspect_robot(env_config: EnvConfig, weakest_ratio: float) -> tuple[dict[str, str], Figure]:
    """Measure the robot with the hardest object. `weakest_ratio` is a condition's least thrust-to-weight."""
    env = GraspEnv(replace(env_config, cameras=list(Robot.of(env_config.robot).optics), yaws_deg=[0]))
    responses = rate_responses(env)
    simulation, robot = placed_at_grasp(env), env.simulation.world.robot
    views, payload = camera_views(simulation), heaviest_kg(env_config.object)
    lines = {
        "Mass": f"{robot.mass_kg:.2f} kg",
        "Inertia": f"{_listed(robot.inertia)} kg m^2 in roll, pitch and yaw",
        "Thrust-to-weight": f"{robot.thrust_to_weight:.2f}, from {len(robot.mixer)} rotors",
    }
    for name, load in (("Hover margin", 0), (f"Hover margin with {1000 * payload:.0f} g", payload)):
        weakest = robot.hover_margin(load, weakest_ratio / NOMINAL_THRUST_TO_WEIGHT)
        lines[name] = f"{robot.hover_margin(load):.0%}; with the weakest rotors of dr, {weakest:.0%}"
    lines["Rate controller"] = env_config.rate_controller.law
    lines |= {f"Step in {axis} rate": _describe_response(response) for axis, response in responses.items()}
    loaded = rate_responses(_carrying(env_config, payload))
    lines |= {
        f"Step in {axis} rate with {1000 * payload:.0f} g": _describe_response(each)
        for axis, each in loaded.items()
    }
    lines["Arm"] = f"{len(robot.joint_names)} joints, level at {robot.nominal_arm.round(3).tolist()} rad"
    if robot.joint_names:
        needed = _listed(robot.holding_torques(payload))
        lines["Joint torques"] = f"{_listed(robot.arm_torques)} N m; holding the object takes {needed}"
    lines["Reach"] = _reach(simulation, table_clearance_m(robot, env_config.object))
    width = 1000 * simulation.objects.widest_grasp_m()
    lines["Finger opening"] = f"{1000 * robot.open_width_m:.0f} mm, for an object of {width:.0f} mm"
    for name, (_, mask) in views.items():
        sees = "in" if simulation.cameras[name].sees(simulation.now.state.object)[0] else "out of"
        view = f"{mask.sum()} pixels of the object; grasp point {sees} view"
        lines[f"The {name} camera at the grasp"] = view
    return lines, _plot(robot_picture(simulation), views, responses, loaded)


def _carrying(env_config: EnvConfig, payload_kg: float) -> GraspEnv:
    """Return an env that starts with a thin cylinder of this mass latched at the tool point."""
    cylinder = Cylinder(radius=Robot.of(env_config.robot).open_width_m / 5, mass=payload_kg)
    starts = StartMix(normal=0, lifting=1)
    return GraspEnv(
        EnvConfig(
            object=cylinder, starts=starts, robot=env_config.robot, rate_controller=env_config.rate_controller
        )
    )


def _listed(values: Array) -> str:
    return ", ".join(f"{value:.3g}" for value in values.round(5))


def _describe_response(response: Array) -> str:
    if response.max() < RISE_FRACTION:
        return f"only {response.max():.0%} in {1000 * RESPONSE_S:.0f} ms"
    rise_ms = 1000 * CONTROL_PERIOD_S * (response >= RISE_FRACTION).argmax()
    return f"{RISE_FRACTION:.0%} in {rise_ms:.0f} ms; overshoot {max(response.max() - 1, 0):.0%}"


def _reach(simulation: Simulation, clearance_m: float) -> str:
    model, robot = simulation.world.model, simulation.world.robot
    data, tool_x = posed_at_origin(model, robot.nominal_arm), []
    steps = 13 if len(robot.joint_names) <= 3 else 5
    for angles in product(*(np.linspace(low, high, steps) for low, high in robot.arm_limits.T)):
        data.qpos[robot.arm_qpos] = angles
        mujoco.mj_kinematics(model, data)
        tool_x.append(data.site("tool").xpos[0])
    ahead, _, up = robot.tool
    return (
        f"{ahead:.3f} m ahead ({min(tool_x):.2f} to {max(tool_x):.2f}) and {-up:.3f} m down;"
        f" {1000 * clearance_m:.0f} mm above the table at the grasp"
    )


def _plot(
    picture: Array,
    views: dict[str, tuple[Array, Array]],
    responses: dict[str, Array],
    loaded: dict[str, Array],
) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=(4, 3))[:, 0]
    (scene, curves), images = top.subplots(1, 2), bottom.subplots(1, len(views), squeeze=False)[0]
    scene.imshow(picture)
    scene.set(title="The robot at the grasp", xticks=[], yticks=[])
    for axis, (name, (depth, mask)) in zip(images, views.items(), strict=True):
        axis.imshow(np.minimum(depth, 1), cmap="gray", vmin=-0.1, vmax=1)
        axis.imshow(np.ma.masked_where(~mask, mask), cmap="winter", alpha=0.7)
        axis.set(title=f"The {name} camera at the grasp (object in blue)", xticks=[], yticks=[])
    for name, response in responses.items():
        times = CONTROL_PERIOD_S * np.arange(len(response))
        (line,) = curves.plot(times, response, label=name)
        curves.plot(times, loaded[name], "--", color=line.get_color(), label=f"{name}, with the object")
    curves.set(
        title=f"Response to a step of {STEP_RAD_S} rad/s", xlabel="Time, s", ylabel="Fraction of the command"
    )
    curves.grid(alpha=0.3)
    curves.legend()
    return figure
