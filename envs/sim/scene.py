"""The MuJoCo scene: the robot, a floor, the tables and the object."""

from itertools import chain, product, repeat

import mujoco
import numpy as np

from aerograsp.envs.robot.design import Design
from aerograsp.envs.robot.model import RobotSource
from aerograsp.envs.robot.names import FINGERS
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, TABLE_HEIGHT_M

from .object_model import ConvexPiece, ObjectModel

TABLE_HALF_SIZE_M, HIGHEST_TABLE_M = (0.45, 0.35), 1.5
# The object starts sunk as far as its weight presses it, and so at rest.
SETTLED_M = 2e-5
_PLACEHOLDER = ConvexPiece("sphere", np.array([1e-4, 0, 0]), np.zeros(3), mass=0)
_BLUE = [0.1, 0.45, 0.85, 1]
_HIDDEN_GROUP = 3
VISUAL_MESH = "skin"
OBJECT_MESH_PREFIX = "object_mesh"

# Collision bits: a geom's contype says what it is, and its conaffinity what it stops.
ROBOT, FINGER, OBJECT = 1, 2, 4
_SOLID = {"contype": 0, "conaffinity": ROBOT | FINGER | OBJECT}


def build_scene(
    items: list[ObjectModel],
    timestep_s: float = 0.01,
    robot: RobotSource | None = None,
) -> mujoco.MjSpec:
    """Build the scene with the first item and enough geoms for any.

    The fingers do not collide with the object until a grasp model enables that.
    """
    spec = (robot or Design()).spec()
    spec.option.timestep = timestep_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # The object sleeps until something touches it, which halves the cost of a step.
    spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
    spec.memory = 48 * 1024 * max(2, *(len(item.pieces) for item in items))
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = ROBOT, 0
    for name in FINGERS:
        for geom in spec.body(name).find_all("geom"):
            geom.contype = FINGER
    for actuator in spec.actuators:
        if actuator.name.startswith("rotor"):  # a condition can make a rotor stronger than its rating
            actuator.ctrllimited = actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE

    _add_room(spec)
    _add_object(spec, items)

    for name, kind in (("table", mujoco.mjtObj.mjOBJ_XBODY), ("floor", mujoco.mjtObj.mjOBJ_GEOM)):
        spec.add_sensor(
            name=f"{name}_contacts",
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_XBODY,
            objname="base",
            reftype=kind,
            refname=name,
            intprm=[1 << mujoco.mjtConDataField.mjCONDATA_FOUND.value, 0, 1],
            nsample=round(CONTROL_PERIOD_S / timestep_s),  # this catches every touch in a policy step
        )
    spec.add_sensor(
        name="tool_velocity",
        type=mujoco.mjtSensor.mjSENS_FRAMELINVEL,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="tool",
    )
    return spec


def shape_object(spec: mujoco.MjSpec, item: ObjectModel, number: int = 0) -> None:
    """Give the object's geoms the shape of the item with this number, and add its meshes if they are missing.

    Spare geoms become tiny massless spheres inside it.
    """
    body = spec.body("object")
    body.pos = [0, 0, TABLE_HEIGHT_M + item.grasp_height - SETTLED_M]
    geoms = [geom for geom in body.geoms if geom.name != VISUAL_MESH]
    for geom, piece in zip(geoms, chain(item.pieces, repeat(_PLACEHOLDER)), strict=False):
        shape_geom(geom, piece)
        if piece.corners is not None:
            _use_mesh(spec, geom, number, uservert=piece.corners.ravel())
            geom.group = _HIDDEN_GROUP
    if skin := spec.geom(VISUAL_MESH):
        shape_geom(skin, _PLACEHOLDER)
        if item.visual_mesh:
            vertices, faces = (values.ravel() for values in item.visual_mesh)
            shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            _use_mesh(spec, skin, number, uservert=vertices, userface=faces, inertia=shell)


def shape_geom(geom: mujoco.MjsGeom, piece: ConvexPiece) -> None:
    geom.type, geom.meshname, geom.group = getattr(mujoco.mjtGeom, f"mjGEOM_{piece.kind.upper()}"), "", 0
    geom.size, geom.pos, geom.mass = piece.size, piece.centre, piece.mass
    geom.quat = [np.cos(piece.yaw / 2), 0, 0, np.sin(piece.yaw / 2)]


def _use_mesh(spec: mujoco.MjSpec, geom: mujoco.MjsGeom, number: int, **content: object) -> None:
    geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, f"{OBJECT_MESH_PREFIX}{number}_{geom.name}"
    if not spec.mesh(geom.meshname):
        spec.add_mesh(name=geom.meshname, **content)


def _add_object(spec: mujoco.MjSpec, items: list[ObjectModel]) -> None:
    body = spec.worldbody.add_body(name="object")
    body.add_freejoint(name="object")
    for number in range(max(len(item.pieces) for item in items)):
        geom = body.add_geom(name=f"object{number or ''}", rgba=_BLUE, contype=OBJECT, conaffinity=ROBOT)
        geom.priority = 1  # contacts use this geom's friction and stiffness
        geom.solimp[:2] = 0.99
    if any(item.visual_mesh for item in items):
        body.add_geom(name=VISUAL_MESH, rgba=_BLUE, contype=0, conaffinity=0)
    shape_object(spec, items[0])


def _add_room(spec: mujoco.MjSpec) -> None:
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(name="floor", type=plane, size=[0, 0, 1], rgba=[0.72, 0.74, 0.77, 1], **_SOLID)
    add_table(spec.worldbody, "table", TABLE_HALF_SIZE_M)
    spec.worldbody.add_light(pos=[-0.5, -1, 3.5], dir=[0.1, 0.3, -1], diffuse=[0.5, 0.5, 0.5])
    spec.visual.headlight.ambient = [0.35, 0.35, 0.35]


def add_table(parent: mujoco.MjsBody, name: str, half_size: tuple[float, float]) -> mujoco.MjsBody:
    """Add a table. Its legs extend below the floor, so that it can be raised."""
    (depth, width), box, table = half_size, mujoco.mjtGeom.mjGEOM_BOX, parent.add_body(name=name)
    size, top = [depth, width, 0.02], [0, 0, TABLE_HEIGHT_M - 0.02]
    table.add_geom(name=f"{name}_top", type=box, size=size, pos=top, rgba=[0.76, 0.6, 0.42, 1], **_SOLID)
    leg = HIGHEST_TABLE_M / 2
    for x, y in product((0.05 - depth, depth - 0.05), (0.05 - width, width - 0.05)):
        middle = [x, y, TABLE_HEIGHT_M - 0.04 - leg]
        table.add_geom(type=box, size=[0.02, 0.02, leg], pos=middle, rgba=[0.3, 0.3, 0.32, 1], **_SOLID)
    return table
