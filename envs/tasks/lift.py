"""`task=lift`, the paper's main task: grasp the object, lift it 15 cm and hover."""

import numpy as np

from aerograsp.envs.mdp.grasp import Grasp
from aerograsp.envs.mdp.guidance import Guidance, LiftTarget, Waypoint
from aerograsp.envs.mdp.task import Task
from aerograsp.envs.utils.arrays import Array, norm
from aerograsp.envs.world import State

RISE_M = 0.15
_TILT_RAD, _STRAY_M, _SPEED_M_S = np.radians(8), 0.10, 0.15


class Lift(Task):
    name = "lift"
    time_limit_steps = 400
    success_steps = 10
    # The object and the base must both rise 15 cm. The base aims higher, and the object's target is low
    # enough to meet the criterion of `hold` too.
    lift_target = LiftTarget(object_m=0.1575, base_m=0.175)

    def waypoint(self, state: State, grasp: Grasp) -> Waypoint:
        never = np.zeros_like(grasp.acquired)
        return Waypoint(state.object, state.distance, lifting=grasp.acquired, release_due=never)

    def meets_criterion(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        return (
            (np.minimum(guidance.object_rise, guidance.base_rise) >= RISE_M)
            & (state.tilt <= _TILT_RAD)
            & (grasp.strayed(state) <= _STRAY_M)
            & _is_slow(state.base_velocity)
            & _is_slow(state.object_velocity)
        )


def _is_slow(velocity: Array) -> Array:
    return (norm(velocity[:, :2]) <= _SPEED_M_S) & (np.abs(velocity[:, 2]) <= _SPEED_M_S)
