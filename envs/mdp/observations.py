"""The table of observation terms. Vectors are in the body frame, in SI units.

To add a term, add one declaration here, to a task's `observations` or to a plugin.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from gymnasium import spaces

from aerograsp.envs.config import POSITION_INPUTS, EnvConfig
from aerograsp.envs.plugins import Plugin, values_in
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sensors.cameras import SLOTS
from aerograsp.envs.sim.object_model import SURFACE_POINTS
from aerograsp.envs.utils.arrays import Array, into
from aerograsp.envs.utils.constants import TABLE_HEIGHT_M

from .observation_term import ObservationContext, ObservationTerm, Scale
from .task import tasks_with

Observation = dict[str, Array]


def _lean(now: ObservationContext) -> Array:
    ball = now.simulation.objects.ball[now.worlds, None]
    return into(now.base_frame, (now.state.object_frame[now.worlds, :, 2] - [0, 0, 1]) * ~ball)[:, :2]


def _surface(now: ObservationContext) -> Array:
    axes, origin = now.state.object_frame[now.worlds], now.state.object[now.worlds] - now.base
    object_to_body = np.hstack([axes.transpose(0, 2, 1), origin[:, None]]) @ now.base_frame
    return now.simulation.objects.surface(now.worlds) @ object_to_body.astype(np.float32)


def _camera_quality(name: str, now: ObservationContext) -> Array:
    return now.views[name][2]


_proprioception = partial(ObservationTerm, group="proprioception", visible_to="both")
_privileged = partial(ObservationTerm, group="privileged", visible_to="teacher")
_quality = partial(ObservationTerm, group="quality", visible_to="student")


def built_in_terms(robot: Robot) -> list[ObservationTerm]:
    joints, actions, slots = len(robot.joint_names), len(robot.action_names), SLOTS * len(robot.optics)
    return [
        _proprioception("velocity", lambda now: now.motion[:, :3], (3,), "m/s", scale=Scale(0.25)),
        _proprioception("body_rate", lambda now: now.motion[:, 3:6], (3,), "rad/s", scale=Scale(0.67)),
        _proprioception(
            "gravity",
            lambda now: now.motion[:, 6:],
            (3,),
            "unit vector, (0, 0, -1) when level",
            scale=Scale(0.17, centre=[0, 0, -1]),
            pose_columns=(0, 1, 2),
        ),
        _proprioception(
            "altitude",
            lambda now: now.simulation.estimator.altitude(now.worlds, now.state),
            (1,),
            "m, of the base above the floor",
            scale=Scale(0.125, centre=TABLE_HEIGHT_M + 0.17 - robot.tool[2]),
            pose_columns=(0,),
        ),
        _proprioception(
            "displacement",
            lambda now: now.simulation.odometry.displacement[now.worlds],
            (3,),
            "m forwards, leftwards and up since the gripper was told to close; 0 while it is told to open",
            scale=Scale([0.05, 0.05, 0.125], compress=True),
            pose_columns=(0, 1, 2),
        ),
        _proprioception(
            "arm",
            lambda now: now.state.arm[now.worlds],
            (joints,),
            "rad",
            scale=Scale(0.25, centre=robot.nominal_arm),
            pose_columns=tuple(range(joints)),
        ),
        _proprioception(
            "fingers",
            lambda now: now.state.fingers[now.worlds],
            (2,),
            "m that each has closed",
            scale=Scale(0.02),
            pose_columns=(0, 1),
        ),
        _proprioception(
            "tool",
            lambda now: now.from_base(now.state.tool),
            (3,),
            "m, from the base",
            scale=Scale(0.05, centre=robot.tool),
            pose_columns=(0, 1, 2),
        ),
        _proprioception(
            "previous_action",
            lambda now: now.simulation.previous_action[now.worlds],
            (actions,),
            "the last action, with the gripper as -1 or 1; at first, action.hover",
            scale=Scale(0.67),
            pose_columns=(actions - 1,),  # this column is the gripper's command
        ),
        _privileged(
            "integrated_error",
            lambda now: now.guidance.integrated_error[now.worlds],
            (3,),
            "m s",
            scale=Scale(0.2),
        ),
        _privileged(
            "error",
            lambda now: now.guidance.error[now.worlds],
            (3,),
            "m",
            scale=Scale(0.02, gain=0.6, compress=True),
        ),
        _privileged(
            "height_to_go",
            lambda now: now.guidance.height_to_go[now.worlds, None],
            (1,),
            "m",
            scale=Scale(0.02, gain=0.5, compress=True),
        ),
        ObservationTerm(
            "direction",
            lambda now: now.guidance.turn[now.worlds, None],
            (1,),
            "rad",
            "teacher",
            Scale(0.3),
            optional=True,
        ),
        ObservationTerm(
            "lean",
            _lean,
            (2,),
            "x and y of the object's upward unit vector less the world's",
            "teacher",
            Scale(0.1, compress=True),
            optional=True,
        ),
        ObservationTerm(
            "release_due",
            lambda now: now.guidance.waypoint.release_due[now.worlds, None],
            (1,),
            "1 once the task wants the gripper to let go",
            "teacher",
            Scale(0.5),
            optional=True,
        ),
        ObservationTerm(
            "surface",
            _surface,
            (SURFACE_POINTS, 3),
            "m, from the base",
            "teacher",
            Scale(0.1, centre=robot.tool, compress=True),  # a student's points get it too
            is_point_cloud=True,
        ),
        _quality(
            "velocity_quality",
            lambda now: np.broadcast_to([1, 0], (len(now.base), 2)),  # no condition withholds or delays it
            (2,),
            "valid (1), age in s (0)",
            scale=Scale([1, 0.04], centre=[1, 0]),
        ),
        *(
            _quality(
                f"{name}_quality",
                partial(_camera_quality, name),
                (4,),
                "any point (0 or 1), age in s, share of slots filled, standard deviation of depth in m",
                scale=Scale([1, 0.04, 1, 0.01], centre=[1, 0, 1, 0.005]),
            )
            for name in robot.optics
        ),
        ObservationTerm(
            "points",
            lambda now: np.hstack([points for points, _, _ in now.views.values()]),
            (slots, 3),
            "m, from the base at capture: each camera's slots in turn; 0 where not valid",
            "student",
            is_point_cloud=True,
        ),
        ObservationTerm(
            "valid",
            lambda now: np.hstack([valid for _, valid, _ in now.views.values()]),
            (slots,),
            "whether each slot holds a point",
            "student",
            is_point_cloud=True,
            dtype=np.bool_,
        ),
    ]


def plugin_terms(plugins: Sequence[Plugin]) -> list[ObservationTerm]:
    """Return the terms that the plugins declare for every task."""
    of_tasks = [term for task in tasks_with(plugins).values() for term in task.observations]
    return [
        value for value in values_in(plugins) if isinstance(value, ObservationTerm) and value not in of_tasks
    ]


def observation_terms(config: EnvConfig) -> dict[str, list[ObservationTerm]]:
    """Return the terms that an env with this config computes, by their key in the observation."""
    by_key = defaultdict(list)
    built_in, task = built_in_terms(Robot.of(config.robot)), tasks_with(config.plugins)[config.task]
    for term in (*built_in, *task.observations, *plugin_terms(config.plugins)):
        needs_cameras = term.visible_to == "student" and config.cameras is None
        if (
            term.shape[0]
            and not needs_cameras
            and (term.name == config.position_input or term.name not in POSITION_INPUTS)
            and (not term.optional or term.name in config.optional_observations)
        ):
            by_key[term.key].append(term)
    return dict(by_key)


def observation_space(config: EnvConfig) -> spaces.Dict:
    boxes: dict[str, spaces.Space] = {}
    for key, terms in observation_terms(config).items():
        shape = sum(term.shape[0] for term in terms), *terms[0].shape[1:]
        low, high = (0, 1) if terms[0].dtype is np.bool_ else (-np.inf, np.inf)
        boxes[key] = spaces.Box(low, high, shape, terms[0].dtype)
    return spaces.Dict(boxes)


def compute_observation(terms: dict[str, list[ObservationTerm]], readings: ObservationContext) -> Observation:
    return {
        key: np.concatenate([term.compute(readings) for term in group], axis=1, dtype=group[0].dtype)
        for key, group in terms.items()
    }
