"""The margins that a robot needs to do the task, and the combinations of settings that have no meaning."""

from collections.abc import Iterable
from dataclasses import replace

from aerograsp.envs.config import NOMINAL_THRUST_TO_WEIGHT, Cylinder, EnvConfig, RobotSource
from aerograsp.envs.design import Design
from aerograsp.envs.gate import CLEARANCE_M
from aerograsp.envs.grips import LOWEST_GRASP_M
from aerograsp.envs.items import Source
from aerograsp.envs.procedural import MASS_KG, Procedural
from aerograsp.envs.robot import Robot
from aerograsp.envs.single import GraspEnv
from aerograsp.pipeline.errors import require
from aerograsp.pipeline.measurements import RESPONSE_S, RISEN, camera_views, poised, rate_responses

from .robots import chosen_robot
from .schema import Settings
from .worlds import chosen_object

_sound_robots = {repr(Design())}


def heaviest_kg(source: Source) -> float:
    if isinstance(source, Procedural):  # making its items would take seconds
        return source.mass or MASS_KG[1]
    return max(item.mass for item in source.items())


def table_clearance_m(robot: Robot, source: Source) -> float:
    """Return the level robot's height above the table, with its tool point at the lowest grasp point."""
    if isinstance(source, Procedural):
        return LOWEST_GRASP_M - robot.depth_below_tool_m
    return min(item.grasp_height for item in source.items()) - robot.depth_below_tool_m


def check_margins(settings: Settings) -> None:
    """Check the margins that hold under every condition."""
    robot_source, source = chosen_robot(settings.robot), chosen_object(settings)
    robot, mass = Robot.of(robot_source), heaviest_kg(source)
    require(robot.hover_margin(mass) > 0, f"the robot cannot hover with {mass:.3g} kg at its tool point")
    clearance_m = table_clearance_m(robot, source)
    require(
        clearance_m >= CLEARANCE_M,
        f"at the grasp the robot's table clearance is {1000 * clearance_m:.0f} mm, and it needs"
        f" {1000 * CLEARANCE_M:.0f} mm: it reaches {1000 * robot.depth_below_tool_m:.0f} mm"
        " below its tool point",
    )
    if repr(robot_source) not in _sound_robots:
        _check_in_simulation(robot_source, robot)
        _sound_robots.add(repr(robot_source))


def check_scoring(settings: Settings, condition: str) -> None:
    check_conditions(settings, [condition], [settings.grasp], reopens=False)


def check_training(settings: Settings, with_student: bool = True) -> None:
    for name in settings.teacher.curriculum:
        stage = settings.teacher.stages[name]
        check_conditions(settings, _drawn(stage.conditions), [settings.grasp], stage.rules.reopen)
    check_scoring(settings, "dr")  # the teacher's validation
    if with_student:
        student = settings.student
        mixes = [stage.conditions for stage in (student.bc, student.dagger, student.consolidation)]
        names = [name for mix in mixes for name in _drawn(mix)]
        check_conditions(settings, names, student.imitation.grasps or [settings.grasp], student.rules.reopen)
        check_scoring(settings, "dr_camera")


def check_conditions(settings: Settings, names: Iterable[str], grasps: list[str], reopens: bool) -> None:
    """Check conditions that are about to be flown. `reopens` is the rule that lets a latch try again."""
    robot, mass = Robot.of(chosen_robot(settings.robot)), heaviest_kg(chosen_object(settings))
    for name in names:
        condition = settings.conditions[name]
        if "latch" in grasps:
            require(
                not condition.forced_slips,
                f"the condition {name} needs grasp=contact, since the latch is a weld and cannot slip",
            )
            require(
                not condition.forced_misses or reopens,
                f"the condition {name} needs grasp=contact, since the latch's first closure is final",
            )
        strength = condition.thrust_to_weight[0] / NOMINAL_THRUST_TO_WEIGHT
        for load_kg in (0, mass):
            require(
                robot.hover_margin(load_kg, strength) > 0,
                f"the robot cannot hover with {load_kg:.3g} kg at its tool point and the weakest rotors of"
                f" the condition {name}, which give {strength:.0%} of their rating",
            )


def _drawn(odds: dict[str, float]) -> list[str]:
    return [name for name in odds if odds[name]]


def _check_in_simulation(source: RobotSource, robot: Robot) -> None:
    """The object is a cylinder that any gripper can take, since only the robot is in question."""
    cylinder = replace(Cylinder(), radius=robot.open_width_m / 5)
    env = GraspEnv(EnvConfig(object=cylinder, robot=source, cameras=list(robot.optics)))
    for axis, response in rate_responses(env).items():
        require(
            response.max() >= RISEN,
            f"the robot reaches only {response.max():.0%} of a step in {axis} rate after {RESPONSE_S:g} s,"
            f" and it needs {RISEN:.0%}: its rotors give too little torque about that axis",
        )
    require(
        any(mask.any() for _, mask in camera_views(poised(env)).values()),
        "at the grasp, the robot's own parts hide the object from both of its cameras",
    )
