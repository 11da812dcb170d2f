"""The points of the training curves, each a reduction of an episode table."""

import pandas as pd

from aerograsp.envs.mdp.terminations import TERMINATIONS


def episode_metrics(episodes: pd.DataFrame, prefix: str) -> dict[str, float]:
    """Return the episodes' metrics. Rates run from 0 to 1, and a metric with no data is left out."""
    if episodes.empty:
        return {}
    by_start = episodes.groupby("start")[["success", "acquired"]].mean()
    sums = episodes.filter(regex="^(reward|blocked)/").mean()
    metrics = {
        "success": episodes["success"].mean(),
        "acquired": episodes["acquired"].mean(),
        "episode_steps": episodes["steps"].mean(),
        "alignment_p90_mm": 1000 * episodes["acquire_error_m"].quantile(0.9),
        "return": sums.filter(like="reward/").sum(min_count=1),
        **{
            f"end/{termination}": (episodes["end"] == termination).mean()
            for termination in (*TERMINATIONS, *episodes["end"].unique())
        },
        **{f"{metric}_by_start/{kind}": share for (kind, metric), share in by_start.stack().items()},
        **sums,
    }
    return {f"{prefix}/{name}": float(value) for name, value in metrics.items() if pd.notna(value)}
