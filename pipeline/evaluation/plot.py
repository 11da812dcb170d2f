"""Plotting an episode's trace, and encoding any plot as a PNG."""

import io

import pandas as pd
from matplotlib.figure import Figure


def plot_trace(trace: pd.DataFrame, title: str) -> Figure:
    panels = {
        "Error, mm": 1000 * trace["error_m"],
        "Rel. speed, m/s": trace["relative_speed_m_s"],
        "Finger gap, mm": 1000 * trace["finger_gap_m"],
        "Object rise, cm": 100 * (trace["object_z"] - trace["object_z"].iloc[0]),
        "Tilt, degrees": trace["tilt_deg"],
    }
    figure = Figure(figsize=(7, 8), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True)
    for axis, (label, values) in zip(axes, panels.items(), strict=True):
        axis.plot(trace["t"], values)
        axis.fill_between(
            trace["t"], 0, 1, where=trace["acquired"] == 1, transform=axis.get_xaxis_transform(), alpha=0.15
        )
        axis.set_ylabel(label)
        axis.grid(alpha=0.3)
    axes[0].set_yscale("log")
    axes[-1].set_xlabel("Time, s (shaded while the object is held)")
    figure.suptitle(title, parse_math=False)
    return figure


def png(figure: Figure, dpi: int = 130) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=dpi)
    return stream.getvalue()
