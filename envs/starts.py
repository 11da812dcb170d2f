"""The reset distributions of the curriculum."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, turned
from .config import EnvConfig
from .objects import Objects, narrow_side
from .plugins import PluginFault, Pose, call, fitted, functions
from .randomness import Dice, Stream, choose
from .robot import Robot
from .scene import SETTLED_M

START_KINDS = ("normal", "near", "bridge", "lifting", "carrying")
NORMAL, NEAR, BRIDGE, LIFTING, CARRYING = range(5)

_OBJECT_AREA_M = np.array([0.3, 0.2, 0.0])
_TOOL_START_M = np.array([-0.70, 0.0, 0.15])
_CUBE_M, _HEADING_RAD, _SPEED_M_S = 0.1, np.radians(10), 0.1
_NEAR_CENTRE_M, _NEAR_SPREAD_M = np.array([-0.0175, 0.0, 0.0075]), np.array([0.0225, 0.012, 0.0125])
_HELD_SPREAD_M = 0.004
_HIGHEST_LIFT_M = 0.14
_OWN_DRAWS = 16
_TABLES_APART_M, _GOAL_AREA_M = (1.0, 2.0), 0.15


@dataclass(frozen=True, slots=True)
class Starts:
    kind: Array
    base: Array
    yaw: Array
    velocity: Array
    fingers: Array
    object: Array
    object_yaw: Array
    payload_kg: Array
    holding: Array
    lifted_m: Array
    second_table: Array
    """Where there is one, its centre, seen from above."""
    goal: Array
    """On its top. Its height is that of both tables."""


def draw_starts(
    worlds: Array, dice: Dice, config: EnvConfig, robot: Robot, objects: Objects, table_height: Array
) -> Starts:
    mix, draws = config.starts, dice.uniform(worlds, Stream.START, 15)
    kind = choose([*(getattr(mix, name) for name in START_KINDS), *mix.own.values()], draws[:, 0])
    progress, signed = draws[:, 1], 2 * draws[:, 2:] - 1
    holding = (kind == LIFTING) | (kind == CARRYING)
    # Assisted starts face an oblong item's narrow side, and squarely if they hold it.
    oblong, object_yaw = objects.oblong[worlds], objects.yaw[worlds]
    heading, side = _HEADING_RAD * signed[:, 0] * ~(holding & oblong), oblong * narrow_side(object_yaw)

    table_centre = np.outer(table_height + objects.grasp_height[worlds] - SETTLED_M, [0, 0, 1])
    lifted = holding * progress * _HIGHEST_LIFT_M
    grasp_point = table_centre + _OBJECT_AREA_M * signed[:, 1:4]
    second_table, goal = _draw_goal(worlds, dice)
    # Most carrying starts are near the goal, where there is most to learn.
    on_the_way = goal + progress[:, None] ** 3 * (grasp_point[:, :2] - goal) + 0.02 * signed[:, 4:6]
    grasp_point[kind == CARRYING, :2] = on_the_way[kind == CARRYING]
    grasp_point[:, 2] += lifted

    normal = table_centre + _TOOL_START_M - robot.tool + _CUBE_M * signed[:, 4:7]
    jitter = signed[:, 7:10]
    tool_offset = np.where(
        holding[:, None], _HELD_SPREAD_M * jitter, _NEAR_CENTRE_M + _NEAR_SPREAD_M * jitter
    )
    near = grasp_point + turned(tool_offset - robot.tool, heading + side)
    # Bridge starts lie on the line from a near start (0) to a normal one (1).
    far = ((kind == NORMAL) + (kind == BRIDGE) * progress * mix.bridge_reach)[:, None]
    closing_axis = turned(np.tile([0.0, 1.0, 0.0], (len(worlds), 1)), heading + side - object_yaw)
    width = objects.width_along(closing_axis.round(12), worlds)
    starts = Starts(
        kind=kind,
        base=far * normal + (1 - far) * near,
        yaw=heading + (1 - far[:, 0]) * side,
        velocity=_SPEED_M_S * signed[:, 10:13] * (0.3 + 0.7 * far),
        fingers=holding * (robot.open_width_m / 2 - width / 2),
        object=grasp_point,
        object_yaw=object_yaw,
        payload_kg=holding * objects.mass[worlds],
        holding=holding,
        lifted_m=lifted,
        second_table=second_table,
        goal=np.column_stack([goal, table_height]),
    )
    for number, name in enumerate(mix.own, len(START_KINDS)):
        if (rows := kind == number).any():
            own_draws = dice.uniform(worlds[rows], Stream.OWN_START, _OWN_DRAWS)
            offset, yaw, starts.velocity[rows] = _own_pose(config, name, own_draws)
            starts.base[rows], starts.yaw[rows] = (
                grasp_point[rows] + offset - turned(robot.tool[None], yaw),
                yaw,
            )
    return starts


def _own_pose(config: EnvConfig, name: str, draws: Array) -> list[Array]:
    what, count = f"the start {name}", len(draws)
    if not isinstance(pose := call(what, functions(config.plugins, "start")[name], draws), Pose):
        raise PluginFault(f"{what} must return a Pose")
    shapes = {"tool_offset": (count, 3), "heading": (count,), "velocity": (count, 3)}
    values = [fitted(f"{part} of {what}", getattr(pose, part), shape) for part, shape in shapes.items()]
    if not all(np.isfinite(each).all() for each in values):
        raise PluginFault(f"{what} gave a value that is not finite")
    return values


def _draw_goal(worlds: Array, dice: Dice) -> tuple[Array, Array]:
    draws = dice.uniform(worlds, Stream.GOAL, 4)
    apart, bearing = np.interp(draws[:, :1], (0, 1), _TABLES_APART_M), 2 * np.pi * draws[:, 1:2]
    centre = apart * np.hstack([np.cos(bearing), np.sin(bearing)])
    return centre, centre + _GOAL_AREA_M * (2 * draws[:, 2:] - 1)
