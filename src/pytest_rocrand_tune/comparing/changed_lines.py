"""Accounts for each changed line of a file, from what all the generators' builds did with it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from ..run.outcome import Reach, Side
from .edits import ChangedLine, Edit, blocks

_CONTEXT_LINES = 3
_MAX_DIFF_ROWS = 1000


class LineStatus(StrEnum):
    """What the report says of a changed line."""

    COVERED = "covered"
    NOT_RUN = "not run"
    NOT_COMPILED = "not compiled"
    NO_DATA = "no line data"


_STATUSES = {
    Reach.NOT_COMPILED: LineStatus.NOT_COMPILED,
    Reach.ONLY_COMPILED: LineStatus.NOT_RUN,
    Reach.SAME_CODE: LineStatus.COVERED,
    Reach.UNKNOWN: LineStatus.NO_DATA,
    Reach.NOT_RUN: LineStatus.NOT_RUN,
    Reach.COVERED: LineStatus.COVERED,
}


class Line(NamedTuple):
    """A line of the change or, if code was deleted from it, of the base."""

    side: Side
    number: int


class DiffRow(NamedTuple):
    """One line of a file's diff. A line that one side lacks has no number there."""

    in_base: int | None
    in_change: int | None
    text: str
    status: LineStatus | None  # None for context, comments and spacing


@dataclass(frozen=True)
class FileLines:
    """The changed lines of code of one file."""

    path: str
    statuses: dict[Line, LineStatus]
    diff: list[DiffRow]

    @property
    def not_covered_count(self) -> int:
        return sum(status is not LineStatus.COVERED for status in self.statuses.values())

    def places(self, status: LineStatus) -> Iterator[str]:
        """Yield the lines of one status as `path:line`, or as `path:first-last` if adjacent."""
        lines = sorted(line for line, own in self.statuses.items() if own is status)
        runs = groupby(enumerate(lines), lambda pair: (pair[1].side, pair[1].number - pair[0]))
        for (side, _), run in runs:
            first, *rest = (line.number for _, line in run)
            place = f"{self.path}:{first}-{rest[-1]}" if rest else f"{self.path}:{first}"
            yield f"{place} (deleted from the base)" if side is Side.BASE else place


def line_statuses(edit: Edit, reach: Mapping[Line, Reach]) -> dict[Line, LineStatus]:
    """Return the status of each changed line. `reach` lacks those that no build compiled."""
    return dict(_status_of(line, reach) for line in edit.lines)


def _status_of(changed: ChangedLine, reach: Mapping[Line, Reach]) -> tuple[Line, LineStatus]:
    """Rate a line by the code that it gains and by the code that it loses."""
    lines = [Line(side, changed.of(side)[0].line) for side in reversed(Side) if changed.of(side)]
    statuses = [(line, _STATUSES[reach.get(line, Reach.NOT_COMPILED)]) for line in lines]
    uncovered = [entry for entry in statuses if entry[1] is not LineStatus.COVERED]
    # An edited `#if` is meant to be taken by other builds than before.
    is_directive = all(token.directive for token in (*changed.added, *changed.removed))
    is_condition = is_directive and not any(token.macro for token in changed.added)
    if not uncovered or (is_condition and len(uncovered) < len(statuses)):
        return lines[0], LineStatus.COVERED
    return uncovered[0]


def diff_rows(before: bytes, after: bytes, statuses: Mapping[Line, LineStatus]) -> list[DiffRow]:
    """Return the first rows of a file's diff, with some context."""
    old, new = before.split(b"\n"), after.split(b"\n")

    def rows(side: Side, indices: Iterable[int]) -> Iterator[DiffRow]:
        for index in indices:
            in_base, in_change = (index + 1, None) if side is Side.BASE else (None, index + 1)
            text = (old if side is Side.BASE else new)[index].decode(errors="replace")
            yield DiffRow(in_base, in_change, text, statuses.get(Line(side, index + 1)))

    diff: list[DiffRow] = []
    for is_equal, in_old, in_new in blocks(old, new):
        old_indices, new_indices = range(len(old))[in_old], range(len(new))[in_new]
        if not is_equal:
            diff += [*rows(Side.BASE, old_indices), *rows(Side.CHANGE, new_indices)]
            continue
        for old_index, row in zip(old_indices, rows(Side.CHANGE, new_indices), strict=True):
            follows_edit = old_indices.start and old_index < old_indices.start + _CONTEXT_LINES
            precedes_edit = old_index >= old_indices.stop - _CONTEXT_LINES
            if row.status or follows_edit or (precedes_edit and old_indices.stop < len(old)):
                diff.append(row._replace(in_base=old_index + 1))
    return diff[:_MAX_DIFF_ROWS]
