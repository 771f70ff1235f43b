"""A recipe is all that decides a build, and its identity is the one answer to "the same code?".

The cache, a resumed run, a result's freshness and "unchanged" all go by that identity.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..model.errors import TuneError
from ..platforms.toolchain import Toolchain


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The sources of a run, read once.

    Builds use this copy, so an edit during a run cannot put new code under an old identity, and
    nothing is ever written into the user's tree. The names are relative paths, whose first part
    stands for one of the user's folders.
    """

    files: Mapping[str, bytes]
    includes: tuple[str, ...]  # the folders that the compiler searches
    origins: Mapping[str, Path]  # by first part; files with no origin were made by us

    def __or__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(
            {**self.files, **other.files},
            self.includes + other.includes,
            {**self.origins, **other.origins},
        )

    @cached_property
    def layout(self) -> object:
        """Where two have the same, an `#include` finds a file of the same name in both."""
        return frozenset(self.files), self.includes

    def original(self, name: str) -> str:
        """Where the user has this file or folder."""
        first, _, rest = name.partition("/")
        return str(self.origins[first] / rest) if first in self.origins else name

    def mentions(self, word: str) -> bool:
        pattern = re.compile(rf"{word}\b(?<!\w{word})".encode())  # a literal start is fast
        return any(map(pattern.search, self.files.values()))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Only a subject, which writes it, and the builder read its fields."""

    name: str = field(compare=False)  # for the user who waits for it
    snapshot: Snapshot
    translation_unit: str  # the text to compile; it sets the ordering and the compile-time values
    toolchain: Toolchain  # the compiler, its flags and its target
    product: Literal["library", "object"] = "library"
    links: tuple["Recipe", ...] = ()  # objects, each cached by itself; then there is no entry point
    # Built libraries, which whatever links this object links too, each under a name of ours.
    needs: tuple[tuple[str, Path], ...] = ()


@dataclass(frozen=True)
class BuildIdentity:
    """The digests of what a recipe's build really takes in."""

    translation_unit: str
    compiler: str  # with the flags that it ends up using
    files: Mapping[str, str]  # that it reads, by name in the snapshot or by absolute path

    @property
    def hash(self) -> str:
        return digest(self.translation_unit, self.compiler, digest_of_all(self.files))


def digest(*parts: bytes | str) -> str:
    content = b"\0".join(x if isinstance(x, bytes) else x.encode(errors="replace") for x in parts)
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of_file(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:  # which may be a library of 500 MB
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest_of_all(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


def read_files(root: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """The files by their path under `root`, without what editors and `patch` leave behind."""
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
