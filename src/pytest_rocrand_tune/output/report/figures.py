"""The plots. Each is an SVG image inside the page, where it can run no script and load nothing.

Margins are fixed in pixels: a layout engine would draw each figure twice, and the page needs to
know where a heat map's cells are.
"""

import base64
import io
import math
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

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

# From Okabe and Ito's palette, and ColorBrewer's blues, which differ in lightness alone.
BLUE, ORANGE, VERMILION = "#0072b2", "#e69f00", "#d55e00"
SHADES = ("#08306b", "#08519c", "#2171b5", "#6baed6", "#9ecae1", "#c6dbef", "#e9f1fa")
DARK_SHADES = 3  # so many need white text
# In percent over the fastest config. Fine near 0, where the choice is made; alike in every map.
SHADE_BOUNDS = (1, 2, 5, 10, 20, 50)

CELL_WIDTH, CELL_HEIGHT, LEFT, TOP, BOTTOM, RIGHT = 36, 26, 64, 6, 46, 8

_LONGEST_REASON = 200  # in a tooltip; the table of rejections has the whole of it

_STYLE = {
    "font.size": 11,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # the same results give the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e5e5",
}


@dataclass(frozen=True)
class Image:
    source: str
    width: int
    height: int


@dataclass(frozen=True)
class Cell:
    """The configs with one pair of threads and blocks: several, if parameters were added."""

    row: int
    column: int
    percent: float | None  # more time than the fastest config, for the best one here
    rejected: bool  # any of them
    tooltip: str

    @property
    def label(self) -> str:
        if self.percent is None:
            return ""
        return f"{self.percent:.1f}" if self.percent < 9.95 else f"{self.percent:.0f}"


class Grid:
    """A search's configs laid out by threads and blocks, for the heat map."""

    def __init__(self, view: ResultView) -> None:
        groups: dict[tuple[int, int], list[Entry]] = {}
        for entry in view.ranked + view.rejected:
            groups.setdefault((entry["threads"], entry["blocks"]), []).append(entry)
        # The incumbent has a place even if it was never measured.
        marked = [(x["threads"], x["blocks"]) for x in (view.chosen, view.current_config) if x]
        self.threads = sorted({threads for threads, _ in [*groups, *marked]})
        self.blocks = sorted({blocks for _, blocks in [*groups, *marked]})
        self.chosen = self._place(view.chosen)
        self.current_config = self._place(view.current_config)
        self.has_parameters = any(len(entries) > 1 for entries in groups.values())
        self._best = view.ranked[0]["score"] if view.ranked else 1.0
        self.cells = [
            Cell(
                self.threads.index(threads),
                self.blocks.index(blocks),
                self._percent(entries[0]) if is_timed(entries[0]) else None,
                not is_timed(entries[-1]),
                "\n".join(map(self._describe, entries)),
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
        reason = text.one_line(entry.get("reason", ""))[:_LONGEST_REASON]
        return f"{text.config(entry)}: {status_of(entry)}. {reason}"


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw inside this. It also sets aside the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        yield


def shade(percent: float) -> int:
    return bisect_right(SHADE_BOUNDS, percent)


def heat_map(grid: Grid) -> Image:
    columns, rows = len(grid.blocks), len(grid.threads)
    figure = new_figure(LEFT + columns * CELL_WIDTH + RIGHT, TOP + rows * CELL_HEIGHT + BOTTOM)
    axes = new_axes(figure, LEFT, BOTTOM, columns * CELL_WIDTH, rows * CELL_HEIGHT)
    corners = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
    squares = PolyCollection(
        [[(cell.column + x, cell.row + y) for x, y in corners] for cell in grid.cells],
        facecolors=["#ddd" if c.percent is None else SHADES[shade(c.percent)] for c in grid.cells],
        edgecolors="white",
    )
    axes.add_collection(squares, autolim=False)
    for whole, shift, size in ((True, 0, 9), (False, 0.36, 4)):
        marked = [c for c in grid.cells if c.rejected and (c.percent is None) == whole]
        xs, ys = [c.column + shift for c in marked], [c.row - shift * 0.8 for c in marked]
        axes.plot(xs, ys, "x", color=VERMILION, markersize=size, markeredgewidth=1.5, zorder=4)
    # The white line lies under the dashes, so that they show on any shade.
    for place, colour, width, style in (
        (grid.chosen, ORANGE, 4.5, "-"),
        (grid.current_config, "white", 2, "-"),
        (grid.current_config, "black", 2, (0, (2, 1.5))),
    ):
        if place:
            frame = Rectangle((place[1] - 0.5, place[0] - 0.5), 1, 1, fill=False, zorder=3)
            frame.set(edgecolor=colour, linewidth=width, linestyle=style, clip_on=False)
            axes.add_artist(frame)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), frame_on=False)
    # Plain labels, since making and measuring real ticks would be most of the report's time.
    axes.set_axis_off()
    for column, blocks in enumerate(grid.blocks):
        axes.text(column, rows + 0.15, str(blocks), ha="center", size=10)
    for row, threads in enumerate(grid.threads):
        axes.text(-0.7, row + 0.15, str(threads), ha="right", size=10)
    axes.text((columns - 1) / 2, rows + 0.95, "blocks", ha="center")
    axes.text(-2, max(rows - 1, 0.6) / 2, "threads", ha="center", va="center", rotation=90)
    return as_image(figure)


