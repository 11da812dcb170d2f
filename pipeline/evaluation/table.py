"""Teacher and student results beside the paper's (its Table III), as data and as Markdown."""

import pandas as pd

from aerograsp.pipeline.core.text_table import text_table

# Jin et al., arXiv:2610.00404: Table III and sections V-D and V-E. Its times are ranges over seeds;
# these are their midpoints.
PAPER: dict[tuple[str, str], dict[str, float]] = {
    ("teacher", "nominal"): {"success_pct": 100.0},
    ("teacher", "dr"): {"success_pct": 99.90},
    ("bc", "nominal"): {"success_pct": 0.0},
    ("bc", "dr"): {"success_pct": 0.0},
    ("student", "nominal"): {
        "success_pct": 99.97,
        "alignment_p90_mm": 8.12,
        "alignment_worst_p90_mm": 8.16,
        "speed_p90_m_s": 0.130,
        "close_time_s": 1.63,
        "aperture_time_s": 1.67,
        "acquire_time_s": 1.70,
        "success_time_s": 2.32,
    },
    ("student", "dr"): {
        "success_pct": 97.14,
        "acquired_pct": 97.60,
        "alignment_p90_mm": 8.53,
        "alignment_worst_p90_mm": 8.56,
        "speed_p90_m_s": 0.138,
    },
    ("student", "dr_camera"): {
        "success_pct": 95.84,
        "acquired_pct": 96.49,
        "alignment_p90_mm": 8.36,
        "alignment_worst_p90_mm": 8.40,
        "speed_p90_m_s": 0.138,
    },
}

STATISTICS = {
    "acquired_pct": ("Acquired %", 2),
    "alignment_p90_mm": ("Error p90 mm", 2),
    "alignment_worst_p90_mm": ("Worst seed's mm", 2),
    "speed_p90_m_s": ("Speed p90 m/s", 3),
    "close_time_s": ("Close s", 2),
    "aperture_time_s": ("Fingers s", 2),
    "acquire_time_s": ("Acquire s", 2),
    "success_time_s": ("Done s", 2),
}


def paper_comparison(metrics: dict[tuple[str, str, int], dict[str, float]], seeds: list[int]) -> pd.DataFrame:
    """Return a row for every cell and training seed. The row stays empty if a stage failed."""
    return pd.DataFrame(
        {
            "policy": policy,
            "condition": condition,
            "seed": seed,
            **metrics.get((policy, condition, seed), {}),
            **{f"paper_{name}": value for name, value in paper.items()},
        }
        for (policy, condition), paper in PAPER.items()
        for seed in seeds
    )


# The statistics are printed as two tables, so that each fits in a terminal.
_STATISTICS_TABLES = {
    "At acquisition: the 90th percentile of the gripper's error (mean and worst seed) and of its speed": {
        "acquired_pct": "Acquired %",
        "alignment_p90_mm": "Error mm",
        "alignment_worst_p90_mm": "Worst mm",
        "speed_p90_m_s": "Speed m/s",
    },
    "The median time of each event": {
        key: STATISTICS[key][0] for key in STATISTICS if key.endswith("_time_s")
    },
}


def markdown(table: pd.DataFrame) -> str:
    """Format the success rates, then the statistics at acquisition, with the paper's values in brackets."""
    labels = [name for name in ("policy", "condition", "seed") if name in table]
    rows, success = [], []
    for _, cell in table.groupby(["policy", "condition"], sort=False):
        for _, row in cell.iterrows():
            names = {label.capitalize(): str(row[label]) for label in labels}
            success.append(names | _success_columns(row))
            rows.append((names, row))
        if len(cell) > 1:
            mean = cell.reindex(columns=["success_pct", "paper_success_pct"]).mean(skipna=False)
            success.append(names | {"Seed": "mean", "Success %": _format_value(mean, "success_pct", 2)})
    parts = [text_table(success)]
    for caption, titles in _STATISTICS_TABLES.items():
        statistics = [
            names | {title: _format_value(row, key, STATISTICS[key][1]) for key, title in titles.items()}
            for names, row in rows
        ]
        parts += [caption, text_table(statistics)]
    return "\n\n".join(parts) + "\n"


def object_table(metrics: dict[str, dict[str, float]]) -> str:
    return text_table([{"Object": name} | _success_columns(pd.Series(row)) for name, row in metrics.items()])


def seed_summary(rates: pd.DataFrame) -> str:
    """Format a row of rates for each seed, then their mean and spread. A failed seed leaves those blank."""
    summary = {"mean": rates.mean(skipna=False), "std. dev.": rates.std(skipna=False)}
    rows = [*rates.iterrows(), *summary.items()]
    return text_table(
        [{"Seed": seed} | {name: _format_value(row, name, 2) for name in rates} for seed, row in rows]
    )


def _format_value(row: pd.Series, key: str, digits: int) -> str:
    ours, paper = row.get(key), row.get(f"paper_{key}")
    text = "-" if pd.isna(ours) else f"{ours:.{digits}f}"
    return text if pd.isna(paper) else f"{text} ({paper:.{digits}f})"


def _success_columns(row: pd.Series) -> dict[str, str]:
    if pd.isna(row.get("episodes")):
        return {"Success %": "missing"}
    counts = row.filter(regex="^end/").drop("end/success").dropna()
    failures = [f"{count:.0f} {name.removeprefix('end/')}" for name, count in counts.items() if count]
    return {
        "Success %": _format_value(row, "success_pct", 2),
        "95% interval": f"{row['success_low_pct']:.2f} to {row['success_high_pct']:.2f}",
        "Episodes": f"{row['successes']:.0f}/{row['episodes']:.0f}",
        "Failures": ", ".join(failures) or "none",
    }
