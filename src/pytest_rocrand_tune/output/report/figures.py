"""The plots of the reports. Each is an embedded SVG image, which cannot run or load anything.

Margins are fixed in pixels, because a layout engine would draw each figure twice, and because the
page must know where the cells of a heat map are.
"""

import base64
import io
import math
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator

from ...model import formatting as text
from ...model.result import Entry, Values
from ...model.score import gigabytes_per_second
from ...model.workload import size_name
from .runs import Run
from .view import ResultView, is_timed, status_of

# The three colours are from Okabe and Ito's palette. The shades are ColorBrewer's blues, which
# differ only in lightness.
BLUE, ORANGE, VERMILION = "#0072b2", "#e69f00", "#d55e00"
SHADES = ("#08306b", "#08519c", "#2171b5", "#6baed6", "#9ecae1", "#c6dbef", "#e9f1fa")
DARK_SHADES = 3  # The first three shades need white text.
# The bounds between shades, in percent of extra time over the fastest config. They are the same in
# every map, and closest together near 0, where the winner is decided.
SHADE_BOUNDS = (1, 2, 5, 10, 20, 50)

# The geometry of a heat map, in pixels. style.css uses it to lay the numbers over the image.
CELL_WIDTH, CELL_HEIGHT = 36, 26
LEFT, TOP, BOTTOM, RIGHT = 64, 6, 46, 8

_MAX_TOOLTIP_REASON = 200  # The list of rejections has the full reason.

_STYLE = {
    "font.size": 11,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # A fixed salt makes the same results give the same bytes.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e5e5",
}


@dataclass(frozen=True)
class Image:
    """A plot as a data URI, with its size in pixels."""

    source: str
    width: int
    height: int


@dataclass(frozen=True)
class Cell:
    """One pair of threads and blocks. It holds several configs if parameters were added."""

    row: int
    column: int
    percent: float | None  # the extra time of this cell's best config over the fastest of all
    has_rejected: bool
    tooltip: str

    @property
    def label(self) -> str:
        if self.percent is None:
            return ""
        return f"{self.percent:.1f}" if self.percent < 9.95 else f"{self.percent:.0f}"


class Grid:
    """A search's configs laid out by threads and blocks, for the heat map."""

    def __init__(self, view: ResultView) -> None:
        # In each group the timed entries come first, fastest first, and then the rejected ones.
        groups: dict[tuple[int, int], list[Entry]] = {}
        for entry in view.ranked + view.rejected:
            groups.setdefault((entry["threads"], entry["blocks"]), []).append(entry)
        # The current config gets a place even if it was never measured.
        marked = [config for config in (view.chosen, view.current_config) if config]
        places = [*groups, *((config["threads"], config["blocks"]) for config in marked)]
        self.threads = sorted({threads for threads, _ in places})
        self.blocks = sorted({blocks for _, blocks in places})
        self.chosen = self._place(view.chosen)
        self.current_config = self._place(view.current_config)
        self.has_parameters = any(len(entries) > 1 for entries in groups.values())
        self._best = view.ranked[0]["score"] if view.ranked else 1.0
        self.cells = [
            Cell(
                row=self.threads.index(threads),
                column=self.blocks.index(blocks),
                percent=self._percent(entries[0]) if is_timed(entries[0]) else None,
                has_rejected=not is_timed(entries[-1]),
                tooltip="\n".join(map(self._describe, entries)),
            )
            for (threads, blocks), entries in groups.items()
        ]

    def _place(self, values: Values | None) -> tuple[int, int] | None:
        if not values:
            return None
        return self.threads.index(values["threads"]), self.blocks.index(values["blocks"])

    def _percent(self, entry: Entry) -> float:
        return (entry["score"] / self._best - 1) * 100

    def _describe(self, entry: Entry) -> str:
        if is_timed(entry):
            return f"{text.config(entry)}: {text.speed(entry['score'])} GB/s"
        reason = text.one_line(entry.get("reason", ""))[:_MAX_TOOLTIP_REASON]
        return f"{text.config(entry)}: {status_of(entry)}. {reason}"


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply the reports' style to the plots drawn in this context, ignoring any matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        yield


