"""Checks that the robot can grasp and lift the configured objects."""

from dataclasses import dataclass

from aerograsp.envs.objects.grasp_points import LOWEST_GRASP_M, SPARE_OPENING_M
from aerograsp.envs.objects.primitives import GRASP_HEIGHT_M, PART_KINDS, Cylinder, Solid
from aerograsp.envs.objects.procedural import MASS_KG, WIDTH_M
from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.model import Robot
from aerograsp.pipeline.core.errors import require, require_choice

from .schema import ObjectSettings

_BUILT_IN = ("cylinder", "random", "procedural")
_MIN_VALUE = 0.001  # in metres or kilograms
_MAX_PARTS = 8


@dataclass(frozen=True)
class _Limits:
    widest: float
    heaviest: float

    @classmethod
    def of(cls, *robots: Robot) -> "_Limits":
        heaviest = max((robot.thrust_to_weight - 1) * robot.mass_kg for robot in robots)
        return cls(max(robot.open_width_m for robot in robots), heaviest)


def check_objects(spec: ObjectSettings, shapes: dict[str, Solid], robot: Robot) -> None:
    require_choice("object.shape", spec.shape, [*_BUILT_IN, *shapes])
    require(
        not spec.mesh or spec.shape == "cylinder",
        f"choose object.mesh or object.shape={spec.shape}, not both",
    )
    if spec.meshes:
        require(not spec.mesh, "choose object.mesh or object.meshes, not both")
        require(
            spec.shape in _BUILT_IN,
            f"object.meshes can be mixed with procedural or random shapes, not with {spec.shape}",
        )
        require(
            not spec.grasp_point, "object.grasp_point is for one mesh; give it in an entry of object.meshes"
        )
    # An unused shape only has to suit this robot or the default one, so that a small robot is not refused for
    # a shape that it will never meet.
    strict, lenient = _Limits.of(robot), _Limits.of(robot, Robot.of(Design()))
    limits = {"mesh" if _has_only_meshes(spec) else spec.shape: strict}
    _check_cylinder(spec, limits.get("cylinder", lenient))
    _check_random(spec, limits.get("random", lenient))
    _check_procedural(spec, limits.get("procedural", lenient))
    for name, solid in shapes.items():
        require(name not in _BUILT_IN, f"shapes.{name} needs another name, since that one is built in")
        _check_solid(f"shapes.{name}", solid, limits.get(name, lenient))
    if spec.mass is not None or spec.shape == "cylinder":
        _check_mass("object.mass", Cylinder().mass if spec.mass is None else spec.mass, strict)
    mesh_keys = {"units": spec.units != "m", "up": spec.up, "grasp_point": spec.grasp_point}
    for name, given in mesh_keys.items():
        require(
            bool(spec.mesh or spec.meshes or not given),
            f"object.{name} describes a mesh, and would have no effect without object.mesh",
        )


def _has_only_meshes(spec: ObjectSettings) -> bool:
    return bool(spec.mesh or spec.meshes) and spec.shape == "cylinder"


def _check_procedural(spec: ObjectSettings, limits: _Limits) -> None:
    opening_m = round(WIDTH_M[1] + SPARE_OPENING_M, 4)
    _check_fit("the widest procedural object, with room to spare,", opening_m, limits.widest)
    if spec.mass is None:
        _check_mass("the heaviest procedural object", MASS_KG[1], limits)
    require(
        spec.procedural.seed != spec.procedural.training_seed,
        "object.procedural.seed must differ from training_seed, or the test objects would be trained on",
    )


def _check_mass(key: str, mass: float, limits: _Limits) -> None:
    require(
        _MIN_VALUE <= mass < limits.heaviest,
        f"{key} must be from {_MIN_VALUE} to under {limits.heaviest:.2f} kg, the robot's limit, not {mass}",
    )


def _check_fit(key: str, size: float, widest: float) -> None:
    require(
        _MIN_VALUE <= size < widest,
        f"{key} must be from {_MIN_VALUE} to under {widest:g} m, to fit the fingers, not {size}",
    )


def _check_grasp_height(key: str, height: float, top_key: str, top: float) -> None:
    require(
        LOWEST_GRASP_M <= height <= top,
        f"{key}.grasp_height must be from {LOWEST_GRASP_M} m to {top_key} ({top}), not {height}",
    )


def _check_cylinder(spec: ObjectSettings, limits: _Limits) -> None:
    _check_fit("object.radius", spec.radius, limits.widest / 2)
    _check_grasp_height("object", spec.grasp_height, "object.height", spec.height)
    chosen = "object.mesh" if _has_only_meshes(spec) else f"object.shape={spec.shape}"
    for name in ("radius", "height", "grasp_height"):
        require(
            chosen == "object.shape=cylinder" or getattr(spec, name) == getattr(Cylinder(), name),
            f"object.{name} sizes the cylinder, and has no effect on {chosen}; set object.shape=cylinder",
        )


def _check_random(spec: ObjectSettings, limits: _Limits) -> None:
    ranges = spec.random
    for width, mass in zip(ranges.width, ranges.mass, strict=True):
        _check_fit("object.random.width", width, limits.widest)
        _check_mass("object.random.mass", mass, limits)
    require(
        min(ranges.height[0], 6 * ranges.width[0]) >= GRASP_HEIGHT_M,
        f"object.random.height, and six times its width, must reach the grasp point at {GRASP_HEIGHT_M} m",
    )


def _check_solid(key: str, solid: Solid, limits: _Limits) -> None:
    require(0 < len(solid.parts) <= _MAX_PARTS, f"{key}.parts must list 1 to {_MAX_PARTS} parts")
    _check_mass(f"{key}.mass", solid.mass, limits)
    for part in solid.parts:
        require_choice(f"{key}.parts kind", part.kind, PART_KINDS)
        _check_fit(f"{key}.parts width", part.width, limits.widest)
        require(part.kind == "box" or part.depth == 0, f"{key}.parts: a cylinder has no depth")
        deep_enough = part.kind != "box" or _MIN_VALUE <= part.depth <= 1
        require(deep_enough, f"{key}.parts depth must be from {_MIN_VALUE} to 1 m, not {part.depth}")
    _check_grasp_height(key, solid.grasp_height, "its first part's height", solid.parts[0].height)
