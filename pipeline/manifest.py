"""What a program must know to feed an exported policy and to obey it."""

from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.cameras import SLOTS
from aerograsp.envs.config import CONTROL_PERIOD_S, RobotSource
from aerograsp.envs.design import ARM
from aerograsp.envs.flight import CLOSE_BELOW, FULL_JOINT_SPEED_RAD_S, FULL_RATE_RAD_S, hover_action
from aerograsp.envs.interface import interface_of
from aerograsp.envs.observations import LAYOUT
from aerograsp.envs.robot import Robot
from aerograsp.policies.files import weights_digest
from aerograsp.policies.onnx_export import OUTPUTS
from aerograsp.policies.policy import MEMORY, Policy, Tensors
from aerograsp.policies.runtime import MANIFEST_FORMAT, training_envelope

_UNITS = {
    "velocity": "m/s",
    "body_rate": "rad/s",
    "gravity": "unit vector, (0, 0, -1) when level",
    "altitude": "m, of the base above the floor",
    "arm": "rad",
    "fingers": "m that each has closed",
    "tool": "m, from the base",
    "previous_action": "the last action, with the gripper as -1 or 1; at first, action.hover",
    "velocity_quality": "valid (1), age in s (0)",
    "body_quality": "any point (0 or 1), age in s, share of slots filled, standard deviation of depth in m",
    "wrist_quality": "as body_quality",
    "points": "m, from the base at capture: the body camera's slots, then the wrist's; 0 where not valid",
    "valid": "whether each slot holds a point",
    "goal": "m, from the base",
    "integrated_error": "m s",
    "error": "m",
    "height_to_go": "m",
    "direction": "rad",
    "lean": "x and y of the object's upward unit vector less the world's",
    "surface": "m, from the base",
    "memory": "0 at first, then the last next_memory",
}
_TO_OPTICAL = np.diag([1, -1, -1])


def manifest(
    policy: Policy, example: Tensors, source: RobotSource, latched: bool, trained_in: dict[str, Any]
) -> dict[str, Any]:
    """`trained_in` is the env config of the policy's last stage, as its file records it."""
    model = source.spec().compile()
    robot, sighted = Robot(model), policy.sighted
    inputs = [
        _input(name, list(example[name].shape), example[name].numpy().dtype.name) for name in policy.reads
    ]
    facts = {
        "format": MANIFEST_FORMAT[0],
        "version": MANIFEST_FORMAT[1],
        "policy": "student" if sighted else "teacher",
        "weights": weights_digest(policy),
        "rate_hz": 1 / CONTROL_PERIOD_S,
        "frames": {
            "body": "x forward, y left, z up; every input is in it",
            "camera": "x right, y down, z forward",
        },
        "inputs": [*inputs, _input("memory", [1, MEMORY], "float32")],
        "outputs": list(OUTPUTS),
        "action": {
            "order": ["thrust", "roll_rate", "pitch_rate", "yaw_rate", *ARM, "gripper"],
            "meaning": "Each is from -1 to 1. Thrust is (1 + action) / 2 of the full thrust. The rates,"
            " and the speeds of the joint targets, are the action times their scale. The gripper is -1"
            " to close and 1 to open",
            "full_thrust_n": robot.thrust_to_weight * robot.mass_kg * robot.gravity,
            "body_rate_rad_s": FULL_RATE_RAD_S.tolist(),
            "joint_speed_rad_s": FULL_JOINT_SPEED_RAD_S,
            "joint_limits_rad": robot.arm_limits.T.tolist(),
            "gripper_closes_below": CLOSE_BELOW,
            "first_close_is_final": latched,
            "hover": hover_action(robot.thrust_to_weight).tolist(),
        },
        "interface": interface_of(robot, sighted),
        **_kinematics(model, robot),
    }
    return facts | {"envelope": training_envelope(facts, trained_in)}


def _input(name: str, shape: list[int], kind: str) -> dict[str, Any]:
    parts = [
        {"name": part, "size": size, "unit": _UNITS[part]} for part, size in LAYOUT.get(name, {}).items()
    ]
    return {"name": name, "shape": shape, "type": kind} | (
        {"parts": parts} if parts else {"unit": _UNITS[name]}
    )


def _kinematics(model: mujoco.MjModel, robot: Robot) -> dict[str, Any]:
    """In the body frame, with every joint at 0."""
    data = mujoco.MjData(model)
    data.joint("base").qpos, data.qpos[robot.arm_qpos] = [0, 0, 0, 1, 0, 0, 0], 0
    mujoco.mj_fwdKinematics(model, data)
    joints = [model.joint(name).id for name in ARM]

    def placed(body: int, part: Any, axes: np.ndarray) -> dict[str, Any]:
        carriers = []
        while body:
            carriers += [
                i for i in reversed(range(model.njnt)) if model.jnt_bodyid[i] == body and i in joints
            ]
            body = model.body_parentid[body]
        rotation = part.xmat.reshape(3, 3) @ axes
        return {
            "position_m": part.xpos.tolist(),
            "rotation": rotation.tolist(),
            "moved_by": list(map(joints.index, carriers)),
        }

    return {
        "joints": [{"axis": data.xaxis[i].tolist(), "anchor_m": data.xanchor[i].tolist()} for i in joints],
        "tool": placed(model.site("tool").bodyid[0], data.site("tool"), np.eye(3)),
        "cameras": {
            name: placed(model.camera(name).bodyid[0], data.camera(name), _TO_OPTICAL)
            | {
                "slots": SLOTS,
                "blind_m": optics.blind_m,
                "pixels": optics.resolution.tolist(),
                "intrinsics": [*optics.focal.tolist(), *((optics.resolution - 1) / 2).tolist()],
            }
            for name, optics in robot.optics.items()
        },
    }
