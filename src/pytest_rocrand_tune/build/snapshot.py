"""The sources of a run, read once.

Builds use this copy, so an edit during a run cannot put new code under an old cache key, and
nothing is ever written into the user's tree.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..model.errors import TuneError


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its names are relative paths, whose first part stands for one of the user's folders."""

    files: Mapping[str, bytes]
    includes: tuple[str, ...]  # the folders that the compiler searches
    origins: Mapping[str, Path]  # by first part; files with no origin were made by us

    def __or__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(
            {**self.files, **other.files},
            self.includes + other.includes,
            {**self.origins, **other.origins},
        )

    def original(self, name: str) -> str:
        """Where the user has this file or folder."""
        first, _, rest = name.partition("/")
        return str(self.origins[first] / rest) if first in self.origins else name

    def mentions(self, word: str) -> bool:
        pattern = re.compile(rf"{word}\b(?<!\w{word})".encode())  # a literal start is fast
        return any(map(pattern.search, self.files.values()))


def read_files(root: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """By path under `root`, without what editors and `patch` leave behind."""
    files = {}
    try:
        for path in (path for pattern in patterns for path in root.glob(pattern)):
            name = path.name
            is_litter = name.startswith((".", "#")) or name.endswith(("~", ".orig", ".rej"))
            if path.is_file() and not is_litter:
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    except OSError as error:
        raise TuneError(f"cannot read {error.filename}: {error.strerror}") from error
    return files
