"""Building a robot from a maker's URDF or MJCF, and from the settings that name and add its parts."""

import re
from itertools import zip_longest
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from .camera_mounts import add_camera
from .copying import Copier, subtree
from .design import JOINT_TRAVEL_RAD, Design, add_gripper, add_servo
from .dimensions import Arm, Rotors
from .level_pose import find_level_pose, joint_limits
from .mjcf import Mjcf, reduced_robot
from .model import posed_at_origin
from .names import MAX_ARM_JOINTS, UnusableModel, arm_names
from .own_fingers import adapt_fingers
from .parts import Parts, RotorMount

_OUR_NAMES = re.compile(r"base|gripper|palm|tool|(arm|finger|rotor)\d+|(body|wrist|extra)(_camera)?")
_MAX_TOOL_ANGLE_DEG, _MAX_TORQUE_N_M, _MAX_LISTED_NAMES = 15, 100, 30


def assemble(source: mujoco.MjSpec, parts: Parts, design: Design) -> Mjcf:
    """Return the robot with our names. `design` gives the sizes of the rotors, gripper and cameras to add."""
    model, spec = source.compile(), mujoco.MjSpec()
    spec.compiler.degree = False
    if model.nbody < 2:
        raise UnusableModel("has no link")
    root = _find(model, "body", parts.base, "parts.base").id if parts.base else 1
    fingers = [_find(model, "joint", name, "parts.fingers").id for name in parts.fingers]
    if any(model.jnt_type[fingers] != mujoco.mjtJoint.mjJNT_SLIDE):
        raise UnusableModel(
            "has fingers that turn, and only sliding ones work; add our gripper with robot.parts.gripper"
        )
    hand = (
        model.body_parentid[model.jnt_bodyid[fingers[0]]]
        if fingers
        else _find(model, "body", parts.gripper, "parts.gripper").id
    )
    arm = _arm_joints(model, root, hand, parts.fixed)

    base = spec.worldbody.add_body(name="base", pos=[-0.7, 0, 1.1])
    base.add_freejoint(name="base")
    copier = Copier(model, root, base, [*arm, *fingers], _avoid_our_names)
    copier.bodies[root].pos, copier.bodies[root].quat = [0, 0, 0], _quaternion([0, 0, -parts.yaw_deg])
    _add_rotors(spec, model, copier, parts.rotors, design.rotors)
    if fingers:
        adapt_fingers(spec, model, copier, fingers, design.gripper.force)
    else:
        flange = copier.bodies[hand].add_body(
            pos=parts.gripper_position, quat=_quaternion(parts.gripper_rpy_deg)
        )
        add_gripper(spec, flange, design.gripper)
    if len(parts.torques) not in (0, len(arm)):
        raise UnusableModel(f"has {len(arm)} arm joints, and robot.parts.torques has {len(parts.torques)}")
    for name, joint, torque in zip_longest(arm_names(len(arm)), arm, parts.torques):
        copier.joints[joint].name = name
        _drive(spec, model, copier, joint, name, torque)
    nominal = _set_nominal_arm(spec, parts.nominal_arm)
    _add_cameras(spec, model, copier, parts, design, nominal)
    return reduced_robot(spec)


def _avoid_our_names(name: str) -> str:
    return f"own_{name}" if _OUR_NAMES.fullmatch(name) else name


def _quaternion(rpy_deg: list[float]) -> Any:
    return Rotation.from_euler("xyz", rpy_deg, degrees=True).as_quat(scalar_first=True)


def _find(model: mujoco.MjModel, kind: str, name: str | None, key: str) -> Any:
    """Return the part that the setting `robot.KEY` names."""
    count = {"body": model.nbody, "joint": model.njnt, "camera": model.ncam}[kind]
    names = [part.name for part in map(getattr(model, kind), range(count)) if part.name not in ("", "world")]
    if name not in names:
        word = "link" if kind == "body" else kind
        raise UnusableModel(
            f"has no {word} {name!r} for robot.{key}; choose from: {', '.join(names[:_MAX_LISTED_NAMES])}"
        )
    return getattr(model, kind)(name)


def _copy_of(model: mujoco.MjModel, copier: Copier, link: str, key: str) -> mujoco.MjsBody:
    if (body := _find(model, "body", link, key).id) not in copier.bodies:
        raise UnusableModel(f"has the link {link} outside the tree of its base")
    return copier.bodies[body]


def _arm_joints(model: mujoco.MjModel, root: int, hand: int, fixed: list[str]) -> list[int]:
    """Return the joints from the base out to the hand, without the fixed ones."""
    if hand not in subtree(model, root):
        raise UnusableModel("has its gripper outside the tree of its base")
    held = [_find(model, "joint", name, "parts.fixed").id for name in fixed]
    chain = [body for body in subtree(model, root)[1:] if hand in subtree(model, body)]
    joints = [joint for joint in range(model.njnt) if model.jnt_bodyid[joint] in chain and joint not in held]
    for joint in map(model.joint, joints):
        if joint.type[0] != mujoco.mjtJoint.mjJNT_HINGE:
            raise UnusableModel(
                f"has the arm joint {joint.name}, which does not turn about one axis; list it in"
                " robot.parts.fixed"
            )
    for follower in model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT]:
        if follower in joints:
            raise UnusableModel(
                f"has the arm joint {model.joint(follower).name}, which mimics another, and every arm joint"
                " needs a servo of its own"
            )
    if len(joints) > MAX_ARM_JOINTS:
        raise UnusableModel(
            f"has {len(joints)} arm joints, and the limit is {MAX_ARM_JOINTS}; list some in robot.parts.fixed"
        )
    return joints


