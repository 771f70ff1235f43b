"""The errors that users see without a traceback, and helpers for reading and quoting input."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class TuneError(Exception):
    """Bad input or a missing tool. The message names the cause and, if possible, the fix."""


class InfrastructureError(Exception):
    """A failure of the machine that persisted through retries.

    It says nothing about a config, so the run stops without marking one as failed.
    """


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or else lists them all."""
    words = list(known)
    nearest = difflib.get_close_matches(mistyped.lower(), words, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(words)}."


NEWLINE = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Text:
    """The content of an input file, with its path for error messages."""

    path: Path
    content: str

    def error(self, offset: int, message: str) -> TuneError:
        """Return an error that names the file, and the line of the character at `offset`."""
        line = len(NEWLINE.findall(self.content, 0, offset)) + 1
        return TuneError(f"{self.path}:{line}: {message}")


def read_bounded(path: Path, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes, and raise `TuneError` for anything else."""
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
    """Shorten untrusted text and blank its control characters, to fit one line of a terminal."""
    printable = "".join(
        character if character.isprintable() else " " for character in text[:length]
    )
    return printable + ("..." if len(text) > length else "")
