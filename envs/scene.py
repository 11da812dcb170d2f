"""The MuJoCo scene: the robot's file, a floor, a table and the object."""

from itertools import product
from pathlib import Path

import mujoco

from .config import CONTROL_PERIOD_S, Cylinder
from .objects import add_object

ROBOT_FILE = Path(__file__).parent / "assets" / "quadrotor.xml"
TABLE_HEIGHT_M = 0.75
TABLE_HALF_SIZE_M = (0.45, 0.35)
_SETTLED_M = 2e-5
FINGERS = ("finger1", "finger2")

# Collision bits: a geom's contype says what it is, and its conaffinity what it stops.
ROBOT, FINGER, OBJECT = 1, 2, 4


def standing_height(cylinder: Cylinder) -> float:
    """Of the grasp point, with the object sunk as far as its weight presses it, so that it starts at rest."""
    return TABLE_HEIGHT_M + cylinder.grasp_height - _SETTLED_M


def build_scene(cylinder: Cylinder, timestep_s: float = 0.01) -> mujoco.MjSpec:
    """The scene that every grasp model starts from. The fingers do not yet touch the object."""
    spec = mujoco.MjSpec.from_file(str(ROBOT_FILE))
    spec.option.timestep = timestep_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # The object sleeps until something touches it, which halves the cost of a step.
    spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
    spec.memory = 96 * 1024
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = FINGER if geom.name in FINGERS else ROBOT, 0

    _add_room(spec)
    target = add_object(spec, cylinder)
    target.contype, target.conaffinity = OBJECT, ROBOT
    target.priority = 1  # its friction and stiffness are the contact's
    target.solimp[:2] = 0.99
    spec.body("object").pos = [0, 0, standing_height(cylinder)]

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
