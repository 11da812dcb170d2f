"""The episode table, which has one row for each finished episode."""

from collections.abc import Sequence

import numpy as np

from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.terms import Moment
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.utils.rng import EpisodeRng
from aerograsp.envs.world import State

from .gate import GATE_CONDITIONS
from .terminations import SUCCESS

_EVENTS = ("close_time_s", "aperture_time_s", "acquire_time_s", "acquire_error_m", "acquire_speed_m_s")
_COUNTS = ("episode", "start", "end", "acquired", "steps", "closures", "object")
_FINGERS_MOVED_M = 0.001


class EpisodeLog:
    def __init__(
        self,
        rng: EpisodeRng,
        reward_names: list[str],
        task_columns: dict[str, Array],
        labels: dict[str, Sequence[str]],
    ) -> None:
        """`labels` gives the names that the numbers in the columns `start`, `end` and `object` stand for."""
        self._rng, self._task_columns = rng, task_columns
        self._labels = {column: np.array(names) for column, names in labels.items()}
        blocked = [f"blocked/{name}" for name in GATE_CONDITIONS]
        rewards = [f"reward/{name}" for name in reward_names]
        self._names = [
            *_COUNTS,
            *task_columns,
            "start_distance_m",
            "yaw_deg",
            "slip_m",
            *_EVENTS,
            *blocked,
            *rewards,
        ]
        self._values = np.zeros((len(self._names), len(rng.step)))
        self._rows = dict(zip(self._names, self._values, strict=True))
        first_sum = len(self._names) - len(blocked) - len(rewards)
        self._events = self._values[first_sum - len(_EVENTS) : first_sum]
        self._blocked, self._rewards = np.split(self._values[first_sum:], [len(blocked)])
        self._was_closing = np.zeros(len(rng.step), bool)
        self._finished: list[Array] = []
        self._seeds: list[int] = []  # they are kept apart, since a float would round them

    def reset(self, worlds: Array, initial: InitialState, state: State, objects: Array) -> None:
        self._values[:, worlds] = self._was_closing[worlds] = 0
        self._events[:, worlds] = np.nan
        self._rows["episode"][worlds] = self._rng.episode[worlds]
        self._rows["start"][worlds] = initial.kind
        self._rows["object"][worlds] = objects
        self._rows["start_distance_m"][worlds] = state.distance[worlds]
        self._rows["yaw_deg"][worlds] = np.degrees(initial.object_yaw).round(6)

    def record(self, now: Moment, rewards: Array) -> None:
        rows, state, grasp = self._rows, now.state, now.grasp
        time = self._rng.step * CONTROL_PERIOD_S
        for name, happened, at in (
            ("close_time_s", now.close_commanded, time - CONTROL_PERIOD_S),
            ("aperture_time_s", state.fingers[:, 0] > _FINGERS_MOVED_M, time),
        ):
            np.copyto(rows[name], at, where=happened & np.isnan(rows[name]))
        for name, value in (
            ("acquire_time_s", time),
            ("acquire_error_m", state.distance),
            ("acquire_speed_m_s", state.relative_speed),
        ):
            np.copyto(rows[name], value, where=grasp.just_acquired)
        np.copyto(rows["acquired"], 1, where=grasp.acquired)
        rows["closures"] += grasp.closing & ~self._was_closing
        self._was_closing = grasp.closing.copy()
        np.maximum(rows["slip_m"], grasp.slip, out=rows["slip_m"])
        self._blocked += ~grasp.gate.passed & (grasp.closing & ~grasp.acquired)
        self._rewards += rewards

    def finish(self, worlds: Array, termination: Array) -> None:
        self._rows["end"][worlds] = termination[worlds]
        for name, values in self._task_columns.items():
            self._rows[name][worlds] = values[worlds]
        self._rows["steps"][worlds] = self._rng.step[worlds]
        self._finished.append(self._values[:, worlds])
        self._seeds += self._rng.seed[worlds].tolist()

    def drain(self) -> dict[str, Array]:
        """Return the episodes finished since the last call, by column.

        An event that never happened is NaN.
        """
        finished = np.hstack([self._values[:, :0], *self._finished])
        seeds, self._seeds, self._finished = np.array(self._seeds, np.int64), [], []
        table = dict(zip(self._names, finished, strict=True))
        counts = {name: table.pop(name).astype(int) for name in (*_COUNTS, *self._task_columns)}
        objects = {"object": self._labels["object"][counts["object"]]} if any(self._labels["object"]) else {}
        return {
            "seed": seeds,
            "episode": counts["episode"],
            "start": self._labels["start"][counts["start"]],
            "end": self._labels["end"][counts["end"]],
            "success": (counts["end"] == SUCCESS).astype(int),
            "acquired": counts["acquired"],
            "steps": counts["steps"],
            **table,
            **{name: counts[name] for name in self._task_columns},
            "closures": counts["closures"],
            **objects,
        }