def gains(run: Run) -> Image | None:
    """Each generator's gain with its interval."""
    views = [x for x in run.views if x.gain or x.gain_over_default]
    if not views:
        return None
    height = 26 * len(views)
    figure = new_figure(760, height + 76)
    axes = new_axes(figure, 130, 46, 610, height)
    series = [("over the incumbent", [x.gain for x in views], BLUE, "o", 0.0)]
    if run.shows_default:
        series.append(("over the default", [x.gain_over_default for x in views], ORANGE, "s", 0.3))
    for label, values, colour, marker, shift in series:
        shown = [(row + shift, gain) for row, gain in enumerate(values) if gain]
        rows = [row for row, _ in shown]
        lows, highs = (
            [text.percent(g["low"]) for _, g in shown],
            [text.percent(g["high"]) for _, g in shown],
        )
        axes.hlines(rows, lows, highs, color=colour, linewidth=2)
        axes.plot(
            [text.percent(g["ratio"]) for _, g in shown], rows, marker, color=colour, label=label
        )
    axes.axvline(0, color="#555", linewidth=1, zorder=1.8)
    axes.set_yticks(range(len(views)), [text.one_line(x.generator) for x in views])
    axes.set(
        ylim=(len(views) - 0.4, -0.5),
        xlabel=f"% slower (left of 0) or faster, with the {run.confidence} interval",
    )
    axes.grid()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    return as_image(figure)


def speed_by_size(view: ResultView) -> Image | None:
    if len(best := view.best_by_size) < 2:
        return None
    figure = new_figure(760, 300)
    axes = new_axes(figure, 70, 46, 670, 220)
    for label, scores, colour, style in (
        ("best config at that size", best, "#777", ":"),
        ("incumbent", view.scores_by_size(view.current_config), BLUE, "s--"),
        ("choice", view.scores_by_size(view.chosen), ORANGE, "o-"),
    ):
        if scores:
            speeds = [gigabytes_per_second(value) for value in scores.values()]
            axes.plot(np.log10(list(scores)), np.log10(speeds), style, color=colour, label=label)
    # Logarithms on plain axes, since logarithmic ones take several times as long to draw.
    low, high = axes.get_ylim()
    marks = [x for x in LogLocator(subs=(1, 2, 5)).tick_values(10**low, 10**high) if x > 0]
    axes.set_yticks(np.log10(marks), [f"{mark:g}" for mark in marks])
    axes.set_xticks(np.log10(list(best)), [size_name(size) for size in best])
    axes.set(ylim=(low, high), xlabel="bytes a call", ylabel="GB/s")
    axes.grid()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
    return as_image(figure)


def sensors(run: Run) -> Image | None:
    """Temperature and core clock at each config of the search."""
    readings = run.readings
    if all(r["celsius"] is None and r["core_mhz"] is None for r in readings):
        return None
    minutes = [(reading["time"] - readings[0]["time"]) / 60 for reading in readings]
    throttled = [index for index, reading in enumerate(readings) if reading["throttled"]]
    figure = new_figure(760, 290)
    lower, upper = new_axes(figure, 70, 46, 670, 80), new_axes(figure, 70, 144, 670, 120)
    upper.sharex(lower)
    for axes, label, values in (
        (upper, "temperature, °C", [reading["celsius"] for reading in readings]),
        (lower, "core, MHz", [reading["core_mhz"] for reading in readings]),
    ):
        points = [math.nan if value is None else value for value in values]
        axes.plot(minutes, points, ".", color=BLUE, markersize=5)
        marks = [minutes[i] for i in throttled], [points[i] for i in throttled]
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
    across, up = figure.bbox.size
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def as_image(figure: Figure) -> Image:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return Image(source, round(figure.bbox.width), round(figure.bbox.height))


def strategy_map(nearness: Mapping[str, Mapping[str, float]]) -> bytes:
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
