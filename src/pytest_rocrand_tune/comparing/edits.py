"""Finds the lines of code in which the change's source differs from the base's."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from ..build.recipe import Snapshot
from ..run.outcome import Side
from ..run.plan import Plan
from .source import Token, by_line, is_source, tokenize

# Matching is quadratic at worst, so a larger block of changed lines counts as changed throughout.
_MAX_TOKENS_TO_MATCH = 2000


class ChangedLine(NamedTuple):
    """The tokens that a change removes from one line of the base, and adds to one of its own."""

    removed: list[Token]  # This is empty for a new line.
    added: list[Token]  # This is empty for a deleted line, or one that only loses tokens.

    def of(self, side: Side) -> list[Token]:
        return self.removed if side is Side.BASE else self.added


@dataclass(frozen=True)
class Edit:
    """The difference in the tokens of one C++ file."""

    tokens: dict[Side, list[Token]]  # all of the file's, on each side
    lines: list[ChangedLine]
    # The branches, in the base and in the change, of the lines that stay as they are.
    kept_branches: set[tuple[int, int]]

    def changed_tokens(self, side: Side) -> list[Token]:
        return [token for line in self.lines for token in line.of(side)]


@dataclass(frozen=True)
class Edits:
    """The files of the snapshots that differ between the two sides, by their names there."""

    files: frozenset[str]  # These differ in more than comments and spacing.
    cosmetic: frozenset[str]
    by_file: dict[str, Edit]  # This has those of `files` that are the user's C++ source.

    @property
    def are_all_in_device_functions(self) -> bool:
        """Return True if only kernels have changed, or functions that they can call."""
        return (
            bool(self.files)
            and self.files == self.by_file.keys()
            and all(
                token.is_in_device_function
                for edit in self.by_file.values()
                for side in Side
                for token in edit.changed_tokens(side)
            )
        )


def edits_of(plan: Plan) -> Edits:
    """Return the edits of a comparison. There are none if a side is a built library."""
    assert plan.base
    if not plan.has_source:
        return Edits(frozenset(), frozenset(), {})
    return find_edits(plan.base.subject.snapshot, plan.subject.snapshot)


@functools.lru_cache(maxsize=1)
def find_edits(old: Snapshot, new: Snapshot) -> Edits:
    """Compare two snapshots."""
    files: set[str] = set()
    cosmetic: set[str] = set()
    by_file = {}
    for name in sorted({*old.files, *new.files}):
        before, after = old.files.get(name), new.files.get(name)
        if before == after:
            continue
        if not all(is_source(name, content or b"") for content in (before, after)):
            files.add(name)
            continue
        edit = compare_source(before or b"", after or b"")
        # Even an empty file can change what `__has_include` finds.
        is_cosmetic = not edit.lines and None not in (before, after)
        (cosmetic if is_cosmetic else files).add(name)
        is_generated = new.original(name) == name
        if edit.lines and not is_generated:
            by_file[name] = edit
    return Edits(frozenset(files), frozenset(cosmetic), by_file)


def compare_source(before: bytes, after: bytes) -> Edit:
    """Compare two versions of a C++ file, first line by line and then token by token."""
    old, new = tokenize(before), tokenize(after)
    edit = Edit({Side.BASE: old, Side.CHANGE: new}, [], set())
    if _texts(old) == _texts(new):
        edit.kept_branches.update(
            (one.branch, other.branch) for one, other in zip(old, new, strict=True)
        )
        return edit
    old_rows, new_rows = by_line(old), by_line(new)
    for is_equal, in_old, in_new in blocks([*map(_texts, old_rows)], [*map(_texts, new_rows)]):
        if is_equal:
            pairs = zip(old_rows[in_old], new_rows[in_new], strict=True)
            edit.kept_branches.update((one[0].branch, other[0].branch) for one, other in pairs)
        else:
            edit.lines.extend(_changed_lines(old_rows[in_old], new_rows[in_new]))
    return edit


def _changed_lines(old_rows: list[list[Token]], new_rows: list[list[Token]]) -> list[ChangedLine]:
    """Return the lines of a replaced block whose tokens differ, and not only their layout."""
    old = [token for row in old_rows for token in row]
    new = [token for row in new_rows for token in row]
    removed, added = old, new
    if max(len(old), len(new)) <= _MAX_TOKENS_TO_MATCH or _texts(old) == _texts(new):
        unequal = [block for block in blocks(_texts(old), _texts(new)) if not block[0]]
        removed = [token for _, in_old, _ in unequal for token in old[in_old]]
        added = [token for _, _, in_new in unequal for token in new[in_new]]
    pairs = zip_longest(by_line(removed), by_line(added))
    return [ChangedLine(old_row or [], new_row or []) for old_row, new_row in pairs]


def blocks(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[bool, slice, slice]]:
    """Yield whether each block is equal, and its place in each sequence.

    The common ends are set aside first, since difflib is slow on a table with repeated rows.
    """
    shortest = min(len(old), len(new))
    start = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    rest = shortest - start
    tail = next((index for index in range(rest) if old[-1 - index] != new[-1 - index]), rest)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, slice(start), slice(start)
    is_long = old_end - start > _MAX_TOKENS_TO_MATCH
    matcher = SequenceMatcher(None, old[start:old_end], new[start:new_end], autojunk=is_long)
    for operation, *bounds in matcher.get_opcodes():
        old_from, old_to, new_from, new_to = (start + int(bound) for bound in bounds)
        yield operation == "equal", slice(old_from, old_to), slice(new_from, new_to)
    yield True, slice(old_end, None), slice(new_end, None)


def _texts(tokens: list[Token]) -> tuple[bytes, ...]:
    return tuple(token.text for token in tokens)
