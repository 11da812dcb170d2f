"""The manifest of an exported policy, which says how to build its inputs and apply its actions."""

from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.actions import CLOSE_BELOW, FULL_JOINT_SPEED_RAD_S, FULL_RATE_RAD_S, hover_action_of
from aerograsp.envs.mdp.grasp import GRASP_MODELS
from aerograsp.envs.mdp.observation_term import ObservationTerm
from aerograsp.envs.mdp.observations import observation_terms
from aerograsp.envs.robot.interface import interface_of
from aerograsp.envs.robot.model import Robot, posed_at_origin
from aerograsp.envs.robot.names import FINGERS
from aerograsp.envs.sensors.cameras import SLOTS
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.policies.files import weights_digest
from aerograsp.policies.networks.policy import Policy
from aerograsp.policies.onnx_export import OUTPUTS
from aerograsp.policies.runtime.manifests import MANIFEST_FORMAT, training_envelope

_TO_OPTICAL = np.diag([1, -1, -1])


def manifest(policy: Policy, env_config: EnvConfig, trained_in: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest. `trained_in` is the env config of the last stage, as the policy file has it."""
    model, terms = env_config.robot.spec().compile(), observation_terms(env_config)
    robot = Robot(model)
    hidden_state = {"name": "memory", "shape": [1, policy.widths.gru], "type": "float32"}
    hidden_state["unit"] = "0 at first, then the last next_memory"
    content = {
        "format": MANIFEST_FORMAT[0],
        "version": MANIFEST_FORMAT[1],
        "policy": policy.kind,
        "weights": weights_digest(policy),
        "rate_hz": 1 / CONTROL_PERIOD_S,
        "frames": {
            "body": "x forward, y left, z up; every input is in it",
            "camera": "x right, y down, z forward",
        },
        "inputs": [*(_input(key, terms[key]) for key in policy.observation_keys), hidden_state],
        "outputs": list(OUTPUTS),
        "action": {
            "order": list(robot.action_names),
            "meaning": "Each is from -1 to 1. Thrust is (1 + action) / 2 of the full thrust. The rates,"
            " and the speeds of the joint targets, are the action times their scale. The gripper is -1"
            " to close and 1 to open",
            "full_thrust_n": robot.thrust_to_weight * robot.mass_kg * robot.gravity,
            "body_rate_rad_s": FULL_RATE_RAD_S.tolist(),
            "joint_speed_rad_s": FULL_JOINT_SPEED_RAD_S,
            "joint_limits_rad": robot.arm_limits.T.tolist(),
            "gripper_closes_below": CLOSE_BELOW,
            "first_close_is_final": not GRASP_MODELS[env_config.grasp].can_reopen,
            "hover": hover_action_of(robot).tolist(),
        },
        "interface": interface_of(robot, policy.uses_cameras),
        **_kinematics(model, robot),
    }
    return content | {"envelope": training_envelope(content, trained_in)}


def _input(key: str, terms: list[ObservationTerm]) -> dict[str, Any]:
    shape = [1, sum(term.shape[0] for term in terms), *terms[0].shape[1:]]
    entry = {"name": key, "shape": shape, "type": np.dtype(terms[0].dtype).name}
    if not terms[0].group:
        return entry | {"unit": terms[0].unit}
    return entry | {
        "parts": [{"name": term.name, "size": term.shape[0], "unit": term.unit} for term in terms]
    }


def _kinematics(model: mujoco.MjModel, robot: Robot) -> dict[str, Any]:
    """Return the joint axes and the tool and camera poses in the body frame, with every joint at 0."""
    data = posed_at_origin(model, np.zeros(len(robot.joint_names)))
    joints = [model.joint(name).id for name in robot.joint_names]

    def pose_of(body: int, part: Any, axes: np.ndarray) -> dict[str, Any]:
        moved_by = []
        while body:
            moved_by += [joints.index(i) for i in sorted(joints, reverse=True) if model.jnt_bodyid[i] == body]
            body = model.body_parentid[body]
        rotation = part.xmat.reshape(3, 3) @ axes
        return {"position_m": part.xpos.tolist(), "rotation": rotation.tolist(), "moved_by": moved_by}

    return {
        "joints": [{"axis": data.xaxis[i].tolist(), "anchor_m": data.xanchor[i].tolist()} for i in joints],
        "tool": pose_of(model.site("tool").bodyid[0], data.site("tool"), np.eye(3)),
        "gripper": _gripper_boxes(model, data),
        "cameras": {
            name: pose_of(model.camera(name).bodyid[0], data.camera(name), _TO_OPTICAL)
            | {
                "slots": SLOTS,
                "blind_m": optics.blind_m,
                "pixels": optics.resolution.tolist(),
                "intrinsics": [*optics.focal.tolist(), *((optics.resolution - 1) / 2).tolist()],
            }
            for name, optics in robot.optics.items()
        },
    }


def _gripper_boxes(model: mujoco.MjModel, data: mujoco.MjData) -> list[dict[str, Any]]:
    """Return a box in the tool's frame around each geom of the open gripper, and how the fingers move it."""
    tool, boxes = data.site("tool"), []
    to_tool = tool.xmat.reshape(3, 3).T
    hand = model.body_weldid[model.site("tool").bodyid[0]]
    fingers = [model.body_weldid[model.joint(name).bodyid[0]] for name in FINGERS]
    for geom in np.flatnonzero(np.isin(model.body_weldid[model.geom_bodyid], [hand, *fingers])):
        frame, (middle, half) = data.geom_xmat[geom].reshape(3, 3), model.geom_aabb[geom].reshape(2, 3)
        centre = to_tool @ (data.geom_xpos[geom] + frame @ middle - tool.xpos)
        extent, carrier = np.abs(to_tool @ frame) @ half, model.body_weldid[model.geom_bodyid[geom]]
        shifts = [
            (to_tool @ data.joint(name).xaxis * (carrier == body)).round(6).tolist()
            for name, body in zip(FINGERS, fingers, strict=True)
        ]
        boxes.append(
            {
                "corners_m": np.round([centre - extent, centre + extent], 6).tolist(),
                "shift_per_finger": shifts,
            }
        )
    return boxes
