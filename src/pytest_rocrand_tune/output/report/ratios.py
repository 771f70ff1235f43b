"""One generator's ratios with their intervals: a panel for each size, a row for each case."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...model.workload import size_name
from ...run.outcome import TimedCase
from . import figures

COLOURS = {"faster": figures.BLUE, "same": "#777777", "slower": figures.VERMILION}
_ROW, _PANEL, _GAP, _LEFT, _BOTTOM, _TOP = 20, 250, 24, 130, 42, 24


def ratios(speeds: Sequence[TimedCase], limit: float) -> figures.Image:
    """`limit` is in percent."""
    cases = list(dict.fromkeys(x.case for x in speeds))
    sizes = sorted({(x.is_of_device_api, x.bytes) for x in speeds})
    height = _ROW * len(cases)
    figure = figures.new_figure(_LEFT + len(sizes) * (_PANEL + _GAP), _BOTTOM + height + _TOP)
    for column, (of_device_api, size) in enumerate(sizes):
        axes = figures.new_axes(figure, _LEFT + column * (_PANEL + _GAP), _BOTTOM, _PANEL, height)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.axvline(1 / (1 + limit / 100), color=figures.VERMILION, linewidth=0.8, linestyle="--")
        for speed in (x for x in speeds if (x.is_of_device_api, x.bytes) == sizes[column]):
            _draw(axes, speed, cases.index(speed.case))
        axes.set_yticks(range(len(cases)), cases if column == 0 else [])
        axes.set_ylim(len(cases) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_title("the device API" if of_device_api else size_name(size), fontsize="medium")
        axes.set_xlabel("speed of the change over the base")
    return figures.as_image(figure)


def _draw(axes: Axes, speed: TimedCase, row: int) -> None:
    colour = COLOURS.get(speed.verdict, COLOURS["same"])
    place = row + {"default": -0.18, "dynamic": 0.18}.get(speed.ordering, 0)
    style = ":" if speed.is_unclear else "-"
    axes.plot([speed.low, speed.high], [place, place], style, color=colour)
    marker = "s" if speed.ordering == "dynamic" else "o"
    axes.plot(speed.ratio, place, marker, color=colour, markersize=4)
