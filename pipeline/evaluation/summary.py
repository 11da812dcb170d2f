"""The summary metrics of a cell, each a reduction of its episode table."""

import io
import math
from statistics import NormalDist

import pandas as pd

from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.pipeline.stages.stage import EPISODES_FILE, Result
from aerograsp.pipeline.storage.base import Storage


def wilson_interval(successes: int, count: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a success rate. SciPy has it too, but takes a second to import."""
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(successes * (count - successes) / count + z**2 / 4) / (count + z**2)
    return (centre - half if successes else 0.0), (centre + half if successes < count else 1.0)


def summarise(episodes: pd.DataFrame) -> dict[str, float]:
    """Return the metrics. One with no data, such as alignment when nothing was acquired, is left out."""
    count, successes = len(episodes), int(episodes["success"].sum())
    low, high = wilson_interval(successes, count)
    by_seed_pct = 100 * episodes.groupby("seed")["success"].mean()
    acquired, crashed = episodes["acquired"] == 1, episodes["end"].isin(["crash", "table"])
    metrics = {
        "episodes": count,
        "successes": successes,
        "success_pct": 100 * successes / count,
        "success_low_pct": 100 * low,
        "success_high_pct": 100 * high,
        "worst_seed_pct": by_seed_pct.min(),
        "best_seed_pct": by_seed_pct.max(),
        "acquired_pct": 100 * acquired.mean(),
        "crash_before_pct": 100 * (crashed & ~acquired).mean(),
        "crash_after_pct": 100 * (crashed & acquired).mean(),
        **{
            f"end/{termination}": (episodes["end"] == termination).sum()
            for termination in (*TERMINATIONS, *episodes["end"].unique())
        },
        **episodes[["close_time_s", "aperture_time_s", "acquire_time_s"]].median(),
        "success_time_s": CONTROL_PERIOD_S * episodes.loc[episodes["success"] == 1, "steps"].median(),
    }
    if "lifted" in episodes:
        lifted = (episodes["lifted"] == 1) & ~crashed & (episodes["end"] != "numerical")
        metrics |= {"lifted": lifted.sum(), "unsteady": (lifted & (episodes["end"] == "timeout")).sum()}
    if "slip_m" in episodes:
        succeeded = episodes[episodes["success"] == 1]
        metrics["slip_p90_mm"] = 1000 * succeeded["slip_m"].quantile(0.9)
        metrics["retried"] = (succeeded["closures"] > 1).sum()
    # As in the paper: each seed's 90th percentile, averaged with its number of acquisitions as the weight.
    acquisitions = episodes.dropna(subset="acquire_error_m")
    by_seed = acquisitions.groupby("seed")[["acquire_error_m", "acquire_speed_m_s"]]
    if by_seed.ngroups:
        p90, weights = by_seed.quantile(0.9), by_seed.size() / by_seed.size().sum()
        metrics["alignment_p90_mm"] = 1000 * p90["acquire_error_m"] @ weights
        metrics["alignment_worst_p90_mm"] = 1000 * p90["acquire_error_m"].max()
        metrics["speed_p90_m_s"] = p90["acquire_speed_m_s"] @ weights
    return {name: float(value) for name, value in metrics.items() if pd.notna(value)}


def summarise_objects(episodes: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Return the metrics of each object of a set of meshes, by its name."""
    return (
        {name: summarise(rows) for name, rows in episodes.groupby("object")} if "object" in episodes else {}
    )


def stored_episodes(storage: Storage, result: Result) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(storage.read(f"{result.folder}/{EPISODES_FILE}")))
