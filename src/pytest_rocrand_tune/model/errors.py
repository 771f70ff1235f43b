"""The errors that users are shown without a traceback, and the input texts that those cite."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class TuneError(Exception):
    """Bad input or a missing tool. The message names the cause and, where it can, the fix."""


class InfrastructureError(Exception):
    """The machine failed, and went on failing. That says nothing of a config, so the run ends."""


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    words = list(known)
    nearest = difflib.get_close_matches(mistyped.lower(), words, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(words)}."


NEWLINE = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Text:
    path: Path
    content: str

    def error(self, offset: int, message: str) -> TuneError:
        line = len(NEWLINE.findall(self.content, 0, offset)) + 1
        return TuneError(f"{self.path}:{line}: {message}")


def read_bounded(path: Path, limit: int) -> bytes:
    try:
        # Opening a pipe would wait for a writer.
        if path.exists() and not path.is_file():
            raise TuneError(f"{path} is not a regular file.")
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise TuneError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > limit:
        raise TuneError(f"{path} is larger than the limit of {limit // 2**20} MiB.")
    return content


def excerpt(text: str, length: int = 120) -> str:
    """Text from a file, made fit for one line of a terminal."""
    shown = "".join(c if c.isprintable() else " " for c in text[:length])
    return shown + ("..." if len(text) > length else "")
