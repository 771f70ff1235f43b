"""What the sources do with a macro that --tune-param defines."""

import difflib
import functools
import re
from collections.abc import Iterator

from ..model.errors import TuneError
from .recipe import Snapshot

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_GUARDED = r"#\s*(?:ifndef\s+|if\s*!\s*defined\s*\(?\s*)(\w+)\s*\)?\s*#\s*define\s+\1\s+"


def check_parameter(name: str, snapshot: Snapshot) -> None:
    """Refuse one that cannot act, since its values would differ only by noise."""
    users = {file: code for file, code in _code(name, snapshot) if re.search(rf"\b{name}\b", code)}
    if not users:
        known = {x for _, code in _code("#", snapshot) for x in re.findall(_GUARDED, code)}
        nearest = difflib.get_close_matches(name.upper(), known, n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise TuneError(f"--tune-param: no source uses {name}.{hint}")
    for file, code in users.items():
        before, *defined = re.split(rf"#\s*define\s+{name}\b", code, maxsplit=1)
        last_word = re.findall(rf"#\s*(\w+).*\b{name}\b", before)[-1:]
        if defined and last_word in ([], ["undef"]):
            raise TuneError(
                f"--tune-param: {snapshot.original(file)} defines {name} itself, so our value "
                f"would not count. Put `#ifndef {name}` and `#endif` around that line."
            )


@functools.cache
def default_of(name: str, snapshot: Snapshot) -> int | None:
    """The number in `#ifndef NAME` / `#define NAME number`."""
    pattern = rf"{_GUARDED}\(?(0|[1-9]\d*)[uUlL]*\b"
    found = (x for _, code in _code(name, snapshot) for x in re.findall(pattern, code))
    return next((int(number) for macro, number in found if macro == name), None)


@functools.cache
def macro_called(name: str, snapshot: Snapshot) -> str | None:
    """How the sources spell a parameter, whose name a header has in lower case."""
    texts = (code for _, code in _code(name, snapshot))
    spellings = {x for code in texts for x in re.findall(rf"\b{name}\b", code, re.IGNORECASE)}
    guarded = [x for x in spellings if default_of(x, snapshot) is not None]
    return min(guarded or spellings, default=None)  # capitals sort first


def _code(word: str, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """The files that have the word in any letter case, without their comments."""
    for file, content in snapshot.files.items():
        if word.lower().encode() in content.lower():
            yield file, _COMMENT.sub(" ", content.decode(errors="replace"))
