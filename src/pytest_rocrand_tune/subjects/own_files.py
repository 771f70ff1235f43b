"""The headers that a user's generators bring along, and what those include."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..build.snapshot import Snapshot
from ..model.errors import TuneError
from ..model.generator import Generator

# Gives a folder as it is at the base of a comparison.
Relocate = Callable[[Path], Path]

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*"([^"\0\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class OwnFiles:
    headers: Mapping[str, tuple[Path, str]]  # by generator: a folder with all of them, and a name

    @classmethod
    def of(cls, generators: Iterable[Generator]) -> "OwnFiles":
        headers = {}
        for generator in generators:
            header, file = generator.code and generator.code.header, generator.declared_in
            if file and isinstance(header, Path):
                folders = [path.parent for path in (file, *_read_from(header))]
                root = Path(os.path.commonpath(folders))
                headers[generator.name] = root, (name := header.relative_to(root).as_posix())
                if re.search(r'["\\\n\r]', name):
                    raise TuneError(f"{file}: no #include can name the header {name!r}.")
        return cls(headers)

    @property
    def home(self) -> Path | None:
        """That of the last declaration, since pytest loads a conftest.py after the plugins."""
        return next((root for root, _ in reversed(list(self.headers.values()))), None)

    def moved(self, old: Path, new: Path, elsewhere: Relocate | None) -> "OwnFiles":
        """What is inside `old` is taken from `new`."""

        def move(root: Path) -> Path:
            if root.is_relative_to(old.resolve()):
                return new / root.relative_to(old.resolve())
            return elsewhere(root) if elsewhere else root

        return OwnFiles({name: (move(root), file) for name, (root, file) in self.headers.items()})

    def include(self, generator: Generator, folder: str) -> str:
        """`folder` has the subject's own headers."""
        assert generator.code
        if generator.name in self.headers:
            return f'#include "own_{generator.name}/{self.headers[generator.name][1]}"'
        return f'#include "{folder}/{generator.code.header}"'

    @cached_property
    def snapshot(self) -> Snapshot:
        files = {
            os.path.normpath(f"own_{name}/{path.relative_to(root)}"): content
            for name, (root, header) in self.headers.items()
            for path, content in _read_from(root / header).items()
            if path.is_relative_to(root)
        }
        origins = {f"own_{name}": root for name, (root, _) in self.headers.items()}
        return Snapshot(files, includes=(), origins=origins)


def check_headers(generators: Iterable[Generator], snapshot: Snapshot, folder: str) -> None:
    """That each header which is not a user's own is in this folder of the snapshot."""
    for generator in generators:
        header, file = generator.code and generator.code.header, generator.declared_in
        if file and isinstance(header, str) and f"{folder}/{header}" not in snapshot.files:
            raise TuneError(
                f"{file}: the generator {generator.name!r}: its header {header[:200]} is neither "
                f"in {file.parent} nor in {snapshot.original(folder)}."
            )


def _read_from(header: Path) -> dict[Path, bytes]:
    """With the files that it includes by relative names. A build reports any that is missing."""
    files: dict[Path, bytes] = {}
    waiting = [header]
    while waiting:
        if (path := waiting.pop()) in files or not path.is_file():
            continue
        try:
            files[path] = path.read_bytes()
        except OSError as error:
            raise TuneError(f"cannot read {path}: {error.strerror}") from error
        names = [os.fsdecode(name) for name in _INCLUDE.findall(files[path])]
        waiting += [Path(os.path.normpath(path.parent / x)) for x in names if x[0] != "/"]
    return files
