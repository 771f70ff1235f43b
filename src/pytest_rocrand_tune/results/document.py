"""A JSON file as editors save it, parsed within limits, with the line of any value in it."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from ..model.errors import TuneError
from ..model.text import Text, excerpt, read_bounded

MAX_BYTES = 32 * 2**20  # a default run writes about 0.3 MiB a generator
MAX_DEPTH = 32  # results nest 6 deep
MAX_CONFIGS = 100_000  # the default space has about 150

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_NOT_A_BRACKET = re.compile(rf'{_STRING}|[^"\[\]{{}}]++', re.DOTALL)
_SEPARATOR = re.compile(r"[\s:,]*")

Key = str | int


class WithRepeatedKey(dict[str, Any]):
    """An object that has a key twice. The last value stands, as in any JSON reader."""

    key: str


@dataclass(frozen=True)
class Document:
    text: Text
    data: Any

    def error(self, keys: Iterable[Key], message: str) -> TuneError:
        """An error at the value that `keys` lead to, or at its nearest parent."""
        offset, name = _skip(self.text.content, 0), ""
        for key in keys:
            members = _members(self.text.content, offset)
            offset = next((at for found, at in members if found == key), offset)
            name += f"[{key}]" if isinstance(key, int) else f".{excerpt(key, 40)}"
        return self.text.error(offset, f"{name.lstrip('.')}: {message}" if name else message)


def read_text(path: Path) -> Text:
    raw = read_bounded(path, MAX_BYTES)
    try:
        content = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        # A Windows code page, or a character that a kill cut in two. Only prose is affected.
        content = raw.decode("cp1252", errors="replace").removeprefix("ï»¿")
    # Tools leave a second byte-order mark, NUL padding or DOS's end-of-file mark.
    return Text(path, content.lstrip("\ufeff").rstrip("\0\x1a"))


def parse(text: Text) -> Document:
    if not text.content.strip():
        raise text.error(0, "the file is empty.")
    brackets = _NOT_A_BRACKET.sub("", text.content)
    if any(depth > MAX_DEPTH for depth in accumulate(1 if b in "[{" else -1 for b in brackets)):
        raise text.error(0, f"values nest deeper than the limit of {MAX_DEPTH}.")
    try:
        return Document(text, _DECODER.decode(text.content))
    except json.JSONDecodeError as error:
        near = excerpt(text.content[error.pos : error.pos + 20]).strip()
        where = f"near {near!r}" if near else "at the end of the file"
        raise text.error(error.pos, f"not valid JSON {where}: {error.msg}.") from error


def _integer(digits: str) -> int | float:
    # No field needs more, and converting a long run of digits takes quadratic time.
    return int(digits) if len(digits) <= 40 else math.inf


def _real(digits: str) -> int | float:
    # Tools that keep every number as a float save 256 as 256.0.
    value = float(digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) == len(pairs):
        return values
    repeats = WithRepeatedKey(values)
    # Up to the first repeat, the keys are those of `values` in the same order.
    order = [*values, None]
    repeats.key = next(key for (key, _), first in zip(pairs, order, strict=False) if key != first)
    return repeats


_DECODER = json.JSONDecoder(parse_int=_integer, parse_float=_real, object_pairs_hook=_object)


def _skip(content: str, offset: int) -> int:
    match = _SEPARATOR.match(content, offset)
    return match.end() if match else offset


def _members(content: str, offset: int) -> Iterator[tuple[Key, int]]:
    """The key and the offset of each value in the object or array that starts at `offset`."""
    opener, index = content[offset], 0
    offset = _skip(content, offset + 1)
    while opener in "[{" and content[offset] not in "]}":
        key: Key = index
        if opener == "{":
            key, offset = _DECODER.raw_decode(content, offset)
            offset = _skip(content, offset)
        yield key, offset
        offset, index = _skip(content, _DECODER.raw_decode(content, offset)[1]), index + 1
