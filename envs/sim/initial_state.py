"""The state in which an episode begins."""

from dataclasses import dataclass

from aerograsp.envs.utils.arrays import Array


@dataclass(frozen=True, slots=True)
class InitialState:
    kind: Array
    base: Array
    yaw: Array
    velocity: Array
    fingers: Array
    object: Array
    object_yaw: Array
    object_velocity: Array
    payload_kg: Array
    holding: Array
    lifted_m: Array
    table_height: Array
