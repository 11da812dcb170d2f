"""One row of facts for each finished episode."""

import numpy as np

from .arrays import Array
from .config import CONTROL_PERIOD_S
from .endings import ENDINGS, SUCCESS
from .gate import GATE_CONDITIONS
from .randomness import Dice
from .starts import Starts
from .terms import Moment
from .world import State

_EVENTS = ("close_time_s", "aperture_time_s", "acquire_time_s", "acquire_error_m", "acquire_speed_m_s")
_COUNTS = ("episode", "start", "end", "acquired", "lifted", "steps", "closures")
_FINGERS_MOVED_M = 0.001
_LIFTED_M, _LIFTED_STEPS = 0.10, 25  # the acquisition-and-lift of the paper's Table IV


class EpisodeLog:
    def __init__(self, dice: Dice, reward_names: list[str], start_kinds: list[str]) -> None:
        self._dice, self._start_kinds = dice, np.array(start_kinds)
        blocked = [f"blocked/{name}" for name in GATE_CONDITIONS]
        rewards = [f"reward/{name}" for name in reward_names]
        self._names = [*_COUNTS, "start_distance_m", "yaw_deg", "slip_m", *_EVENTS, *blocked, *rewards]
        self._facts = np.zeros((len(self._names), len(dice.step)))
        self._rows = dict(zip(self._names, self._facts, strict=True))
        sums = len(self._names) - len(blocked) - len(rewards)
        self._events = self._facts[sums - len(_EVENTS) : sums]
        self._blocked, self._rewards = np.split(self._facts[sums:], [len(blocked)])
        self._high_for = np.zeros(len(dice.step), int)
        self._was_closing = np.zeros(len(dice.step), bool)
        self._finished: list[Array] = []

    def reset(self, worlds: Array, starts: Starts, state: State) -> None:
        self._facts[:, worlds] = self._high_for[worlds] = self._was_closing[worlds] = 0
        self._events[:, worlds] = np.nan
        self._rows["episode"][worlds] = self._dice.episode[worlds]
        self._rows["start"][worlds] = starts.kind
        self._rows["start_distance_m"][worlds] = state.distance[worlds]
        self._rows["yaw_deg"][worlds] = np.degrees(starts.object_yaw).round(6)

    def record(self, now: Moment, rewards: Array) -> None:
        rows, state, grasp = self._rows, now.state, now.grasp
        time = self._dice.step * CONTROL_PERIOD_S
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
        self._high_for = (self._high_for + 1) * (now.guidance.object_rise >= _LIFTED_M)
        np.copyto(rows["lifted"], 1, where=self._high_for >= _LIFTED_STEPS)
        self._blocked += ~grasp.gate.passed & (grasp.closing & ~grasp.acquired)
        self._rewards += rewards

    def finish(self, worlds: Array, ending: Array) -> None:
        self._rows["end"][worlds] = ending[worlds]
        self._rows["steps"][worlds] = self._dice.step[worlds]
        self._finished.append(self._facts[:, worlds])

    def drain(self) -> dict[str, Array]:
        """The episodes finished since the last call, by column. An event that never came is NaN."""
        facts = np.hstack([self._facts[:, :0], *self._finished])
        self._finished = []
        table = dict(zip(self._names, facts, strict=True))
        counts = {name: table.pop(name).astype(int) for name in _COUNTS}
        return {
            "seed": np.full(facts.shape[1], self._dice.seed),
            "episode": counts["episode"],
            "start": self._start_kinds[counts["start"]],
            "end": np.array(ENDINGS)[counts["end"]],
            "success": (counts["end"] == SUCCESS).astype(int),
            "acquired": counts["acquired"],
            "steps": counts["steps"],
            **table,
            "lifted": counts["lifted"],
            "closures": counts["closures"],
        }
