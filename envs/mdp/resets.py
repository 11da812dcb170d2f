"""The reset distributions of the curriculum."""

import numpy as np

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.objects.episode_objects import Objects, narrow_side
from aerograsp.envs.plugins import PluginError, Pose, broadcast_result, call, functions
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.sim.scene import SETTLED_M
from aerograsp.envs.utils.arrays import Array, rotate_z
from aerograsp.envs.utils.rng import EpisodeRng, Stream, choose

from .task import Task
from .wide_starts import draw_wide_poses

START_KINDS = ("normal", "near", "bridge", "lifting", "carrying", "wide")
NORMAL, NEAR, BRIDGE, LIFTING, CARRYING, WIDE = range(6)

_OBJECT_AREA_M = np.array([0.3, 0.2, 0.0])
_TOOL_START_M = np.array([-0.70, 0.0, 0.15])
_CUBE_M, _HEADING_RAD, _SPEED_M_S = 0.1, np.radians(10), 0.1
_NEAR_CENTRE_M, _NEAR_SPREAD_M = np.array([-0.0175, 0.0, 0.0075]), np.array([0.0225, 0.012, 0.0125])
_HELD_SPREAD_M = 0.004
_HIGHEST_LIFT_M = 0.14
_PLUGIN_DRAWS = 16
_CARRYING_SPREAD_M = 0.02


def draw_initial_state(
    worlds: Array,
    rng: EpisodeRng,
    config: EnvConfig,
    robot: Robot,
    objects: Objects,
    task: Task,
    parameters: EpisodeParameters,
) -> InitialState:
    table_height = parameters["table_height_m"][worlds]
    mix, draws = config.starts, rng.uniform(worlds, Stream.START, 15)
    kind = choose([*(getattr(mix, name) for name in START_KINDS), *mix.own.values()], draws[:, 0])
    progress, signed = draws[:, 1], 2 * draws[:, 2:] - 1
    holding = (kind == LIFTING) | (kind == CARRYING)
    # Assisted starts (all but normal ones) face an oblong object's narrow side, exactly so if they hold it.
    oblong, object_yaw = objects.oblong[worlds], objects.yaw[worlds]
    heading, side = _HEADING_RAD * signed[:, 0] * ~(holding & oblong), oblong * narrow_side(object_yaw)

    table_centre = np.outer(table_height + objects.grasp_height[worlds] - SETTLED_M, [0, 0, 1])
    lifted = holding * progress * _HIGHEST_LIFT_M
    grasp_point = table_centre + _OBJECT_AREA_M * signed[:, 1:4]
    rows = kind == CARRYING
    grasp_point[rows, :2] = task.carrying_position(worlds[rows], grasp_point[rows, :2], progress[rows])
    grasp_point[rows, :2] += _CARRYING_SPREAD_M * signed[rows, 4:6]
    grasp_point[:, 2] += lifted

    normal = table_centre + _TOOL_START_M - robot.tool + _CUBE_M * signed[:, 4:7]
    jitter = signed[:, 7:10]
    tool_offset = np.where(
        holding[:, None], _HELD_SPREAD_M * jitter, _NEAR_CENTRE_M + _NEAR_SPREAD_M * jitter
    )
    near = grasp_point + rotate_z(tool_offset - robot.tool, heading + side)
    # Bridge starts lie on the line from a near start (0) to a normal one (1).
    far = (((kind == NORMAL) | (kind == WIDE)) + (kind == BRIDGE) * progress * mix.bridge_reach)[:, None]
    closing_axis = rotate_z(np.tile([0.0, 1.0, 0.0], (len(worlds), 1)), heading + side - object_yaw)
    width = objects.width_along(closing_axis.round(12), worlds)
    velocity = _SPEED_M_S * signed[:, 10:13] * (0.3 + 0.7 * far)
    initial = InitialState(
        kind=kind,
        base=far * normal + (1 - far) * near,
        yaw=heading + (1 - far[:, 0]) * side,
        velocity=velocity,
        fingers=holding * (robot.open_width_m / 2 - width / 2),
        object=grasp_point,
        object_yaw=object_yaw,
        object_velocity=velocity * holding[:, None],
        payload_kg=holding * objects.mass[worlds],
        holding=holding,
        lifted_m=lifted,
        table_height=table_height,
    )
    if (rows := kind == WIDE).any():
        holes_px = parameters["outline_holes_px"][worlds[rows]]
        offset, initial.yaw[rows] = draw_wide_poses(worlds[rows], rng, robot, objects, holes_px)
        initial.base[rows] = grasp_point[rows] + offset
    for number, name in enumerate(mix.own, len(START_KINDS)):
        if (rows := kind == number).any():
            plugin_draws = rng.uniform(worlds[rows], Stream.OWN_START, _PLUGIN_DRAWS)
            offset, yaw, initial.velocity[rows] = _plugin_pose(config, name, plugin_draws)
            initial.base[rows] = grasp_point[rows] + offset - rotate_z(robot.tool[None], yaw)
            initial.yaw[rows] = yaw
    task.adjust_start(worlds, initial)
    return initial


def _plugin_pose(config: EnvConfig, name: str, draws: Array) -> list[Array]:
    label, count = f"the start {name}", len(draws)
    if not isinstance(pose := call(label, functions(config.plugins, "start")[name], draws), Pose):
        raise PluginError(f"{label} must return a Pose")
    shapes = {"tool_offset": (count, 3), "heading": (count,), "velocity": (count, 3)}
    values = [
        broadcast_result(f"{key} of {label}", getattr(pose, key), shape) for key, shape in shapes.items()
    ]
    if not all(np.isfinite(value).all() for value in values):
        raise PluginError(f"{label} gave a value that is not finite")
    return values
