"""The paper's Figures 4 and 6, drawn from findings. What is missing is left out and named."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aerograsp.pipeline.studies.catalogue import PAYLOADS_G, STUDIES

from . import paper
from .lookup import Lookup

_OURS, _PAPER = "C0", "0.6"


def learning_curves(found: Lookup, study: str = "table2") -> Figure:
    """Every seed as a thin line, their mean, and a band from the worst to the best."""
    figure, axes = _canvas("Env steps, millions", "Validation success under dr, %")
    for i, variant in enumerate(STUDIES[study].variants):
        place, colour = f"{study}/{variant}", f"C{i}"
        findings = [found.findings.by_entry.get(found.entry(place, seed)) for seed in found.seeds(place)]
        curves = [np.multiply(each.curve, [1e-6, 100]).T for each in findings if each and each.curve]
        for steps, success in curves:
            axes.plot(steps, success, color=colour, linewidth=0.6, alpha=0.5)
        whole = [curve for curve in curves if curve.shape == max(each.shape for each in curves)]
        label = (
            variant if len(whole) == len(findings) else f"{variant} ({len(whole)} of {len(findings)} seeds)"
        )
        axes.plot([], [], color=colour, linewidth=2, label=label)
        if whole:
            steps, successes = whole[0][0], np.array(whole)[:, 1]
            axes.plot(steps, successes.mean(axis=0), color=colour, linewidth=2)
            axes.fill_between(
                steps, successes.min(axis=0), successes.max(axis=0), color=colour, alpha=0.15, lw=0
            )
    axes.legend(loc="center right")
    return figure


def camera_bars(found: Lookup) -> Figure:
    figure, axes = _canvas("Cameras and condition", "Success, %")
    cells = [(view, condition) for view, conditions in paper.CAMERAS.items() for condition in conditions]
    ours = [found.success(f"cameras/{view}", condition) for view, condition in cells]
    published, places = [paper.CAMERAS[view][condition] for view, condition in cells], np.arange(len(cells))
    bars = axes.bar(places - 0.2, [value.number or 0 for value in ours], 0.4, color=_OURS, label="ours")
    axes.bar_label(bars, [value.text for value in ours], fontsize=7)
    axes.bar_label(
        axes.bar(places + 0.2, published, 0.4, color=_PAPER, label="paper"), fmt="%.2f", fontsize=7
    )
    axes.set_xticks(places, [f"{view}\n{condition}" for view, condition in cells])
    axes.legend(loc="center")
    return figure


def payload_curve(found: Lookup) -> Figure:
    figure, axes = _canvas("Mass, g", "Nominal success, %")
    ours = [found.success("payload/student", f"{grams}g").figures for grams in PAYLOADS_G]
    rate, low, high = (
        [figures.get(name, np.nan) for figures in ours]
        for name in ("success_pct", "success_low_pct", "success_high_pct")
    )
    axes.plot(PAYLOADS_G, rate, "o-", color=_OURS, label="ours" + " (some missing)" * (not all(ours)))
    axes.vlines(PAYLOADS_G, low, high, color=_OURS)
    axes.plot(list(paper.PAYLOAD), list(paper.PAYLOAD.values()), "s--", color=_PAPER, label="paper")
    axes.axhline(paper.POOLED_PASS, color="black", linewidth=0.6, linestyle=":", label="pass mark")
    axes.legend(loc="lower left")
    return figure


def png(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=130)
    return stream.getvalue()


def _canvas(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up, ylim=(-3, 107), axisbelow=True)
    axes.grid(alpha=0.3)
    return figure, axes
