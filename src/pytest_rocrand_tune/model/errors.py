"""The error that users are shown without a traceback, and help in wording it."""

import difflib
from collections.abc import Iterable


class TuneError(Exception):
    """Bad input or a missing tool. The message names the cause and, where it can, the fix."""


class MachineFault(Exception):
    """The machine failed, and went on failing. That says nothing of a config, so the run ends."""


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    words = list(known)
    nearest = difflib.get_close_matches(mistyped.lower(), words, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(words)}."
