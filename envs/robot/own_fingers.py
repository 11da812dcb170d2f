"""Adapting a maker's sliding fingers, so that both are open at 0 and one drive closes them."""

from itertools import product

import mujoco
import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.geometry import reach

from .copying import Copier, add_mimic, subtree
from .design import OVERTRAVEL_M, add_servo
from .dimensions import Gripper
from .names import FINGERS, UnusableModel

_TOOL_PAST_MIDDLE = 0.38  # of a pad's half length, as on our gripper


def adapt_fingers(
    spec: mujoco.MjSpec, model: mujoco.MjModel, copier: Copier, joints: list[int], force_n: float
) -> None:
    """Name the copy's fingers and their pads, and add the drive, the tool point and the opening."""
    data, bodies, addresses = mujoco.MjData(model), model.jnt_bodyid[joints], model.jnt_qposadr[joints]
    data.qpos[addresses] = model.jnt_range[joints].mean(axis=1)  # At 0, some makers' fingers coincide.
    mujoco.mj_kinematics(model, data)
    geoms = [
        [geom for geom in copier.geoms if model.geom_bodyid[geom] in subtree(model, body)] for body in bodies
    ]
    if not (all(geoms) and model.jnt_limited[joints[0]]):
        raise UnusableModel("needs a collision shape on each finger, and limits on the driven finger's joint")
    apart = data.geom_xpos[geoms[0]].mean(axis=0) - data.geom_xpos[geoms[1]].mean(axis=0)
    inwards = np.sign(data.xaxis[joints] @ apart) * [-1, 1]  # the sign of each joint's closing direction
    if abs(data.xaxis[joints[0]] @ data.xaxis[joints[1]]) < 0.99 or not inwards.all():
        raise UnusableModel("needs fingers that slide towards each other along one line")

    data.qpos = model.qpos0
    travel_out = -min(inwards[0] * (model.jnt_range[joints[0]] - data.qpos[addresses[0]]))
    data.qpos[addresses] -= inwards * travel_out
    mujoco.mj_kinematics(model, data)
    gaps = {pair: mujoco.mj_geomDistance(model, data, *pair, 1, None) for pair in product(*geoms)}
    pads = min(gaps, key=gaps.__getitem__)
    stroke = min(np.ptp(model.jnt_range[joints[0]]), gaps[pads] / 2)

    for name, joint, body, pad, sign in zip(FINGERS, joints, bodies, pads, inwards, strict=True):
        copy = copier.joints[joint]
        copy.name = copier.bodies[body].name = copier.geoms[pad].name = name
        copier.bodies[body].pos = _in_frame_of(data, model.body_parentid[body], data.xpos[body])
        copy.axis, copy.ref, copy.springref, copy.actfrcrange = sign * copy.axis, 0, 0, [0, 0]
        copy.limited, copy.range = mujoco.mjtLimited.mjLIMITED_TRUE, [-0.001, stroke]
    # One drive moves both fingers, so it is twice as strong as each.
    add_servo(spec, FINGERS[0], FINGERS[0], 2 * force_n / Gripper.force).ctrlrange = 0, stroke + OVERTRAVEL_M
    spec.joint(FINGERS[0]).armature = spec.joint(FINGERS[1]).armature = spec.joint(FINGERS[0]).armature / 2
    add_mimic(spec)
    spec.add_numeric(name="open_width", size=1, data=[gaps[pads]])
    hand = model.body_parentid[bodies[0]]
    copier.bodies[hand].name = "gripper"
    _add_tool_point(copier.bodies[hand], model, data, hand, pads, -inwards[0] * data.xaxis[joints[0]])


def _add_tool_point(
    copy: mujoco.MjsBody,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    hand: int,
    pads: tuple[int, ...],
    left: Array,
) -> None:
    """Put the site between the pads. It points along their longest side, away from the hand."""
    pad, middle = pads[0], data.geom_xpos[list(pads)].mean(axis=0)
    axes = data.geom_xmat[pad].reshape(3, 3).T
    lengths = np.array(
        [reach.py_func(model.geom_type[pad], model.geom_size[pad], axis) for axis in np.eye(3)]
    )
    if model.geom_type[pad] == mujoco.mjtGeom.mjGEOM_MESH:
        lengths = model.geom_aabb[pad, 3:]
    longest = np.argmax(lengths * (np.abs(axes @ left) < 0.7))
    forward = axes[longest] - (axes[longest] @ left) * left
    forward *= np.copysign(1, forward @ (middle - data.xpos[hand])) / np.linalg.norm(forward)
    position = _in_frame_of(data, hand, middle + _TOOL_PAST_MIDDLE * lengths[longest] * forward)
    in_hand = data.xmat[hand].reshape(3, 3).T @ np.column_stack([forward, left, np.cross(forward, left)])
    mujoco.mju_mat2Quat(quaternion := np.empty(4), in_hand.ravel())
    copy.add_site(name="tool", pos=position, quat=quaternion)


def _in_frame_of(data: mujoco.MjData, body: int, point: Array) -> Array:
    return (point - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
