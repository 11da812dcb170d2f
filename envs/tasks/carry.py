"""`task=carry`: take the object to a goal on a second table, set it down, let go and back off."""

from dataclasses import dataclass
from typing import cast

import mujoco
import numpy as np

from aerograsp.envs.mdp.gate import at_rest
from aerograsp.envs.mdp.grasp import Grasp
from aerograsp.envs.mdp.guidance import Guidance, Waypoint
from aerograsp.envs.mdp.observation_term import ObservationContext, ObservationTerm, Scale
from aerograsp.envs.mdp.task import Task
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.sim.scene import add_table
from aerograsp.envs.terms import Moment
from aerograsp.envs.utils.arrays import Array, norm, tilt_of
from aerograsp.envs.utils.constants import TABLE_HEIGHT_M
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

from .lift import Lift

_TABLE_HALF_SIZE_M, _TABLES_APART_M, _GOAL_AREA_M = (0.3, 0.3), (1.0, 2.0), 0.15
_GOAL_RADIUS_M, _STANDING_M, _COS_UPRIGHT, _BACKED_OFF_M = 0.05, 0.002, np.cos(np.radians(5)), 0.15

# The route and the moment to let go only guide the teacher. They are no part of the criterion.
_CLEAR_M, _DESCENT_WITHIN_M = 0.06, 0.15
# These give the target height at each offset from the goal. The object stays clear of the table until it is
# over the goal, since a dragged object tips.
_OFFSETS_M, _HEIGHTS_M = (0.025, 0.04, _DESCENT_WITHIN_M), (-0.01, 0.035, 0.16)
# The fingers need 0.2 s to come loose, so they start just before the object lands.
_RELEASE_WITHIN_M, _RELEASE_HEIGHT_M = 0.035, 0.012
_OPEN_WITHIN_M, _BACK_M, _UP_M = 0.02, 0.24, 0.05


@dataclass(frozen=True, slots=True)
class CarryWaypoint(Waypoint):
    height: Array
    """The height of the object's bottom above the tables."""
    offset: Array
    """The horizontal distance from the object to the goal."""


def _waypoint(guidance: Guidance) -> CarryWaypoint:
    return cast(CarryWaypoint, guidance.waypoint)


def rough_landing(now: Moment) -> Array:
    """Return the held object's squared speed in dm/s, up to 9, over the goal. It fades out by 10 cm up."""
    waypoint = _waypoint(now.guidance)
    low = (waypoint.offset < _DESCENT_WITHIN_M) * (1 - waypoint.height / 0.1).clip(0, 1)
    return now.grasp.acquired * low * np.minimum(norm(now.state.object_velocity) / 0.1, 3) ** 2


def arrived(now: Moment) -> Array:
    """Return 1 once the object is at the goal. Without it, `clinging` would reward stopping just short."""
    return now.guidance.waypoint.release_due


def upset(now: Moment) -> Array:
    """Return the object's tilt in radians once it is at the goal, whether it is held or not."""
    return arrived(now) * tilt_of(now.state.object_frame)


def clinging(now: Moment) -> Array:
    """Return 1 for a command to close once the object is at the goal."""
    return arrived(now) & now.close_commanded


def carry_progress(now: Moment) -> Array:
    """Return minus the object's distance to the goal in metres.

    The final approach and the descent have extra weight.
    """
    offset, height_to_go = _waypoint(now.guidance).offset, now.guidance.height_to_go
    return -offset - 0.3 * np.tanh(offset / 0.1) - 0.3 * np.tanh(np.abs(height_to_go) / 0.1)


def release_progress(now: Moment) -> Array:
    """Return 1 for reaching the goal, 1 more as the fingers open, and 1 more as they back off."""
    opened = now.state.finger_gap / now.robot.open_width_m
    return arrived(now) * (1 + opened + np.minimum(now.state.distance / 0.2, 1))


def _observe_goal(readings: ObservationContext) -> Array:
    return readings.from_base(readings.simulation.task.goal)


