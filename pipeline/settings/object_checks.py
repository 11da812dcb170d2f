"""Objects that the robot could not take, each refused in one line."""

from dataclasses import dataclass

from aerograsp.envs.objects.grasp_points import LOWEST_GRASP_M, SPARE_OPENING_M
from aerograsp.envs.objects.primitives import GRASP_HEIGHT_M, PART_KINDS, Cylinder, Solid
from aerograsp.envs.objects.procedural import MASS_KG, WIDTH_M
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.core.errors import require, require_choice

from .schema import ObjectSettings

_BUILT_IN = ("cylinder", "random", "procedural")
_LEAST, _MOST_PARTS = 0.001, 8


@dataclass(frozen=True)
class _Limits:
    widest: float
    heaviest: float

    @classmethod
    def of(cls, *robots: Robot) -> "_Limits":
        heaviest = max((robot.thrust_to_weight - 1) * robot.mass_kg for robot in robots)
        return cls(max(robot.open_width_m for robot in robots), heaviest)


def check_objects(wanted: ObjectSettings, shapes: dict[str, Solid], robot: Robot) -> None:
    require_choice("object.shape", wanted.shape, [*_BUILT_IN, *shapes])
    require(
        not wanted.mesh or wanted.shape == "cylinder",
        f"choose object.mesh or object.shape={wanted.shape}, not both",
    )
    # A small robot is not refused for a shape that it will never meet.
    own, usual = _Limits.of(robot), _Limits.of(robot, Robot.of(Design()))
    limits = {"mesh" if wanted.mesh else wanted.shape: own}
    _check_cylinder(wanted, limits.get("cylinder", usual))
    _check_random(wanted, limits.get("random", usual))
    _check_procedural(wanted, limits.get("procedural", usual))
    for name, solid in shapes.items():
        require(name not in _BUILT_IN, f"shapes.{name} needs another name, since that one is built in")
        _check_solid(f"shapes.{name}", solid, limits.get(name, usual))
    if wanted.mass is not None or wanted.shape == "cylinder":
        _check_mass("object.mass", Cylinder().mass if wanted.mass is None else wanted.mass, own)
    for name, given in (
        ("units", wanted.units != "m"),
        ("up", wanted.up),
        ("grasp_point", wanted.grasp_point),
    ):
        require(
            bool(wanted.mesh or not given),
            f"object.{name} is a mesh's, and would have no effect without object.mesh",
        )


def _check_procedural(wanted: ObjectSettings, limits: _Limits) -> None:
    _check_fit(
        "the widest procedural object, with room to spare,",
        round(WIDTH_M[1] + SPARE_OPENING_M, 4),
        limits.widest,
    )
    if wanted.mass is None:
        _check_mass("the heaviest procedural object", MASS_KG[1], limits)
    require(
        wanted.procedural.seed != wanted.procedural.training_seed,
        "object.procedural.seed must differ from training_seed, or the test objects would be trained on",
    )


def _check_mass(key: str, mass: float, limits: _Limits) -> None:
    require(
        _LEAST <= mass < limits.heaviest,
        f"{key} must be from {_LEAST} to under {limits.heaviest:.2f} kg, which it can lift, not {mass}",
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


def _check_cylinder(wanted: ObjectSettings, limits: _Limits) -> None:
    _check_fit("object.radius", wanted.radius, limits.widest / 2)
    _check_grasp_height("object", wanted.grasp_height, "object.height", wanted.height)
    chosen = "object.mesh" if wanted.mesh else f"object.shape={wanted.shape}"
    for name in ("radius", "height", "grasp_height"):
        require(
            chosen == "object.shape=cylinder" or getattr(wanted, name) == getattr(Cylinder(), name),
            f"object.{name} is the cylinder's, and has no effect on {chosen}; set object.shape=cylinder",
        )


def _check_random(wanted: ObjectSettings, limits: _Limits) -> None:
    ranges = wanted.random
    for width, mass in zip(ranges.width, ranges.mass, strict=True):
        _check_fit("object.random.width", width, limits.widest)
        _check_mass("object.random.mass", mass, limits)
    require(
        min(ranges.height[0], 6 * ranges.width[0]) >= GRASP_HEIGHT_M,
        f"object.random.height, and six times its width, must reach the grasp point at {GRASP_HEIGHT_M} m",
    )


def _check_solid(key: str, solid: Solid, limits: _Limits) -> None:
    require(0 < len(solid.parts) <= _MOST_PARTS, f"{key}.parts must list 1 to {_MOST_PARTS} parts")
    _check_mass(f"{key}.mass", solid.mass, limits)
    for part in solid.parts:
        require_choice(f"{key}.parts kind", part.kind, PART_KINDS)
        _check_fit(f"{key}.parts width", part.width, limits.widest)
        require(part.kind == "box" or part.depth == 0, f"{key}.parts: a cylinder has no depth")
        deep_enough = part.kind != "box" or _LEAST <= part.depth <= 1
        require(deep_enough, f"{key}.parts depth must be from {_LEAST} to 1 m, not {part.depth}")
    _check_grasp_height(key, solid.grasp_height, "its first part's height", solid.parts[0].height)