def _add_rotors(
    spec: mujoco.MjSpec, model: mujoco.MjModel, copier: Copier, mounts: list[RotorMount], rotors: Rotors
) -> None:
    """Add the listed rotors. With none listed, the file's own actuators on sites are the rotors."""
    own = [] if mounts else np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_SITE).tolist()
    if len(mounts or own) < 4:
        raise UnusableModel("needs four or more rotors; list them under robot.parts.rotors")
    if own and (rotors.drag, rotors.radius) != (Rotors.drag, Rotors.radius):
        raise UnusableModel("has its own rotors, so robot.rotors.drag and radius would have no effect")
    for number, actuator in enumerate(own, 1):
        motor = copier.add_actuator(spec, actuator)
        motor.name = f"rotor{number}"
        if rotors.thrust and motor.gear[:3].any():
            motor.ctrlrange[1] = rotors.thrust / np.linalg.norm(motor.gear[:3])
    for number, mount in enumerate(mounts, 1):
        body, name = _copy_of(model, copier, mount.link, "parts.rotors"), f"rotor{number}"
        place = {"pos": mount.position, "zaxis": mount.axis}
        body.add_site(name=name, **place)
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            size=[rotors.radius, 0.002, 0],
            rgba=[0.35, 0.45, 0.6, 0.35],
            **place,
        )
        drag = rotors.drag if mount.spin == "cw" else -rotors.drag  # A rotor turns its frame the other way.
        spec.add_actuator(
            name=name,
            trntype=mujoco.mjtTrn.mjTRN_SITE,
            target=name,
            gear=[0, 0, 1, 0, 0, drag],
            ctrlrange=[0, rotors.thrust or 0],
        )


def _drive(
    spec: mujoco.MjSpec, model: mujoco.MjModel, copier: Copier, joint: int, name: str, torque: float | None
) -> None:
    """Give a joint our servo with this torque. With none, keep the file's servo or use its effort."""
    if torque:
        copier.joints[joint].actfrcrange = [-torque, torque]
        add_servo(spec, name, "arm1", torque / Arm.torque)
        return
    for servo in map(model.actuator, range(model.nu)):
        on_joint = (servo.trntype[0], servo.trnid[0], servo.gear[0]) == (mujoco.mjtTrn.mjTRN_JOINT, joint, 1)
        if on_joint and servo.gainprm[0] == -servo.biasprm[1] > 0:
            copy = copier.add_actuator(spec, servo.id)
            copy.name = copy.target = name
            return
    effort = min(model.jnt_actfrcrange[joint, 1] or Arm.torque, _MAX_TORQUE_N_M)
    add_servo(spec, name, "arm1", effort / Arm.torque)


def _set_nominal_arm(spec: mujoco.MjSpec, given: list[float], may_turn_over: bool = True) -> Any:
    """Choose the nominal angles, and limit each servo to a range about its own."""
    model = spec.compile()
    low, high = joint_limits(model)
    if given and len(given) != len(low):
        raise UnusableModel(f"has {len(low)} arm joints, and robot.parts.nominal_arm has {len(given)} angles")
    nominal, off_deg = (np.array(given), 0.0) if given else find_level_pose(model)
    upside_down = posed_at_origin(model, nominal).site("tool").xmat[8] < 0
    if may_turn_over and (upside_down or off_deg > _MAX_TOOL_ANGLE_DEG):  # Either finger may be the left one.
        mujoco.mju_mulQuat(spec.site("tool").quat, spec.site("tool").quat.copy(), [0, 1, 0, 0])
        return _set_nominal_arm(spec, given, may_turn_over=False)
    if off_deg > _MAX_TOOL_ANGLE_DEG:
        raise UnusableModel(
            f"cannot hold its gripper level and forward: at best it is {off_deg:.0f} degrees off;"
            " are robot.parts.gripper_rpy_deg and robot.parts.yaw_deg right?"
        )
    for name, angle, limits in zip(arm_names(len(low)), nominal, zip(low, high, strict=True), strict=True):
        spec.actuator(name).ctrlrange = np.clip([angle - JOINT_TRAVEL_RAD, angle + JOINT_TRAVEL_RAD], *limits)
    if len(nominal):
        spec.add_numeric(name="nominal_arm", size=len(nominal), data=nominal)
    return nominal


def _add_cameras(
    spec: mujoco.MjSpec, model: mujoco.MjModel, copier: Copier, parts: Parts, design: Design, nominal: Any
) -> None:
    posed = spec.compile()
    data = posed_at_origin(posed, nominal)
    places = []
    for name, mount in vars(design.cameras).items():
        if name in parts.cameras:
            if _find(model, "camera", parts.cameras[name], "parts.cameras").bodyid[0] not in copier.bodies:
                raise UnusableModel(f"has the camera {parts.cameras[name]} outside the tree of its base")
        elif mount.enabled:
            ours = {"base": spec.body("base"), "tool": spec.body("gripper")}
            link = ours.get(mount.link) or _copy_of(model, copier, mount.link, f"cameras.{name}.link")
            places.append((name, mount, link, data.xquat[link.id] * [1, -1, -1, -1]))
    for name, mount, link, to_level in places:
        origin = spec.site("tool").pos if mount.link == "tool" else np.zeros(3)
        add_camera(link.add_body(pos=origin, quat=to_level), name, mount, np.zeros(3))
    for name, own_name in parts.cameras.items():
        copier.add_camera(own_name).name = name
