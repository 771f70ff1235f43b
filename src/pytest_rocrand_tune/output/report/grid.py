"""A search's configs laid out by threads and blocks, for the heat map."""

from dataclasses import dataclass

from ...model.result import Entry, Values
from . import text
from .view import ResultView, is_timed, status_of

_LONGEST_REASON = 200  # in a tooltip; the table of rejections has the whole of it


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
    def __init__(self, view: ResultView) -> None:
        groups: dict[tuple[int, int], list[Entry]] = {}
        for entry in view.ranked + view.rejected:
            groups.setdefault((entry["threads"], entry["blocks"]), []).append(entry)
        # The incumbent has a place even if it was never measured.
        marked = [(x["threads"], x["blocks"]) for x in (view.chosen, view.incumbent) if x]
        self.threads = sorted({threads for threads, _ in [*groups, *marked]})
        self.blocks = sorted({blocks for _, blocks in [*groups, *marked]})
        self.chosen = self._place(view.chosen)
        self.incumbent = self._place(view.incumbent)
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