class Carry(Task):
    name = "carry"
    time_limit_steps = 1000
    success_steps = 10
    lift_target = Lift.lift_target
    observations = (
        ObservationTerm(
            "goal",
            _observe_goal,
            shape=(3,),
            unit="m, from the base",
            visible_to="both",
            scale=Scale(0.1, centre=lambda robot: robot.tool - [0, 0, 0.1], gain=0.5, compress=True),
        ),
    )
    reward_terms = (rough_landing, arrived, upset, clinging)
    potentials = (carry_progress, release_progress)
    has_carrying_starts = True
    sets_object_down = True

    def __init__(self, world: World, objects: Objects, rng: EpisodeRng) -> None:
        super().__init__(world, objects, rng)
        count = world.batch.nsim
        self.goal, self._table_centre = np.zeros((count, 3)), np.zeros((count, 2))
        self._release_due = np.zeros(count, bool)
        world.tables.footprints.append((self._table_centre, _TABLE_HALF_SIZE_M))

    @staticmethod
    def extend_scene(spec: mujoco.MjSpec) -> None:
        table = add_table(spec.body("table"), "second_table", _TABLE_HALF_SIZE_M)
        table.pos = [1.5, 0, 0]
        disc, size, green = mujoco.mjtGeom.mjGEOM_CYLINDER, [_GOAL_RADIUS_M, 5e-4, 0], [0.2, 0.7, 0.3, 1]
        table.add_site(name="goal", type=disc, size=size, pos=[0, 0, TABLE_HEIGHT_M], rgba=green)

    def reset(self, worlds: Array, table_height: Array) -> None:
        draws, batch, model = self.rng.uniform(worlds, Stream.GOAL, 4), self.world.batch, self.world.model
        apart, bearing = np.interp(draws[:, :1], (0, 1), _TABLES_APART_M), 2 * np.pi * draws[:, 1:2]
        centre = apart * np.hstack([np.cos(bearing), np.sin(bearing)])
        goal = centre + _GOAL_AREA_M * (2 * draws[:, 2:] - 1)
        self.goal[worlds], self._table_centre[worlds] = np.column_stack([goal, table_height]), centre
        self._release_due[worlds] = False
        batch.expand("body_pos")[worlds, model.body("second_table").id, :2] = centre
        batch.expand("site_pos")[worlds, model.site("goal").id, :2] = goal - centre

    def carrying_position(self, worlds: Array, picked_up_at: Array, progress: Array) -> Array:
        """Most of these starts are near the goal, where there is most to learn."""
        goal = self.goal[worlds, :2]
        return goal + progress[:, None] ** 3 * (picked_up_at - goal)

    def waypoint(self, state: State, grasp: Grasp) -> CarryWaypoint:
        """The route goes up, across to the goal and down. Once the fingers are open, it leads back."""
        across = (self.goal - state.object) * [1, 1, 0]
        offset, height = norm(across), state.object[:, 2] - state.table_height - self.objects.grasp_height
        landing = (height <= _RELEASE_HEIGHT_M) & (offset <= _RELEASE_WITHIN_M)
        due = self._release_due = (self._release_due & (offset <= _GOAL_RADIUS_M)) | landing
        height_to_go = ~due * (np.interp(offset, _OFFSETS_M, _HEIGHTS_M) - height)
        free = np.where(offset > _DESCENT_WITHIN_M, (height / _CLEAR_M).clip(0, 1) ** 2, 1)
        onwards = state.tool + free[:, None] * across + np.outer(height_to_go, [0, 0, 1])
        opened = due & (state.finger_gap >= self.world.robot.open_width_m - _OPEN_WITHIN_M) & ~grasp.acquired
        back = [0, 0, _UP_M] - _BACK_M * state.base_frame[:, :, 0] * [1, 1, 0]
        point = np.where((grasp.acquired & ~due)[:, None], onwards, state.object + opened[:, None] * back)
        return CarryWaypoint(
            point,
            norm(point - state.tool),
            lifting=np.zeros_like(due),  # every waypoint is approached in the same way as the object
            release_due=due,
            height_to_go=height_to_go,
            height=height,
            offset=offset,
        )

    def meets_criterion(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        waypoint, upright = _waypoint(guidance), state.object_frame[:, 2, 2] >= _COS_UPRIGHT
        set_down = (waypoint.offset <= _GOAL_RADIUS_M) & (np.abs(waypoint.height) <= _STANDING_M) & upright
        return set_down & (state.distance >= _BACKED_OFF_M) & at_rest(state) & ~grasp.acquired
