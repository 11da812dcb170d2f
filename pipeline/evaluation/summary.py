"""The figures of a cell, each a reduction of its episode table."""

import io

import pandas as pd
from scipy.stats import binomtest

from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.stages.stage import EPISODES_FILE, Result
from aerograsp.pipeline.storage.base import Storage


def summarise(episodes: pd.DataFrame) -> dict[str, float]:
    """A figure that no episode bears on, such as alignment with no acquisition, is left out."""
    count, successes = len(episodes), int(episodes["success"].sum())
    interval = binomtest(successes, count).proportion_ci(0.95, method="wilson")
    by_seed_pct = 100 * episodes.groupby("seed")["success"].mean()
    acquired, crashed = episodes["acquired"] == 1, episodes["end"].isin(["crash", "table"])
    figures = {
        "episodes": count,
        "successes": successes,
        "success_pct": 100 * successes / count,
        "success_low_pct": 100 * interval.low,
        "success_high_pct": 100 * interval.high,
        "worst_seed_pct": by_seed_pct.min(),
        "best_seed_pct": by_seed_pct.max(),
        "acquired_pct": 100 * acquired.mean(),
        "crash_before_pct": 100 * (crashed & ~acquired).mean(),
        "crash_after_pct": 100 * (crashed & acquired).mean(),
        **{f"end/{termination}": (episodes["end"] == termination).sum() for termination in TERMINATIONS},
        **episodes[["close_time_s", "aperture_time_s", "acquire_time_s"]].median(),
        "success_time_s": CONTROL_PERIOD_S * episodes.loc[episodes["success"] == 1, "steps"].median(),
    }
    if "lifted" in episodes:
        lifted = (episodes["lifted"] == 1) & ~crashed & (episodes["end"] != "numerical")
        figures |= {"lifted": lifted.sum(), "unsteady": (lifted & (episodes["end"] == "timeout")).sum()}
    if "slip_m" in episodes:
        won = episodes[episodes["success"] == 1]
        figures |= {"slip_p90_mm": 1000 * won["slip_m"].quantile(0.9), "retried": (won["closures"] > 1).sum()}
    # As in the paper: each seed's 90th percentile, averaged with its number of acquisitions as the weight.
    by_seed = episodes.dropna(subset="acquire_error_m").groupby("seed")[
        ["acquire_error_m", "acquire_speed_m_s"]
    ]
    if by_seed.ngroups:
        p90, weights = by_seed.quantile(0.9), by_seed.size() / by_seed.size().sum()
        figures["alignment_p90_mm"] = 1000 * p90["acquire_error_m"] @ weights
        figures["alignment_worst_p90_mm"] = 1000 * p90["acquire_error_m"].max()
        figures["speed_p90_m_s"] = p90["acquire_speed_m_s"] @ weights
    return {name: float(value) for name, value in figures.items() if pd.notna(value)}


def stored_episodes(storage: Storage, result: Result) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(storage.read(f"{result.folder}/{EPISODES_FILE}")))
