"""The heat map of `rocrand-tune compare`."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure


def heat_map(nearness: Mapping[str, Mapping[str, float]]) -> bytes:
    """A PNG of each strategy's nearness to the optimum, by generator."""
    generators = list(next(iter(nearness.values())))
    values = np.array([list(row.values()) for row in nearness.values()])
    figure = Figure((4 + 0.7 * len(generators), 2 + 0.32 * len(nearness)), layout="constrained")
    axes = figure.subplots()
    lowest = min(values.min(), 0.99)
    image = axes.imshow(values, cmap="cividis", vmin=lowest, vmax=1, aspect="auto")
    axes.set_xticks(range(len(generators)), generators, rotation=40, ha="right")
    axes.set_yticks(range(len(nearness)), list(nearness))
    for (row, column), value in np.ndenumerate(values):
        ink = "black" if value > (lowest + 1) / 2 else "white"
        axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=ink, fontsize=8)
    figure.colorbar(image, label="best time over time found")
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()
