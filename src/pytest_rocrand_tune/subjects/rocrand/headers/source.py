"""C++ files as text that turns back into the same bytes, and edits that keep its layout."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ....model.errors import TuneError
from ....model.text import NEWLINE, Text, read_bounded
from .tokens import COMMENT

MAX_BYTES = 2**20  # rocRAND's config headers have 3 KiB
MAX_LINES = 20_000  # and 75 lines

_REST_OF_LINE = re.compile(rf"(?:[ \t]++|{COMMENT})*+(?=[\r\n])", re.DOTALL)


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def read_source(path: Path) -> Text:
    return source_text(path, read_bounded(path, MAX_BYTES))


def source_text(path: Path, content: bytes) -> Text:
    # Bytes that are not UTF-8, as in a Latin-1 comment, pass through as surrogates.
    text = Text(path, content.decode(errors="surrogateescape"))
    if "\0" in text.content:
        raise text.error(
            text.content.index("\0"),
            "the file is UTF-16 or binary, which compilers do not read. Save it as UTF-8.",
        )
    if len(NEWLINE.findall(text.content)) > MAX_LINES:
        raise TuneError(f"{path} is longer than the limit of {MAX_LINES} lines.")
    return text


def to_bytes(content: str) -> bytes:
    return content.encode(errors="surrogateescape")


def apply(text: Text, edits: Iterable[Edit]) -> Text:
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text.content[position:start], replacement]
        position = end
    return Text(text.path, "".join(pieces) + text.content[position:])


def newline_at(content: str, offset: int) -> str:
    """The ending of this line: a file can mix several kinds."""
    match = NEWLINE.search(content, offset) or NEWLINE.search(content)
    return match[0] if match else "\n"


def line_before(content: str, offset: int) -> str:
    """The part of its line that comes before `offset`."""
    return content[max(content.rfind(end, 0, offset) for end in "\r\n") + 1 : offset]


def indent_at(content: str, offset: int) -> str:
    before = line_before(content, offset)
    return before[: len(before) - len(before.lstrip(" \t"))]


def line_end(content: str, offset: int) -> int | None:
    """Where the line ends, if nothing but comments follow `offset` on it."""
    match = _REST_OF_LINE.match(content, offset)
    return match.end() if match else None


def insert_after(content: str, offset: int, indent: str, code: str, comment: str = "") -> Edit:
    """Put `code` on a line of its own below `offset`, or beside it if more code follows there."""
    end = line_end(content, offset)
    if end is None:
        return Edit(offset, offset, f" {code}" + (f" /* {comment} */" if comment else ""))
    line = newline_at(content, end) + indent + code + (f" // {comment}" if comment else "")
    return Edit(end, end, line)


def remove(content: str, start: int, end: int) -> Edit:
    """Take out a piece of code, and its line if that leaves it blank."""
    while content[end : end + 1] in (" ", "\t"):
        end += 1
    before, newline = line_before(content, start), NEWLINE.match(content, end)
    if newline and not before.strip():
        return Edit(start - len(before), newline.end(), "")
    return Edit(start, end, "")
