"""Checks that the robot has the margins to do the task, and that the conditions suit the grasp model."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.gate import CLEARANCE_M
from aerograsp.envs.mdp.grasp import GRASP_MODELS, reopening_grasp_model
from aerograsp.envs.objects.grasp_points import LOWEST_GRASP_M
from aerograsp.envs.objects.mesh_sets import MeshSet
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.envs.objects.procedural import MASS_KG, Procedural
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.model import Robot, RobotSource
from aerograsp.envs.sim.object_model import ObjectSource
from aerograsp.envs.single import GraspEnv
from aerograsp.envs.utils.constants import NOMINAL_THRUST_TO_WEIGHT
from aerograsp.pipeline.core.errors import require

from .env_configs import EnvConfigs
from .measurements import RESPONSE_S, RISE_FRACTION, camera_views, placed_at_grasp, rate_responses
from .schema import StudentSettings, TeacherSettings

_checked_robots: list[RobotSource] = [Design()]


def heaviest_kg(source: ObjectSource) -> float:
    if isinstance(source, MeshSet):
        return max(map(heaviest_kg, source.parts()))
    if isinstance(source, Procedural):  # generating the objects would take seconds
        return source.mass or MASS_KG[1]
    return max(item.mass for item in source.items())


def _parts(source: ObjectSource) -> list[tuple[str, ObjectSource]]:
    """Return each mesh of a set and then the whole, with the words that name it in a message."""
    meshes = source.meshes if isinstance(source, MeshSet) else {}
    return [*((f" (the mesh {name})", mesh) for name, mesh in meshes.items()), ("", source)]


def table_clearance_m(robot: Robot, source: ObjectSource) -> float:
    """Return the level robot's height above the table, with its tool point at the lowest grasp point."""
    if isinstance(source, MeshSet):
        return min(table_clearance_m(robot, part) for part in source.parts())
    if isinstance(source, Procedural):
        return LOWEST_GRASP_M - robot.depth_below_tool_m
    return min(item.grasp_height for item in source.items()) - robot.depth_below_tool_m


def check_margins(env_configs: EnvConfigs) -> None:
    """Check the margins that hold under every condition."""
    robot, robot_source, objects = env_configs.robot, env_configs.base.robot, env_configs.base.object
    for label, part in _parts(objects):
        mass, clearance_m = heaviest_kg(part), table_clearance_m(robot, part)
        require(
            robot.hover_margin(mass) > 0,
            f"the robot cannot hover with {mass:.3g} kg{label} at its tool point",
        )
        require(
            clearance_m >= CLEARANCE_M,
            f"at the grasp{label} the robot's table clearance is {1000 * clearance_m:.0f} mm, and it needs"
            f" {1000 * CLEARANCE_M:.0f} mm: it reaches {1000 * robot.depth_below_tool_m:.0f} mm"
            " below its tool point",
        )
    if robot_source not in _checked_robots:
        _check_in_simulation(robot_source, robot)
        _checked_robots.append(deepcopy(robot_source))


def check_training(
    env_configs: EnvConfigs, teacher: TeacherSettings, student: StudentSettings | None
) -> None:
    for stage in (teacher.stages[name] for name in teacher.curriculum):
        check_conditions(env_configs, _with_positive_weights(stage.conditions), may_reopen=stage.rules.reopen)
    check_conditions(env_configs, ["dr"])  # the teacher's validation
    if student:
        mixes = [stage.conditions for stage in (student.bc, student.dagger, student.consolidation)]
        names = [name for mix in mixes for name in _with_positive_weights(mix)]
        check_conditions(env_configs, names, student.imitation.grasps, student.rules.reopen)
        check_conditions(env_configs, ["dr_camera"])


def check_conditions(
    env_configs: EnvConfigs, names: Iterable[str], grasps: Sequence[str] = (), may_reopen: bool = False
) -> None:
    """Check the conditions that are about to be simulated. With `may_reopen`, a latch may close again."""
    robot = env_configs.robot
    loads = [("", 0.0), *((label, heaviest_kg(part)) for label, part in _parts(env_configs.base.object))]
    latching = [name for name in grasps or [env_configs.base.grasp] if not GRASP_MODELS[name].can_reopen]
    for name in names:
        condition = env_configs.conditions[name]
        if latching:
            needs = f"the condition {name} needs grasp={reopening_grasp_model()}, since the {latching[0]}"
            require(not condition.forced_slips, f"{needs} is a weld and cannot slip")
            require(not condition.forced_misses or may_reopen, f"{needs}'s first closure is final")
        strength = condition.thrust_to_weight[0] / NOMINAL_THRUST_TO_WEIGHT
        for label, load_kg in loads:
            require(
                robot.hover_margin(load_kg, strength) > 0,
                f"the robot cannot hover with {load_kg:.3g} kg{label} at its tool point and the weakest"
                f" rotors of the condition {name}, which give {strength:.0%} of their rating",
            )


def _with_positive_weights(weights: dict[str, float]) -> list[str]:
    return [name for name in weights if weights[name]]


def _check_in_simulation(source: RobotSource, robot: Robot) -> None:
    """Check the robot's rate response and camera views, with a thin cylinder that any gripper can grasp."""
    cylinder = replace(Cylinder(), radius=robot.open_width_m / 5)
    env = GraspEnv(EnvConfig(object=cylinder, robot=source, cameras=list(robot.optics)))
    for axis, response in rate_responses(env).items():
        require(
            response.max() >= RISE_FRACTION,
            f"the robot reaches only {response.max():.0%} of a step in {axis} rate after {RESPONSE_S:g} s,"
            f" and it needs {RISE_FRACTION:.0%}: its rotors give too little torque about that axis",
        )
    require(
        any(mask.any() for _, mask in camera_views(placed_at_grasp(env)).values()),
        "at the grasp, the robot's own parts hide the object from all of its cameras",
    )
