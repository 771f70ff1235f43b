"""Finds, reads and writes results files."""

import glob
import json
import os
from collections.abc import Iterator
from pathlib import Path

from ..files import write_atomically
from ..model.arch import parse_arch
from ..model.errors import TuneError
from ..model.generator import Registry
from ..model.result import Result
from .document import NotJson, read_document
from .native import is_result, to_result
from .upstream import close_interrupted, import_cache, is_cache

Loaded = tuple[Path, Result]


def result_path(folder: Path, result: Result) -> Path:
    if not result["generator"].isidentifier():
        raise TuneError(f"{result['generator'][:60]!r} is not a generator.")
    return folder / f"{result['generator']}_{parse_arch(result['arch'])}.json"


def write_result(path: Path, result: Result) -> None:
    try:
        write_atomically(path, json.dumps(result, indent=1, allow_nan=False).encode() + b"\n")
    except (ValueError, OSError) as error:
        raise TuneError(f"{path} cannot be written: {error}.") from error


def read_result(path: Path, generators: Registry) -> Result:
    return to_result(read_document(path), generators)


def load_results(source: str | Path, generators: Registry) -> list[Loaded]:
    """Our results and upstream's caches in a file, a folder or a glob. A bad file is an error."""
    loaded, errors = scan_results(source, generators)
    if errors:
        raise TuneError(errors[0])
    return loaded


def scan_results(source: str | Path, generators: Registry) -> tuple[list[Loaded], list[str]]:
    """Like `load_results`, but goes on past bad files and returns a message for each."""
    loaded, errors = [], []
    for path in _find(source):
        try:
            if result := _read_any(path, generators):
                loaded.append((path, result))
        except TuneError as error:
            errors.append(str(error))
    if not loaded and not errors:
        reason = "holds no" if Path(source).exists() else "does not exist, and matches no"
        errors.append(f"{source} {reason} results file or Kernel Tuner cache.")
    return loaded, errors


def _read_any(path: Path, generators: Registry) -> Result | None:
    """None for JSON of another kind, such as pytest-benchmark's, which may share the folder."""
    try:
        document = read_document(path)
    except NotJson as error:
        if closed := close_interrupted(path, error.text):
            return import_cache(closed, generators, interrupted=True)
        raise
    if is_cache(document.data):
        return import_cache(document, generators)
    return to_result(document, generators) if is_result(document.data) else None


def _find(source: str | Path) -> list[Path]:
    # A name that exists is taken as it stands, even with brackets in it.
    name = os.path.expanduser(source)  # noqa: PTH111 (Path's raises for an unknown user)
    if os.path.lexists(name):
        return sorted(_walk(Path(name))) if Path(name).is_dir() else [Path(name)]
    found: set[Path] = set()
    for match in map(Path, glob.glob(name, recursive=True)):  # noqa: PTH207 (may be absolute)
        if match.is_dir():
            found.update(_walk(match))
        elif match.suffix.lower() == ".json":
            found.add(match)
    return sorted(path for path in found if not _is_partial(path.parent))


def _is_partial(folder: Path) -> bool:
    """Whether this is where interrupted runs are kept, which are not results yet."""
    return folder.absolute().parts[-2:] == ("results", "partial")


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if n[0] != "." and not _is_partial(Path(parent, n))]
        for name in names:
            if name.lower().endswith(".json") and not name.startswith("."):
                yield Path(parent, name)
