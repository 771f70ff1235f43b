"""The sources of a run, read once.

Builds use this copy, so an edit during a run cannot put new code under an old cache key, and
nothing is ever written into the user's tree.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..catalogue import GENERATORS
from ..errors import TuneError
from ..results.model import Kernels

_LANDMARK = "library/src/rng/config_types.hpp"
_VERSION_HEADER = "library/include/rocrand/rocrand_version.h"
GENERATED_VERSION_HEADER = "generated/rocrand/rocrand_version.h"


def packaged_kernels() -> Path:
    """`kernels/` is inside an installed package, and beside `src/` in a checkout."""
    package = Path(__file__).parents[1]
    return package / "kernels" if (package / "kernels").is_dir() else package.parents[1] / "kernels"


def tree_at(folder: Path) -> Path | None:
    """rocRAND's root, if `folder` is that root or a rocm-libraries checkout."""
    return next(
        (r for r in (folder, folder / "projects/rocrand") if (r / _LANDMARK).is_file()), None
    )


def find_tree(given: Path | None, start: Path) -> Path | None:
    """The tree that was named, or else the one that `start` is inside."""
    if given is None:
        return next(filter(None, map(tree_at, (start, *start.parents))), None)
    if tree := tree_at(given):
        return tree
    if not given.is_dir():
        raise TuneError(f"rocRAND's source {given} is not a folder.")
    hint = (
        "This version is too old: it predates the config headers."
        if (given / "library/src/rng").is_dir()
        else "Name the root of a rocRAND or rocm-libraries checkout."
    )
    raise TuneError(
        f"{given} is not a rocRAND tree that can be tuned: it has no {_LANDMARK}. {hint}"
    )


@dataclass(frozen=True)
class Sources:
    kernels_folder: Path
    tree: Path | None
    files: dict[str, bytes]  # by path under `kernels/`, `rocrand/` and `generated/`

    @property
    def kernels(self) -> Kernels:
        return "rocrand" if self.tree else "bundled"

    @cached_property
    def digest(self) -> str:
        """Of everything that a variant is built from."""
        return self._digest("")

    @cached_property
    def driver_digest(self) -> str:
        return self._digest("kernels/platform/", "kernels/driver/")

    def _digest(self, *prefixes: str) -> str:
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            if name.startswith(prefixes):
                digest.update(f"{name!r}:{len(content)}:".encode() + content)
        return digest.hexdigest()

    def search(self, pattern: str) -> re.Match[bytes] | None:
        found = (re.search(pattern.encode(), content) for content in self.files.values())
        return next(filter(None, found), None)

    def default_of(self, macro: str) -> int | None:
        """The number in `#ifndef NAME` / `#define NAME number`."""
        guard = rf"#\s*(?:ifndef\s+{macro}|if\s*!\s*defined\s*\(?\s*{macro}\s*\)?)"
        comments = r"(?:\s|//[^\n]*\n)+"
        match = self.search(rf"{guard}{comments}#\s*define\s+{macro}\s+\(?(0|[1-9]\d*)[uUlL]*\b")
        return int(match[1]) if match else None


def read_sources(tree: Path | None, kernels_folder: Path | None = None) -> Sources:
    folder = kernels_folder or packaged_kernels()
    if not (folder / "driver/driver.hip").is_file():
        raise TuneError(f"{folder} is not a copy of the kernels: it has no driver/driver.hip.")
    files: dict[str, bytes] = {}
    try:
        for part in ("platform", "driver", "rocrand" if tree else "bundled"):
            files.update(_read("kernels", folder, f"{part}/**/*"))
        if tree:
            tables = [f"src/{g.extra_source}" for g in GENERATORS.values() if g.extra_source]
            for pattern in ("include/**/*", "src/rng/**/*", "src/*.h*", *tables):
                files.update(_read("rocrand", tree, f"library/{pattern}"))
            files[GENERATED_VERSION_HEADER] = _version_header(tree)
    except OSError as error:
        raise TuneError(f"cannot read {error.filename}: {error.strerror}") from error
    return Sources(folder, tree, files)


def _read(prefix: str, root: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    for path in root.glob(pattern):
        is_litter = path.name.startswith((".", "#")) or path.name.endswith(("~", ".orig", ".rej"))
        if path.is_file() and not is_litter:
            yield f"{prefix}/{path.relative_to(root).as_posix()}", path.read_bytes()


def _version_header(tree: Path) -> bytes:
    """What CMake would make of the `.in` file, which a bare tree has instead."""
    template, lists = tree / f"{_VERSION_HEADER}.in", tree / "CMakeLists.txt"
    if not template.is_file():
        return b""
    found = lists.is_file() and re.search(
        rb'rocm_setup_version\s*\(\s*VERSION\s+"?(\d+)\.(\d+)\.(\d+)', lists.read_bytes()
    )
    number = int(found[1]) * 100_000 + int(found[2]) * 100 + int(found[3]) if found else 0
    text = template.read_bytes().replace(b"@rocrand_VERSION_NUMBER@", b"%d" % number)
    return re.sub(rb"@\w+@", b"", text)
