"""Grasp models decide when the object is acquired, which means held. Each is listed in GRASP_MODELS."""

from abc import ABC, abstractmethod
from typing import ClassVar

import mujoco
import numpy as np

from aerograsp.envs.config import Rules
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.robot.names import FINGERS
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.sim.scene import FINGER, VISUAL_MESH
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, into, norm
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.world import State, World

from .gate import Gate

FINGER_SPEED_M_S = 0.11
DWELL_STEPS = 3
# This is the torsional friction's lever arm: two thirds of the radius of a pad's 7.5 mm contact patch.
PAD_TWIST_M = 0.0025
_TOUCHING_M, _NEARLY_OPEN_M, _OUT_OF_REACH_M = 0.002, 0.015, 0.05


class Grasp(ABC):
    timestep_s = 0.01
    can_reopen: ClassVar[bool]
    """Whether the gripper can let go of the object, lose it and try again. If not, a closure is final."""

    def __init__(self, world: World, objects: Objects, rules: Rules) -> None:
        self._world, self._objects, self._rules = world, objects, rules
        count = world.batch.nsim
        self.gate = Gate(count, rules)
        self.closing, self.acquired, self.just_acquired, self.missed = np.zeros((4, count), bool)
        self.closed_on_air = np.zeros(count, bool)
        """Whether the fingers closed on nothing and have yet to open for another try."""
        self.dwell, self.acquisitions = np.zeros((2, count), int)
        self.object_anchor, self.base_anchor = np.zeros((2, count, 3))
        """Where the object and the base were at the latest acquisition."""
        self.slip = np.zeros(count)
        """How far the grasp point has moved along the pads since the latest acquisition."""
        self._pad_anchor = np.zeros((count, 2))
        self._finger_target = np.zeros(count)
        self._finger_stop = np.full(count, world.robot.finger_stroke_m)

    @staticmethod
    @abstractmethod
    def prepare(spec: mujoco.MjSpec) -> None:
        """Add what this model needs to the scene."""

    @abstractmethod
    def _gripping(self) -> Array:
        """Return whether this step counts towards acquisition, or towards keeping the object."""

    @abstractmethod
    def _attach(self, worlds: Array, state: State) -> None:
        """Begin to hold the object in these worlds."""

    @property
    def committed(self) -> Array:
        """Whether the closure has passed the latch's gate, or has acquired the object anyway."""
        return self.acquired

    def reset(self, worlds: Array, initial: InitialState, state: State) -> None:
        self.gate.reset(worlds)
        self.closing[worlds] = self.acquired[worlds] = self.acquisitions[worlds] = initial.holding
        self.just_acquired[worlds] = self.missed[worlds] = self.closed_on_air[worlds] = False
        self.dwell[worlds] = DWELL_STEPS * initial.holding
        self._finger_stop[worlds] = self._world.robot.finger_stroke_m
        self._finger_target[worlds] = initial.holding * self._world.robot.finger_stroke_m
        rise = initial.lifted_m[:, None] * [0, 0, 1]
        self.object_anchor[worlds], self.base_anchor[worlds] = initial.object - rise, initial.base - rise
        self._pad_anchor[worlds], self.slip[worlds] = state.error_in_gripper[worlds, ::2], 0
        if initial.holding.any():
            self._attach(worlds[initial.holding], state)

    def command(self, close: Array) -> None:
        self.closing = close
        step = FINGER_SPEED_M_S * CONTROL_PERIOD_S
        self._finger_target = (self._finger_target + np.where(close, step, -step)).clip(0, self._finger_stop)
        self._world.ctrl[:, self._world.robot.finger_controls] = self._finger_target[:, None]

    def update(self, state: State, in_view: Array) -> None:
        self.gate.update(state, in_view, self._object_width(state))
        self._track_closure(state)
        self.dwell = (self.dwell + 1) * ((self.closing | self.acquired) & self._gripping())
        held = self.dwell >= DWELL_STEPS
        self.just_acquired, self.acquired = held & ~self.acquired, held
        worlds = np.flatnonzero(self.just_acquired)
        if len(worlds):
            self.acquisitions[worlds] += 1
            self.object_anchor[worlds], self.base_anchor[worlds] = state.object[worlds], state.base[worlds]
            self._pad_anchor[worlds] = state.error_in_gripper[worlds, ::2]
            self._attach(worlds, state)
        self.slip = held * norm(state.error_in_gripper[:, ::2] - self._pad_anchor)

    def strayed(self, state: State) -> Array:
        """Return the object's horizontal distance from where it was acquired."""
        return norm((state.object - self.object_anchor)[:, :2])

    def held_before_contact(self, state: State) -> Array:
        """Return whether the object is held before the fingers touch it, which only the latch allows."""
        return self.acquired & (state.finger_gap > self._object_width(state) + _TOUCHING_M)

    def _track_closure(self, state: State) -> None:  # noqa: B027
        """Update the state behind `committed`. This is called after the gate's update."""

    def _object_width(self, state: State) -> Array:
        return self._objects.width_along(into(state.object_frame, state.tool_frame[:, :, 1]), EVERY_WORLD)


