"""Any task can be set among other objects, which are solid, hide the target and must stay where they are."""

from functools import cache
from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.objects.procedural import Procedural
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.sim.object_model import ObjectModel
from aerograsp.envs.sim.scene import FINGER, OBJECT, ROBOT, SETTLED_M, TABLE_HALF_SIZE_M, shape_geom
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import Stream
from aerograsp.envs.world import State

from .grasp import Grasp
from .task import Task

_OTHERS = Procedural(count=20, seed=4242)
_FEWEST, _MOST, _CLEAR_M, _MOVED_M, _IN_GRIPPER_M = 2, 5, 0.10, 0.02, 0.1
_TRIES, _NEAR_M = 200, 0.15
_GREY = [0.55, 0.55, 0.5, 1]


@cache
def among_clutter(task: type[Task]) -> type[Task]:
    """Return the task with two to five other objects beside or behind the target, as seen from the start."""

    class Cluttered(task):  # type: ignore[valid-type, misc]
        own_failures = (*task.own_failures, "wrong_object", "disturbed", "given_up")

        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.clutter = Clutter(self)

        @staticmethod
        def extend_scene(spec: mujoco.MjSpec) -> None:
            task.extend_scene(spec)
            _add_bodies(spec)

        def begin(self, worlds: Array, initial: InitialState) -> None:
            super().begin(worlds, initial)
            self.clutter.place(worlds, initial)

        def failures(self, state: State, grasp: Grasp) -> dict[str, Array]:
            return super().failures(state, grasp) | self.clutter.failures(state, grasp)

    return Cluttered


class Clutter:
    """The scene has a body for each of the other objects. Those that are not in use sleep far away."""

    def __init__(self, task: Task) -> None:
        self._task, self._items = task, _OTHERS.items()
        model, count = task.world.model, task.world.batch.nsim
        self._qpos = np.array([model.joint(f"other{i}").qposadr[0] for i in range(len(self._items))])
        self._radii = np.array([_radius_m(item) for item in self._items])
        self._target_radii = np.array([_radius_m(item) for item in task.objects.items])
        self._starts = np.zeros((count, len(self._items), 3))
        self.given_up = np.zeros(count, bool)
        """An agent sets this to end an episode, as when the runtime has lost its target."""

    def positions(self) -> Array:
        return self._task.world.qpos[:, self._qpos[:, None] + np.arange(3)]

    def place(self, worlds: Array, initial: InitialState) -> None:
        task, qpos = self._task, self._task.world.qpos
        seeds = (task.rng.uniform(worlds, Stream.CLUTTER, 1)[:, 0] * 2**53).astype(int)
        for row, world in enumerate(worlds):
            rng, target = np.random.default_rng(seeds[row]), initial.object[row, :2]
            sight = (target - initial.base[row, :2]) / np.linalg.norm(target - initial.base[row, :2])
            taken, wanted = (
                [(target, self._target_radii[task.objects.index[world]])],
                rng.integers(_FEWEST, _MOST + 1),
            )
            for number in rng.permutation(len(self._items)):
                if (
                    len(taken) <= wanted
                    and (place := _free_place(rng, self._radii[number], taken, sight)) is not None
                ):
                    taken.append((place, self._radii[number]))
                    height, yaw = self._items[number].grasp_height - SETTLED_M, rng.uniform(0, 2 * np.pi)
                    pose = [
                        *place,
                        initial.table_height[row] + height,
                        np.cos(yaw / 2),
                        0,
                        0,
                        np.sin(yaw / 2),
                    ]
                    qpos[world, self._qpos[number] : self._qpos[number] + 7] = pose
        self._starts[worlds], self.given_up[worlds] = self.positions()[worlds], False

    def failures(self, state: State, grasp: Grasp) -> dict[str, Array]:
        """An object that closing fingers have moved counts as the wrong one, even before it is lifted."""
        positions = self.positions()
        moved = np.linalg.norm(positions - self._starts, axis=2) > _MOVED_M
        near_fingers = np.linalg.norm(positions - state.tool[:, None], axis=2) < _IN_GRIPPER_M
        taken = (moved & near_fingers).any(axis=1) & grasp.closing & ~grasp.acquired
        return {"wrong_object": taken, "disturbed": moved.any(axis=1), "given_up": self.given_up}


def _free_place(
    rng: np.random.Generator, radius: float, taken: list[tuple[Array, float]], sight: Array
) -> Array | None:
    """Draw a place on the table beside or behind the target, which is the first of `taken`."""
    (target, target_radius), *others = taken
    angles, gaps = rng.uniform(-np.pi / 2, np.pi / 2, _TRIES), _CLEAR_M + rng.uniform(0, _NEAR_M, _TRIES)
    directions = np.outer(np.cos(angles), sight) + np.outer(np.sin(angles), [-sight[1], sight[0]])
    places = target + directions * (target_radius + gaps + radius)[:, None]
    free = (np.abs(places) + radius <= TABLE_HALF_SIZE_M).all(axis=1)
    for centre, other_radius in others:
        free &= np.linalg.norm(places - centre, axis=1) > radius + other_radius
    return places[free.argmax()] if free.any() else None


def _radius_m(item: ObjectModel) -> float:
    """Return how far the object reaches sideways from its grasp point."""
    reaches = []
    for piece in item.pieces:
        if piece.corners is not None:
            reaches.append(np.linalg.norm((piece.corners + piece.centre)[:, :2], axis=1).max())
        else:
            own = np.hypot(*piece.size[:2]) if piece.kind == "box" else piece.size[0]
            reaches.append(np.hypot(*piece.centre[:2]) + own)
    return float(max(reaches))


def _add_bodies(spec: mujoco.MjSpec) -> None:
    spec.memory += 512 * 1024
    for number, item in enumerate(_OTHERS.items()):
        body = spec.worldbody.add_body(name=f"other{number}", pos=[-50 - number, 0, 5])
        body.sleep = mujoco.mjtSleepPolicy.mjSLEEP_INIT
        body.add_freejoint(name=body.name)
        for piece in item.pieces:
            geom = body.add_geom(rgba=_GREY, contype=OBJECT, conaffinity=ROBOT | FINGER | OBJECT, priority=1)
            geom.solimp[:2] = 0.99
            shape_geom(geom, piece)
