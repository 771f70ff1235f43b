"""What a compiler's failure means: a fault of the source, or one of the machine."""

import re
import signal

from ..signals import FROM_OUTSIDE

_OF_THE_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Input/output error|Too many open files"
    r"|Cannot allocate memory|out of memory|memory exhausted|Resource temporarily unavailable"
    # What gcc, clang and nvcc say of a child that something else has ended.
    r"|(Killed|Terminated|Hangup|File size limit exceeded) signal|with signal (1|9|15)\b"
    r"|execute command: (Killed|Terminated|Hangup)|died due to signal (1|9|15)\b|^Killed$",
    re.IGNORECASE,
)
_QUOTED_SOURCE = re.compile(r"\d* *\|")
_ERROR = re.compile(r"\b(error|fatal)\b[^:]*:|undefined (reference|symbol)", re.IGNORECASE)
_MISSING = re.compile(r"undefined (?:reference to [`'](.+)'|(?:hidden )?symbol: (.+))")


class BuildError(Exception):
    """The compiler's first error, and a command that gives it again."""


def machine_fault(status: int, output: str) -> str | None:
    """What went wrong, if the source is not to blame. A shell gives a signal as 128 more."""
    if status < 0 or status - 128 in FROM_OUTSIDE:
        number = -status if status < 0 else status - 128
        return f"the compiler was killed by signal {number} ({signal.strsignal(number)})"
    said = (x for x in _lines(output) if not _QUOTED_SOURCE.match(x) and "#error" not in x)
    return next((line[:600] for line in said if _OF_THE_MACHINE.search(line)), None)


def first_error(output: str) -> str:
    lines = _lines(output) or ["no output"]
    line = next(filter(_ERROR.search, lines), lines[-1])
    if missing := _MISSING.search(line):
        return f"{(missing[1] or missing[2])[:500]} is not defined, so the library does not link"
    return line[:600]


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]
