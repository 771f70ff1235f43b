"""Reads the output of a compiler or linker that failed, and finds the cause."""

import re
import signal

from ..platforms.compilers import query
from ..signals import FROM_OUTSIDE

_INFRASTRUCTURE_ERROR = re.compile(
    r"No space left on device|Disk quota exceeded|Input/output error|Too many open files"
    r"|Cannot allocate memory|out of memory|memory exhausted|Resource temporarily unavailable"
    # This is what gcc, clang and nvcc print when something else has ended one of their children.
    r"|(Killed|Terminated|Hangup|File size limit exceeded) signal|with signal (1|9|15)\b"
    r"|execute command: (Killed|Terminated|Hangup)|died due to signal (1|9|15)\b|^Killed$",
    re.IGNORECASE,
)
_QUOTED_SOURCE = re.compile(r"\d* *\|")
_ERROR = re.compile(r"\b(error|fatal)\b[^:]*:|undefined (reference|symbol)", re.IGNORECASE)
# GNU ld and lld word these errors differently. Links run with --no-demangle.
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|(?:hidden |protected )?symbol: )([\w.$]+)")
_DUPLICATE = re.compile(r"(?:multiple definition of [`']|duplicate symbol: )([\w.$]+)")
_LONGEST_MESSAGE = 600


class BuildError(Exception):
    """A failed build. The message has the first error, and a command that reproduces it."""


def infrastructure_error(status: int, output: str) -> str | None:
    """Return the cause of a failure that is not the source's fault, such as a full disk."""
    # A shell reports a signal as an exit status of 128 plus the signal's number.
    if status < 0 or status - 128 in FROM_OUTSIDE:
        number = -status if status < 0 else status - 128
        return f"the compiler was killed by signal {number} ({signal.strsignal(number)})"
    for line in _lines(output):
        quotes_source = _QUOTED_SOURCE.match(line) or "#error" in line
        if not quotes_source and _INFRASTRUCTURE_ERROR.search(line):
            return line[:_LONGEST_MESSAGE]
    return None


def undefined_symbols(output: str) -> list[str]:
    """Return the mangled names of the symbols that the linker could not find."""
    return list(dict.fromkeys(_UNDEFINED.findall(output)))


def first_error(output: str) -> str:
    """Return the one line that best explains a failed build."""
    if duplicate := _DUPLICATE.search(output):
        return f"{_demangled(duplicate[1])} is defined twice"
    if missing := undefined_symbols(output):
        return f"{_demangled(missing[0])} is not defined, so the library does not link"
    lines = _lines(output) or ["no output"]
    return next(filter(_ERROR.search, lines), lines[-1])[:_LONGEST_MESSAGE]


def _demangled(symbol: str) -> str:
    return query("c++filt", symbol).stdout.strip()[:_LONGEST_MESSAGE] or symbol


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]
