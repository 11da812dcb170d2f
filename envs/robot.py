"""What the controller and the task need to know of the robot, all of it derived from the model."""

import mujoco
import numpy as np

from .scene import FINGERS

ARM = ("arm1", "arm2", "arm3")


class Robot:
    """Vectors are in the body frame, with the arm in its nominal pose."""

    def __init__(self, model: mujoco.MjModel) -> None:
        base = model.body("base").id
        self.base_body = base
        self.geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == base)
        self.rotor_controls = np.array(
            [i for i in range(model.nu) if model.actuator(i).name.startswith("rotor")]
        )
        self.arm_controls = np.array([model.actuator(name).id for name in ARM])
        self.finger_controls = np.array([model.actuator(name).id for name in FINGERS])
        self.arm_qpos = np.array([model.joint(name).qposadr[0] for name in ARM])
        self.finger_qpos = np.array([model.joint(name).qposadr[0] for name in FINGERS])

        self.nominal_arm = model.numeric("nominal_arm").data.copy()
        self.arm_limits = model.actuator_ctrlrange[self.arm_controls].T.copy()
        self.open_width_m = float(model.numeric("open_width").data[0])
        self.finger_stroke_m = float(model.actuator(FINGERS[0]).ctrlrange[1])
        self.mass_kg = float(model.body_subtreemass[base])
        self.gravity = float(-model.opt.gravity[2])

        data = mujoco.MjData(model)
        data.joint("base").qpos = [0, 0, 0, 1, 0, 0, 0]
        data.qpos[self.arm_qpos] = self.nominal_arm
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        self.tool = data.site("tool").xpos.copy()
        self.centre_of_mass = data.subtree_com[base].copy()
        # cinert is taken about the centre of mass of the whole tree; its first entries are the diagonal.
        self.inertia = data.cinert[model.body_rootid == base, :3].sum(axis=0)

        sites = model.actuator_trnid[self.rotor_controls, 0]
        frames = data.site_xmat[sites].reshape(-1, 3, 3)
        gear = model.actuator_gear[self.rotor_controls]
        force, drag = (np.einsum("nij,nj->ni", frames, part) for part in (gear[:, :3], gear[:, 3:]))
        torque = np.cross(data.site_xpos[sites] - self.centre_of_mass, force) + drag
        self.mixer = np.linalg.pinv(np.column_stack([force[:, 2], torque]).T)
        """Rotor thrusts from (collective thrust, torque about the centre of mass)."""