def shade(percent: float) -> int:
    """Return the index in SHADES for a config that takes this much extra time."""
    return bisect_right(SHADE_BOUNDS, percent)


def share_shade(share: float) -> int:
    """Return the index in SHADES for a share of the write speed. Darker means more to gain."""
    return int(share * len(SHADES)) if share < 1 else len(SHADES) - 1


def heat_map(grid: Grid) -> Image:
    """Draw the search's configs by threads and blocks. The page adds the numbers as text."""
    columns, rows = len(grid.blocks), len(grid.threads)
    figure = new_figure(LEFT + columns * CELL_WIDTH + RIGHT, TOP + rows * CELL_HEIGHT + BOTTOM)
    axes = new_axes(figure, LEFT, BOTTOM, columns * CELL_WIDTH, rows * CELL_HEIGHT)
    _draw_cells(axes, grid.cells)
    _draw_rejections(axes, grid.cells)
    _draw_frame(axes, grid.chosen, edgecolor=ORANGE, linewidth=4.5)
    # A white line under the dashes makes them visible on any shade.
    _draw_frame(axes, grid.current_config, edgecolor="white", linewidth=2)
    _draw_frame(axes, grid.current_config, edgecolor="black", linewidth=2, linestyle=(0, (2, 1.5)))
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), frame_on=False)

    # Use plain text for the labels. Creating and measuring ticks would dominate the report's time.
    axes.set_axis_off()
    for column, blocks in enumerate(grid.blocks):
        axes.text(column, rows + 0.15, str(blocks), ha="center", size=10)
    for row, threads in enumerate(grid.threads):
        axes.text(-0.7, row + 0.15, str(threads), ha="right", size=10)
    axes.text((columns - 1) / 2, rows + 0.95, "blocks", ha="center")
    axes.text(-2, max(rows - 1, 0.6) / 2, "threads", ha="center", va="center", rotation=90)
    return as_image(figure)


def _draw_cells(axes: Axes, cells: Sequence[Cell]) -> None:
    corners = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
    squares = [[(cell.column + dx, cell.row + dy) for dx, dy in corners] for cell in cells]
    colours = ["#ddd" if cell.percent is None else SHADES[shade(cell.percent)] for cell in cells]
    collection = PolyCollection(squares, facecolors=colours, edgecolors="white")
    axes.add_collection(collection, autolim=False)


def _draw_rejections(axes: Axes, cells: Sequence[Cell]) -> None:
    """Draw a large cross if all of a cell's configs were rejected, and a small one if some were."""
    rejected = [cell for cell in cells if cell.has_rejected]
    wholly = [cell for cell in rejected if cell.percent is None]
    partly = [cell for cell in rejected if cell.percent is not None]
    for marked, shift, size in ((wholly, 0, 9), (partly, 0.36, 4)):
        columns = [cell.column + shift for cell in marked]
        rows = [cell.row - shift * 0.8 for cell in marked]
        axes.plot(
            columns, rows, "x", color=VERMILION, markersize=size, markeredgewidth=1.5, zorder=4
        )


def _draw_frame(axes: Axes, place: tuple[int, int] | None, **style: Any) -> None:
    if place:
        row, column = place
        corner = column - 0.5, row - 0.5
        axes.add_artist(Rectangle(corner, 1, 1, fill=False, zorder=3, clip_on=False, **style))


def gains(run: Run) -> Image | None:
    """Plot each generator's gain with its interval, or return None if there are no gains."""
    views = [view for view in run.views if view.gain or view.gain_over_default]
    if not views:
        return None
    height = 26 * len(views)
    figure = new_figure(760, height + 76)
    axes = new_axes(figure, 130, 46, 610, height)
    series = [("over the current config", [view.gain for view in views], BLUE, "o", 0.0)]
    if run.shows_default:
        over_default = [view.gain_over_default for view in views]
        series.append(("over the default config", over_default, ORANGE, "s", 0.3))
    for label, values, colour, marker, shift in series:
        by_row = {row + shift: gain for row, gain in enumerate(values) if gain}
        lows = [text.percent(gain["low"]) for gain in by_row.values()]
        highs = [text.percent(gain["high"]) for gain in by_row.values()]
        estimates = [text.percent(gain["ratio"]) for gain in by_row.values()]
        axes.hlines(list(by_row), lows, highs, color=colour, linewidth=2)
        axes.plot(estimates, list(by_row), marker, color=colour, label=label)
    axes.axvline(0, color="#555", linewidth=1, zorder=1.8)
    axes.set_yticks(range(len(views)), [text.one_line(view.generator) for view in views])
    axes.set(
        ylim=(len(views) - 0.4, -0.5),
        xlabel=f"gain in percent (negative is slower), with its {run.confidence} interval",
    )
    axes.grid()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    return as_image(figure)


