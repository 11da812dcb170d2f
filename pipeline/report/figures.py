"""Plots of learning curves, cameras and payload (the paper's Figures 4 and 6). Labels name missing data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aerograsp.pipeline.studies.catalogue import PAYLOADS_G, STUDIES

from . import paper
from .lookup import Lookup

_OURS, _PAPER = "C0", "0.6"


def learning_curves(lookup: Lookup, study: str = "table2") -> Figure:
    """Plot each seed as a thin line, with the seeds' mean and a band from the worst to the best."""
    figure, axes = _new_figure("Env steps, millions", "Validation success under dr, %")
    for i, variant in enumerate(STUDIES[study].variants):
        group, colour = f"{study}/{variant}", f"C{i}"
        findings = [lookup.finding(group, seed) for seed in lookup.seeds(group)]
        curves = [np.multiply(one.curve, [1e-6, 100]).T for one in findings if one and one.curve]
        for steps, success in curves:
            axes.plot(steps, success, color=colour, linewidth=0.6, alpha=0.5)
        complete = [curve for curve in curves if curve.shape == max(other.shape for other in curves)]
        label = variant
        if len(complete) < len(findings):
            label += f" ({len(complete)} of {len(findings)} seeds)"
        axes.plot([], [], color=colour, linewidth=2, label=label)
        if complete:
            steps, successes = complete[0][0], np.array(complete)[:, 1]
            axes.plot(steps, successes.mean(axis=0), color=colour, linewidth=2)
            worst, best = successes.min(axis=0), successes.max(axis=0)
            axes.fill_between(steps, worst, best, color=colour, alpha=0.15, lw=0)
    axes.legend(loc="center right")
    return figure


def camera_bars(lookup: Lookup) -> Figure:
    figure, axes = _new_figure("Cameras and condition", "Success, %")
    cells = [(view, condition) for view, conditions in paper.CAMERAS.items() for condition in conditions]
    measured = [lookup.success(f"cameras/{view}", condition) for view, condition in cells]
    published, x = [paper.CAMERAS[view][condition] for view, condition in cells], np.arange(len(cells))
    bars = axes.bar(x - 0.2, [value.number or 0 for value in measured], 0.4, color=_OURS, label="ours")
    axes.bar_label(bars, [value.text for value in measured], fontsize=7)
    paper_bars = axes.bar(x + 0.2, published, 0.4, color=_PAPER, label="paper")
    axes.bar_label(paper_bars, fmt="%.2f", fontsize=7)
    axes.set_xticks(x, [f"{view}\n{condition}" for view, condition in cells])
    axes.legend(loc="center")
    return figure


def payload_curve(lookup: Lookup) -> Figure:
    figure, axes = _new_figure("Mass, g", "Nominal success, %")
    measured = [lookup.success("payload/student", f"{grams}g").metrics for grams in PAYLOADS_G]
    rate, low, high = (
        [metrics.get(name, np.nan) for metrics in measured]
        for name in ("success_pct", "success_low_pct", "success_high_pct")
    )
    axes.plot(PAYLOADS_G, rate, "o-", color=_OURS, label="ours" if all(measured) else "ours (some missing)")
    axes.vlines(PAYLOADS_G, low, high, color=_OURS)
    axes.plot(list(paper.PAYLOAD), list(paper.PAYLOAD.values()), "s--", color=_PAPER, label="paper")
    axes.axhline(paper.POOLED_PASS, color="black", linewidth=0.6, linestyle=":", label="pass mark")
    axes.legend(loc="lower left")
    return figure


def _new_figure(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(-3, 107), axisbelow=True)
    axes.grid(alpha=0.3)
    return figure, axes
