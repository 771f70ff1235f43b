"""Plots one generator's speed ratios, with a panel for each size and a row for each case."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...model.workload import size_name
from ...run.outcome import SpeedVerdict, TimedCase
from . import figures

_COLOURS = {SpeedVerdict.FASTER: figures.BLUE, SpeedVerdict.SLOWER: figures.VERMILION}
_GREY = "#777777"
# The two orderings share a row, so one is drawn above its middle and the other below.
_ROW_OFFSETS = {"default": -0.18, "dynamic": 0.18}
# These sizes are in pixels.
_ROW_HEIGHT, _PANEL_WIDTH, _GAP = 20, 250, 24
_LEFT, _BOTTOM, _TOP = 130, 42, 24


def plot_ratios(speeds: Sequence[TimedCase], limit_percent: float) -> figures.Image:
    """Draw each ratio with its interval, and the limit as a dashed line."""
    cases = list(dict.fromkeys(timed.case for timed in speeds))
    panels = sorted({(timed.is_of_device_api, timed.bytes) for timed in speeds})
    height = _ROW_HEIGHT * len(cases)
    pitch = _PANEL_WIDTH + _GAP
    figure = figures.new_figure(_LEFT + len(panels) * pitch, _BOTTOM + height + _TOP)
    lowest_ratio = 1 / (1 + limit_percent / 100)
    for column, (is_of_device_api, size) in enumerate(panels):
        axes = figures.new_axes(figure, _LEFT + column * pitch, _BOTTOM, _PANEL_WIDTH, height)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.axvline(lowest_ratio, color=figures.VERMILION, linewidth=0.8, linestyle="--")
        for timed in speeds:
            if (timed.is_of_device_api, timed.bytes) == (is_of_device_api, size):
                _draw(axes, timed, cases.index(timed.case))
        axes.set_yticks(range(len(cases)), cases if column == 0 else [])
        axes.set_ylim(len(cases) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_title("device API" if is_of_device_api else size_name(size), fontsize="medium")
        axes.set_xlabel("speed relative to the base")
    return figures.as_image(figure)


def _draw(axes: Axes, timed: TimedCase, row: int) -> None:
    colour = _COLOURS.get(timed.verdict, _GREY)
    height = row + _ROW_OFFSETS.get(timed.ordering, 0)
    line_style = ":" if timed.is_unclear else "-"
    axes.plot([timed.low, timed.high], [height, height], line_style, color=colour)
    marker = "s" if timed.ordering == "dynamic" else "o"
    axes.plot(timed.ratio, height, marker, color=colour, markersize=4)
