"""`task=conveyor`: take an object from a moving belt, then lift it and hover as for `task=lift`."""

from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from aerograsp.envs.mdp.grasp import Grasp
from aerograsp.envs.mdp.guidance import Waypoint
from aerograsp.envs.mdp.observation_term import ObservationContext, ObservationTerm, Scale
from aerograsp.envs.mdp.resets import NORMAL
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.tasks.lift import Lift
from aerograsp.envs.utils.arrays import into, norm
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

SPEED_M_S = (0.05, 0.25)
BELT_HALF_SIZE_M, END_OF_BELT_M = (2.3, 2.3), 2.2


def belt_velocity(now: ObservationContext) -> NDArray:
    """Return the belt's velocity ahead and to the left, until the object is held."""
    approaching = now.guidance.approaching[now.worlds, None]
    return into(now.base_frame, now.state.table_velocity[now.worlds])[:, :2] * approaching


class Conveyor(Lift):
    name = "conveyor"
    # Only the teacher is told how the belt moves. The student has to see it.
    observations = (ObservationTerm("belt_velocity", belt_velocity, (2,), "m/s", "teacher", Scale(0.25)),)
    own_failures = ("end_of_belt",)

    def __init__(self, world: World, objects: Objects, rng: EpisodeRng) -> None:
        super().__init__(world, objects, rng)
        world.tables.footprints.append((np.zeros(2), BELT_HALF_SIZE_M))

    @staticmethod
    def extend_scene(spec: mujoco.MjSpec) -> None:
        belt = spec.geom("table_top")
        belt.size[:2] = BELT_HALF_SIZE_M
        # This tells MuJoCo that the surface moves. Each episode sets its own velocity.
        belt.surfacevel[0] = SPEED_M_S[0]

    def reset(self, worlds: NDArray, table_height: NDArray) -> None:
        fraction, turn = self.rng.uniform(worlds, Stream.TASK, 2).T
        speed, angle = np.interp(fraction, (0, 1), SPEED_M_S), 2 * np.pi * turn
        direction = np.column_stack([np.cos(angle), np.sin(angle), np.zeros(len(worlds))])
        self.world.tables.set_surface_velocity(worlds, speed[:, None] * direction)

    def adjust_start(self, worlds: NDArray, initial: InitialState) -> None:
        """The object rides the belt. The aircraft moves with it in every start but a normal one."""
        belt = self.world.tables.velocity[worlds]
        on_belt = ~initial.holding
        initial.object_velocity[on_belt] = belt[on_belt]
        assisted = on_belt & (initial.kind != NORMAL)
        initial.velocity[assisted] += belt[assisted]

    def waypoint(self, state: State, grasp: Grasp) -> Waypoint:
        return replace(super().waypoint(state, grasp), velocity=state.table_velocity)

    def failures(self, state: State, grasp: Grasp) -> dict[str, NDArray]:
        return {"end_of_belt": ~grasp.acquired & (norm(state.object[:, :2]) > END_OF_BELT_M)}
