"""The MuJoCo scene: the robot's file, a floor, a table and the object."""

from itertools import product
from pathlib import Path

import mujoco
import numpy as np

from .config import CONTROL_PERIOD_S, Cylinder
from .solids import Solid

ROBOT_FILE = Path(__file__).parent / "assets" / "quadrotor.xml"
TABLE_HEIGHT_M = 0.75
TABLE_HALF_SIZE_M = (0.45, 0.35)
# The object starts sunk as far as its weight presses it, and so at rest.
SETTLED_M = 2e-5
_SPECK_M = 1e-4
FINGERS = ("finger1", "finger2")

# Collision bits: a geom's contype says what it is, and its conaffinity what it stops.
ROBOT, FINGER, OBJECT = 1, 2, 4


def build_scene(solids: list[Solid] | None = None, timestep_s: float = 0.01) -> mujoco.MjSpec:
    """With the first solid, and room for any of them. The fingers do not yet touch the object."""
    solids = solids or Cylinder().solids()
    spec = mujoco.MjSpec.from_file(str(ROBOT_FILE))
    spec.option.timestep = timestep_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # The object sleeps until something touches it, which halves the cost of a step.
    spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
    spec.memory = 96 * 1024
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = FINGER if geom.name in FINGERS else ROBOT, 0

    _add_room(spec)
    body = spec.worldbody.add_body(name="object")
    body.add_freejoint(name="object")
    for number in range(max(len(solid.parts) for solid in solids)):
        part = body.add_geom(name=f"object{number or ''}", rgba=[0.1, 0.45, 0.85, 1])
        part.contype, part.conaffinity = OBJECT, ROBOT
        part.priority = 1  # its friction and stiffness are the contact's
        part.solimp[:2] = 0.99
    shape_object(spec, solids[0])

    for name, kind in (("table", mujoco.mjtObj.mjOBJ_BODY), ("floor", mujoco.mjtObj.mjOBJ_GEOM)):
        spec.add_sensor(
            name=f"{name}_contacts",
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_XBODY,
            objname="base",
            reftype=kind,
            refname=name,
            intprm=[1 << mujoco.mjtConDataField.mjCONDATA_FOUND.value, 0, 1],
            nsample=round(CONTROL_PERIOD_S / timestep_s),  # so that no touch within a policy step is missed
        )
    spec.add_sensor(
        name="tool_velocity",
        type=mujoco.mjtSensor.mjSENS_FRAMELINVEL,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="tool",
    )
    return spec


def shape_object(spec: mujoco.MjSpec, solid: Solid) -> None:
    """Geoms that this solid has no part for become specks inside it."""
    body = spec.body("object")
    body.pos = [0, 0, TABLE_HEIGHT_M + solid.grasp_height - SETTLED_M]
    for geom in body.geoms:
        geom.type, geom.size, geom.pos, geom.mass = mujoco.mjtGeom.mjGEOM_SPHERE, [_SPECK_M, 0, 0], [0] * 3, 0
    weights = np.array([part.density * part.footprint_m2 * part.height for part in solid.parts])
    shares = weights / weights.sum()
    for geom, part, foot, share in zip(body.geoms, solid.parts, solid.feet_m, shares, strict=False):
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{part.kind.upper()}")
        size = [part.depth, part.width, part.height] if part.kind == "box" else [part.width, part.height, 0]
        geom.size, geom.pos, geom.mass = (
            np.divide(size, 2),
            [0, 0, foot + part.height / 2],
            share * solid.mass,
        )


def _add_room(spec: mujoco.MjSpec) -> None:
    solid = {"contype": 0, "conaffinity": ROBOT | FINGER | OBJECT}
    box = mujoco.mjtGeom.mjGEOM_BOX
    spec.worldbody.add_geom(
        name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], rgba=[0.72, 0.74, 0.77, 1], **solid
    )
    depth, width = TABLE_HALF_SIZE_M
    table = spec.worldbody.add_body(name="table")
    table.add_geom(
        name="table_top",
        type=box,
        size=[depth, width, 0.02],
        pos=[0, 0, TABLE_HEIGHT_M - 0.02],
        rgba=[0.76, 0.6, 0.42, 1],
        **solid,
    )
    leg = TABLE_HEIGHT_M / 2 - 0.02
    for x, y in product((0.05 - depth, depth - 0.05), (0.05 - width, width - 0.05)):
        table.add_geom(type=box, size=[0.02, 0.02, leg], pos=[x, y, leg], rgba=[0.3, 0.3, 0.32, 1], **solid)
    spec.worldbody.add_light(pos=[-0.5, -1, 3.5], dir=[0.1, 0.3, -1], diffuse=[0.5, 0.5, 0.5])
    spec.visual.headlight.ambient = [0.35, 0.35, 0.35]
