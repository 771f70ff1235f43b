"""Build recipes and their identities.

A recipe holds everything that decides a build. Its identity is the one answer to the question "is
this the same code?", for the cache, a resumed run, a stored result and a comparison.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..model.errors import TuneError
from ..platforms.toolchain import Toolchain


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An in-memory copy of a run's source files.

    Builds use this copy, so an edit during a run cannot put new code under an old identity, and
    nothing is ever written into the user's tree. Files are named by relative paths whose first
    component stands for one of the user's folders.
    """

    files: Mapping[str, bytes]
    includes: tuple[str, ...]  # The folders that the compiler searches.
    origins: Mapping[str, Path]  # The user's folder for each first component, unless we made it.
    definitions: tuple[str, ...] = ()  # The macros to define, as NAME or NAME=VALUE.

    def __or__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(
            {**self.files, **other.files},
            self.includes + other.includes,
            {**self.origins, **other.origins},
            self.definitions + other.definitions,
        )

    @cached_property
    def layout(self) -> object:
        """A key that is equal for two snapshots that can differ only in their files' contents."""
        return frozenset(self.files), self.includes, self.definitions

    def original(self, name: str) -> str:
        """Return the path at which the user has this file or folder."""
        first, _, rest = name.partition("/")
        return str(self.origins[first] / rest) if first in self.origins else name

    def mentions(self, word: str) -> bool:
        """Return True if any file contains this whole word."""
        # A pattern that starts with a literal is much faster than one that starts with \b.
        pattern = re.compile(rf"{word}\b(?<!\w{word})".encode())
        return any(map(pattern.search, self.files.values()))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything that decides one build. A subject writes it, and the builder carries it out."""

    name: str = field(compare=False)  # It is shown in progress and error messages.
    snapshot: Snapshot
    translation_unit: str = ""  # The text to compile. It is empty if the recipe only links.
    toolchain: Toolchain
    # A "syntax" build only finds out whether the text compiles.
    product: Literal["library", "object", "syntax"] = "library"
    # Files that the assembler embeds, which the preprocessor's list of dependencies lacks.
    embedded: tuple[str, ...] = ()
    links: tuple["Recipe", ...] = ()  # Further objects to link, each of which is cached by itself.
    is_shared: bool = False  # Whether this object is linked into the libraries of all generators.
    # A pattern for files that shared objects include, but that should not change their code.
    incidental_files: str = ""
    # Prebuilt libraries to link wherever this object is linked, each under a file name of ours.
    needs: tuple[tuple[str, Path], ...] = ()
    wrapped_functions: tuple[str, ...] = ()  # These are passed to the linker's --wrap.
    optional_symbols: str = ""  # A pattern for the symbols whose absence must not stop the link.

    @property
    def parts(self) -> tuple["Recipe", ...]:
        """The objects that this recipe links, or nothing if one compiler command builds it."""
        if not (self.links and self.translation_unit):
            return self.links
        return (replace(self, product="object", links=()), *self.links)


@dataclass(frozen=True)
class BuildIdentity:
    """The digests of everything that a recipe's build really reads."""

    translation_unit: str
    compiler: str  # It covers the flags that the compiler ends up using.
    files: Mapping[str, str]  # The keys are names in the snapshot, or absolute paths.
    incidental_files: frozenset[str] = frozenset()  # See `Recipe.incidental_files`.

    @property
    def hash(self) -> str:
        return digest(self.translation_unit, self.compiler, digest_of_all(self.files))

    @property
    def essential(self) -> "BuildIdentity":
        """This identity without the incidental files."""
        files = {name: self.files[name] for name in self.files.keys() - self.incidental_files}
        return BuildIdentity(self.translation_unit, self.compiler, files)


def digest(*parts: bytes | str) -> str:
    """Return a short hash of these byte strings and texts."""
    encoded = (part if isinstance(part, bytes) else part.encode(errors="replace") for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:32]


def digest_of_file(path: Path) -> str | None:
    """Return a short hash of the file's content, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:  # It may be a library of 500 MB, so it is not read at once.
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest_of_all(digests: Mapping[str, str]) -> str:
    """Return one hash for a set of named digests, whatever their order."""
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


def list_files(root: Path, patterns: Iterable[str]) -> list[str]:
    """Return the matching paths below `root`, without what editors and `patch` leave behind."""
    names = set()
    for pattern in patterns:
        for path in root.glob(pattern):
            is_hidden = path.name.startswith((".", "#"))
            is_backup = path.name.endswith(("~", ".orig", ".rej"))
            if path.is_file() and not (is_hidden or is_backup):
                names.add(path.relative_to(root).as_posix())
    return sorted(names)


def read_files(root: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """Return the contents of the files that `list_files` finds, by their paths below `root`."""
    try:
        return {name: (root / name).read_bytes() for name in list_files(root, patterns)}
    except OSError as error:
        raise TuneError(f"cannot read {error.filename}: {error.strerror}") from error