class Latch(Grasp):
    """The paper's grasp model welds the object to the gripper once the gate has passed for three steps."""

    can_reopen = False

    def __init__(self, world: World, objects: Objects, rules: Rules) -> None:
        super().__init__(world, objects, rules)
        weld, gripper = world.model.equality("latch").id, world.batch.body("gripper")
        self._active = world.batch.bind("eq_active")[:, weld]
        self._relative_pose = world.batch.expand("eq_data")[:, weld, 3:10]
        self._gripper, self._gripper_quat = gripper.xpos, gripper.xquat

    @staticmethod
    def prepare(spec: mujoco.MjSpec) -> None:
        weld = spec.add_equality(
            name="latch",
            type=mujoco.mjtEq.mjEQ_WELD,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            name1="gripper",
            name2="object",
            active=False,
        )
        weld.data[:11] = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1]
        weld.solimp[:2] = 0.9999

    def command(self, close: Array) -> None:
        super().command(close | (self.acquired if self._rules.reopen else self.closing))

    def update(self, state: State, in_view: Array) -> None:
        super().update(state, in_view)
        if not self._rules.reopen:
            self.missed = self.closing & ~self.acquired & (state.finger_gap <= self._object_width(state))

    def _gripping(self) -> Array:
        return self.acquired | self.gate.passed.all(axis=0)

    def _attach(self, worlds: Array, state: State) -> None:
        # A weld snaps to its stored pose, so store the present one.
        position, rotation = np.empty(3), np.empty(4)
        for world in worlds:
            mujoco.mju_negPose(position, rotation, self._gripper[world], self._gripper_quat[world])
            pose, relative = self._world.object_qpos[world], self._relative_pose[world]
            mujoco.mju_mulPose(relative[:3], relative[3:], position, rotation, pose[:3], pose[3:])
        self._active[worlds] = 1
        # Nothing else would stop the fingers at the object's sides.
        self._finger_stop[worlds] = (self._world.robot.open_width_m - self._object_width(state)[worlds]) / 2


class Contact(Grasp):
    """The fingers hold the object by friction alone, and may reopen and try again."""

    timestep_s = 0.005
    can_reopen = True
    _PRESS_N = 0.1

    def __init__(self, world: World, objects: Objects, rules: Rules) -> None:
        super().__init__(world, objects, rules)
        self._presses = [world.batch.sensor(f"{finger}_press").data for finger in FINGERS]
        self._steps_in_gate = np.zeros(world.batch.nsim, int)

    @staticmethod
    def prepare(spec: mujoco.MjSpec) -> None:
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        spec.option.impratio = 10
        for geom in spec.body("object").geoms:
            if geom.name != VISUAL_MESH:
                geom.conaffinity |= FINGER
            geom.solref[0] = 0.01
            geom.condim = 4  # a pad touches in a patch; between two points a cylinder would turn freely
        for finger in FINGERS:
            spec.add_sensor(
                name=f"{finger}_press",
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=mujoco.mjtObj.mjOBJ_XBODY,
                objname=finger,
                reftype=mujoco.mjtObj.mjOBJ_BODY,
                refname="object",
                intprm=[1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 2, 1],  # the strongest contact
            )

    @property
    def committed(self) -> Array:
        return self.acquired | (self._steps_in_gate >= DWELL_STEPS)

    def reset(self, worlds: Array, initial: InitialState, state: State) -> None:
        super().reset(worlds, initial, state)
        self._steps_in_gate[worlds] = self.dwell[worlds]

    def update(self, state: State, in_view: Array) -> None:
        super().update(state, in_view)
        too_narrow = state.finger_gap < self._object_width(state) - _TOUCHING_M
        on_air = self.closed_on_air | too_narrow | (state.distance > _OUT_OF_REACH_M)
        self.closed_on_air = (
            on_air & ~self.committed & (state.finger_gap < self._world.robot.open_width_m - _NEARLY_OPEN_M)
        )

    def _track_closure(self, state: State) -> None:
        # The fingers close slowly, so a closure that has passed the gate counts while it can still succeed.
        can_succeed = (state.finger_gap > _TOUCHING_M) & (state.distance <= _OUT_OF_REACH_M)
        passed = self.committed & (self._finger_target > 0) & can_succeed
        in_gate = passed | (self.closing & self.gate.passed.all(axis=0))
        self._steps_in_gate = (self._steps_in_gate + 1) * in_gate

    def _gripping(self) -> Array:
        pressing = np.minimum(*(force[:, 0] for force in self._presses)) > self._PRESS_N
        return pressing & self.committed if self._rules.gated_contact else pressing

    def _attach(self, worlds: Array, state: State) -> None:
        """Do nothing, since friction holds the object."""


GRASP_MODELS: dict[str, type[Grasp]] = {"latch": Latch, "contact": Contact}


def reopening_grasp_model() -> str:
    """Return the name of the first grasp model that can let go of an object."""
    return next(name for name, model in GRASP_MODELS.items() if model.can_reopen)