def speed_by_size(view: ResultView) -> Image | None:
    """Plot speed against the size of a call, or return None if only one size was timed."""
    best = view.best_by_size
    if len(best) < 2:
        return None
    figure = new_figure(760, 300)
    axes = new_axes(figure, 70, 46, 670, 220)
    for label, scores, colour, style in (
        ("best config at that size", best, "#777", ":"),
        ("current config", view.scores_by_size(view.current_config), BLUE, "s--"),
        ("recommended config", view.scores_by_size(view.chosen), ORANGE, "o-"),
    ):
        if scores:
            speeds = [gigabytes_per_second(value) for value in scores.values()]
            axes.plot(np.log10(list(scores)), np.log10(speeds), style, color=colour, label=label)
    # Plot logarithms on linear axes, since logarithmic axes take several times as long to draw.
    low, high = axes.get_ylim()
    ticks = LogLocator(subs=(1, 2, 5)).tick_values(10**low, 10**high)
    marks = [tick for tick in ticks if tick > 0]
    axes.set_yticks(np.log10(marks), [f"{mark:g}" for mark in marks])
    axes.set_xticks(np.log10(list(best)), [size_name(size) for size in best])
    axes.set(ylim=(low, high), xlabel="bytes per call", ylabel="GB/s")
    axes.grid()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
    return as_image(figure)


def sensors(run: Run) -> Image | None:
    """Plot the temperature and the core clock during the search, or return None without any."""
    readings = run.readings
    if all(reading["celsius"] is None and reading["core_mhz"] is None for reading in readings):
        return None
    minutes = [(reading["time"] - readings[0]["time"]) / 60 for reading in readings]
    throttled = [index for index, reading in enumerate(readings) if reading["throttled"]]
    figure = new_figure(760, 290)
    lower = new_axes(figure, 70, 46, 670, 80)
    upper = new_axes(figure, 70, 144, 670, 120)
    upper.sharex(lower)
    for axes, label, values in (
        (upper, "temperature, °C", [reading["celsius"] for reading in readings]),
        (lower, "core, MHz", [reading["core_mhz"] for reading in readings]),
    ):
        points = [math.nan if value is None else value for value in values]
        axes.plot(minutes, points, ".", color=BLUE, markersize=5)
        marks = [minutes[index] for index in throttled], [points[index] for index in throttled]
        axes.plot(*marks, "x", color=VERMILION, markersize=6, label="throttled")
        axes.set_ylabel(label)
        axes.locator_params(axis="y", nbins=4)
        axes.grid()
    if throttled:
        upper.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    upper.tick_params(labelbottom=False)
    lower.set_xlabel("minutes since the first config")
    return as_image(figure)


def new_figure(width: int, height: int) -> Figure:
    # SVG counts 72 points to the inch, so one point is one pixel of the page.
    return Figure(figsize=(width / 72, height / 72), dpi=72)


def new_axes(figure: Figure, left: int, bottom: int, width: int, height: int) -> Axes:
    """Add axes at a position and with a size that are given in pixels."""
    full_width, full_height = figure.bbox.size
    return figure.add_axes(
        (left / full_width, bottom / full_height, width / full_width, height / full_height)
    )


def as_image(figure: Figure) -> Image:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return Image(source, round(figure.bbox.width), round(figure.bbox.height))


def strategy_map(nearness: Mapping[str, Mapping[str, float]]) -> bytes:
    """Return a PNG heat map of how near each strategy gets to each generator's optimum."""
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
    figure.colorbar(image, label="best stored time / time found")
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()
