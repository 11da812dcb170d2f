"""Objects that the robot could not take, each refused in one line."""

from aerograsp.envs.config import Cylinder
from aerograsp.envs.flight import ASSUMED_THRUST_TO_WEIGHT
from aerograsp.envs.grips import LOWEST_GRASP_M
from aerograsp.envs.robot import Robot
from aerograsp.envs.scene import build_scene
from aerograsp.envs.solids import GRASP_HEIGHT_M, PART_KINDS, Solid
from aerograsp.pipeline.errors import require, require_choice

from .schema import ObjectSettings, Settings
from .worlds import chosen_object

_BUILT_IN = ("cylinder", "random", "procedural")
_LEAST, _MOST_PARTS = 0.001, 8


def check_objects(settings: Settings) -> None:
    robot, wanted = Robot(build_scene().compile()), settings.object
    require_choice("object.shape", wanted.shape, [*_BUILT_IN, *settings.shapes])
    if wanted.mass is not None:
        _check_mass("object.mass", wanted.mass, robot)
    _check_cylinder(wanted, robot)
    _check_random(wanted, robot)
    for name, solid in settings.shapes.items():
        require(name not in _BUILT_IN, f"shapes.{name} needs another name, since that one is built in")
        _check_solid(f"shapes.{name}", solid, robot)
    require(
        wanted.procedural.seed != wanted.procedural.training_seed,
        "object.procedural.seed must differ from training_seed, or the test objects would be trained on",
    )
    _check_mesh(settings)


def _check_mesh(settings: Settings) -> None:
    wanted = settings.object
    if not wanted.mesh:
        for name, given in (
            ("units", wanted.units != "m"),
            ("up", wanted.up),
            ("grasp_point", wanted.grasp_point),
        ):
            require(not given, f"object.{name} is a mesh's, and would have no effect without object.mesh")
        return
    require(wanted.shape == "cylinder", f"choose object.mesh or object.shape={wanted.shape}, not both")
    chosen_object(settings)


def _check_mass(key: str, mass: float, robot: Robot) -> None:
    heaviest = (ASSUMED_THRUST_TO_WEIGHT - 1) * robot.mass_kg
    require(
        _LEAST <= mass < heaviest,
        f"{key} must be from {_LEAST} to under {heaviest:.2f} kg, which it can lift, not {mass}",
    )


def _check_fit(key: str, size: float, widest: float) -> None:
    require(
        _LEAST <= size < widest,
        f"{key} must be from {_LEAST} to under {widest:g} m, to fit the fingers, not {size}",
    )


def _check_grasp_height(key: str, height: float, top_key: str, top: float) -> None:
    require(
        LOWEST_GRASP_M <= height <= top,
        f"{key}.grasp_height must be from {LOWEST_GRASP_M} m to {top_key} ({top}), not {height}",
    )


def _check_cylinder(wanted: ObjectSettings, robot: Robot) -> None:
    _check_fit("object.radius", wanted.radius, robot.open_width_m / 2)
    _check_grasp_height("object", wanted.grasp_height, "object.height", wanted.height)
    chosen = "object.mesh" if wanted.mesh else f"object.shape={wanted.shape}"
    for name in ("radius", "height", "grasp_height"):
        require(
            chosen == "object.shape=cylinder" or getattr(wanted, name) == getattr(Cylinder(), name),
            f"object.{name} is the cylinder's, and would have no effect on {chosen}",
        )


def _check_random(wanted: ObjectSettings, robot: Robot) -> None:
    ranges = wanted.random
    for name in ("width", "height", "mass"):
        low, high = getattr(ranges, name)
        require(low <= high, f"object.random.{name} must be [lowest, highest], not {[low, high]}")
    for width, mass in zip(ranges.width, ranges.mass, strict=True):
        _check_fit("object.random.width", width, robot.open_width_m)
        _check_mass("object.random.mass", mass, robot)
    require(
        min(ranges.height[0], 6 * ranges.width[0]) >= GRASP_HEIGHT_M,
        f"object.random.height, and six times its width, must reach the grasp point at {GRASP_HEIGHT_M} m",
    )


def _check_solid(key: str, solid: Solid, robot: Robot) -> None:
    require(0 < len(solid.parts) <= _MOST_PARTS, f"{key}.parts must list 1 to {_MOST_PARTS} parts")
    _check_mass(f"{key}.mass", solid.mass, robot)
    for part in solid.parts:
        require_choice(f"{key}.parts kind", part.kind, PART_KINDS)
        _check_fit(f"{key}.parts width", part.width, robot.open_width_m)
        require(part.kind == "box" or part.depth == 0, f"{key}.parts: a cylinder has no depth")
        for name in ("height", *["depth"] * (part.kind == "box")):
            size = getattr(part, name)
            require(_LEAST <= size <= 1, f"{key}.parts {name} must be from {_LEAST} to 1 m, not {size}")
        require(
            0.01 <= part.density <= 100, f"{key}.parts density must be from 0.01 to 100, not {part.density}"
        )
    _check_grasp_height(key, solid.grasp_height, "its first part's height", solid.parts[0].height)
