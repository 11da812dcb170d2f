"""A batch of MuJoCo worlds, and the state that the task reads from them."""

import logging
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from .robot.model import Robot
from .sim.initial_state import InitialState
from .sim.tables import Tables
from .sim.variants import Variants
from .utils.arrays import Array, into, norm, tilt_of
from .utils.constants import CONTROL_PERIOD_S
from .utils.geometry import lowest_points

_THROUGH_VELOCITY = mujoco.mjtStage.mjSTAGE_VEL.value


@dataclass(frozen=True, slots=True)
class State:
    """A snapshot of every world, in SI units and the world frame unless a name says otherwise.

    `tool` is the point between the fingers, and `object` the object's grasp point.
    """

    base: Array
    base_frame: Array
    base_velocity: Array
    body_rate: Array
    tilt: Array
    arm: Array
    fingers: Array
    finger_gap: Array
    tool: Array
    tool_frame: Array
    tool_velocity: Array
    object: Array
    object_frame: Array
    object_velocity: Array
    object_spin: Array
    error_in_gripper: Array
    distance: Array
    relative_speed: Array
    table_height: Array
    table_velocity: Array
    """The velocity of the table's surface, which is zero unless a task moves it."""
    from_table: Array
    clearance: Array
    touched_table: Array
    touched_floor: Array
    diverged: Array


def _in_body_frames(model: mujoco.MjModel, geoms: Array) -> tuple[Array, ...]:
    """Return the geoms in body frames, for `lowest_points`.

    Copying their world poses would slow each step.
    """
    frames = np.empty((len(geoms), 9))
    for frame, quaternion in zip(frames, model.geom_quat[geoms], strict=True):
        mujoco.mju_quat2Mat(frame, quaternion)
    fields = model.geom_bodyid, model.geom_type, model.geom_size, model.geom_rbound, model.geom_pos
    return *(field[geoms] for field in fields), frames.reshape(-1, 3, 3)


class World:
    def __init__(self, variants: Variants, worlds: int, threads: int) -> None:
        # MuJoCo's own handler drops MUJOCO_LOG.TXT into the working directory.
        mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
        self.variants = variants
        self.model = model = variants.model
        self.robot = Robot(model)
        is_object, collides = model.geom_bodyid == model.body("object").id, model.geom_contype > 0
        self.object_geoms = np.flatnonzero(is_object & collides)
        self.visual_geoms = np.flatnonzero(is_object & ~collides)
        # The batch is persistent, so that the object can sleep and fresh poses need no second kinematics
        # pass.
        self.batch = batch = Batch(model, worlds, nthread=threads, persistent=True)
        self.tables = Tables(batch)
        self.qpos, self.ctrl = batch.bind("qpos"), batch.bind("ctrl")
        self.base_qpos, self.base_qvel = batch.joint("base").qpos, batch.joint("base").qvel
        self.object_qpos, self.object_qvel = batch.joint("object").qpos, batch.joint("object").qvel
        self._body_poses = batch.bind("xpos"), batch.bind("xmat")
        self._robot_geoms = _in_body_frames(model, self.robot.geoms)
        self._base_frame, self._object_frame = batch.body("base").xmat, batch.body("object").xmat
        self._tool, self._tool_frame = batch.site("tool").xpos, batch.site("tool").xmat
        self._tool_velocity = batch.sensor("tool_velocity").data
        self._table_contacts, self._floor_contacts = map(self._history, ("table_contacts", "floor_contacts"))
        self._diverged = np.zeros(worlds, bool)
        self.running: Array | None = None
        """If this lists worlds, only their physics is advanced."""
        self.substeps = round(CONTROL_PERIOD_S / model.opt.timestep)

    def set_objects(self, worlds: Array, items: Array) -> None:
        """Give these worlds the model of their item. This undoes any change to their bodies' positions."""
        self.variants.apply(self.batch, worlds, items)

    def place(self, worlds: Array, initial: InitialState) -> None:
        """Reset the worlds and write their initial state. Call `forward` once it is complete."""
        self.tables.set_height(worlds, initial.table_height)
        self.batch.reset(worlds, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.base_qpos[worlds, :3] = initial.base
        self.base_qvel[worlds, :3] = initial.velocity
        self.qpos[worlds[:, None], self.robot.arm_qpos] = self.robot.nominal_arm
        self.qpos[worlds[:, None], self.robot.finger_qpos] = initial.fingers[:, None]
        self.object_qpos[worlds, :3] = initial.object
        for qpos, yaw in ((self.base_qpos, initial.yaw), (self.object_qpos, initial.object_yaw)):
            qpos[worlds, 3], qpos[worlds, 6] = np.cos(yaw / 2), np.sin(yaw / 2)
        self.object_qvel[worlds, :3] = initial.object_velocity
        self._diverged[worlds] = False

    def forward(self, worlds: Array) -> None:
        self.batch.forward(worlds, _THROUGH_VELOCITY)

    def mark_diverged(self, worlds: Array) -> None:
        self._diverged[worlds] = True

    def advance(self, substeps: int | None = None) -> None:
        """Advance the physics by one policy step, or by some substeps.

        Prefer a whole step, since each call has a large overhead.
        """
        try:
            self.batch.step(self.running, substeps or self.substeps, _THROUGH_VELOCITY)
        except SimulationError as error:
            self.mark_diverged(error.ids)

    def _history(self, name: str) -> Array:
        """Return a live view of a sensor's latest values.

        In MuJoCo's buffer they follow a header of two numbers and their timestamps.
        """
        sensor = self.model.sensor(name).id
        samples = self.model.sensor_history[sensor, 0]
        first = self.model.sensor_historyadr[sensor] + 2 + samples
        return self.batch.bind("history")[:, first : first + samples]

    def state(self) -> State:
        robot = self.robot
        base_frame, tool_frame, object_frame = (
            frame.copy().reshape(-1, 3, 3)
            for frame in (self._base_frame, self._tool_frame, self._object_frame)
        )
        tool, grasp_point = self._tool.copy(), self.object_qpos[:, :3].copy()
        tool_velocity, object_velocity = self._tool_velocity.copy(), self.object_qvel[:, :3].copy()
        error = into(tool_frame, grasp_point - tool)
        fingers = self.qpos[:, robot.finger_qpos]
        return State(
            base=self.base_qpos[:, :3].copy(),
            base_frame=base_frame,
            base_velocity=self.base_qvel[:, :3].copy(),
            body_rate=self.base_qvel[:, 3:].copy(),
            tilt=tilt_of(base_frame),
            arm=self.qpos[:, robot.arm_qpos],
            fingers=fingers,
            finger_gap=robot.open_width_m - fingers[:, 0] - fingers[:, 1],
            tool=tool,
            tool_frame=tool_frame,
            tool_velocity=tool_velocity,
            object=grasp_point,
            object_frame=object_frame,
            object_velocity=object_velocity,
            object_spin=norm(self.object_qvel[:, 3:]),
            error_in_gripper=error,
            distance=norm(error),
            relative_speed=norm(tool_velocity - object_velocity),
            table_height=self.tables.height.copy(),
            table_velocity=self.tables.velocity.copy(),
            from_table=self.tables.distance(self.base_qpos),
            clearance=lowest_points(self._robot_geoms, *self._body_poses) - self.tables.height,
            touched_table=norm(self._table_contacts) > 0,
            touched_floor=norm(self._floor_contacts) > 0,
            # MuJoCo resets a world that has a NaN, so only its warning counters show the divergence.
            diverged=(norm(self.batch.warning[:, :, 1]) > 0) | self._diverged,
        )
