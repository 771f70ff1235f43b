"""The AMD targets that a change concerns, by what its lines say."""

import difflib
import re
from collections.abc import Iterable, Iterator

_TARGET = re.compile(rb"gfx[1-9][0-9]?[0-9][0-9a-f](?![0-9a-z])")
_CONDITIONAL = re.compile(rb"\s*#\s*(if|el|endif)")


def targets_named(edits: Iterable[tuple[bytes, bytes]]) -> list[str]:
    """By a changed line, or by an `#if` around it. An edit is a file's old and new content."""
    found: set[bytes] = set()
    for edit in edits:
        if not any(map(_TARGET.search, edit)):
            continue  # such as Sobol's tables, which would take minutes to compare
        old, new = (re.sub(rb"\\\r?\n", b" ", text).splitlines() for text in edit)
        of_old, of_new = list(_names_by_line(old)), list(_names_by_line(new))
        for kind, *ends in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                found.update(*of_old[ends[0] : ends[1]], *of_new[ends[2] : ends[3]])
    return sorted(name.decode() for name in found)


def _names_by_line(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    conditions: list[list[bytes]] = []
    for line in lines:
        own = _TARGET.findall(line)
        if directive := _CONDITIONAL.match(line):
            if directive[1] != b"if":
                del conditions[-1:]
            if directive[1] != b"endif":
                conditions.append(own)
        yield [*own, *(name for names in conditions for name in names)]
