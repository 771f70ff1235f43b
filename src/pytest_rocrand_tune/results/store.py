"""Finds, reads and writes results files."""

import glob
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..files import write_atomically
from ..model.arch import parse_arch
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import Generator, Registry
from ..model.result import Declaration, Result
from ..model.workload import CASES
from .document import NotJson, read_document
from .native import is_result, to_result
from .upstream import close_interrupted, import_cache, is_cache

Loaded = tuple[Path, Result]

_ENDINGS = (".json", ".json.gz")


@dataclass
class Scan:
    """What a search for results found: the results, the bad files and the unrelated files."""

    loaded: list[Loaded] = field(default_factory=list)
    errors: dict[Path, str] = field(default_factory=dict)
    skipped: dict[Path, str] = field(default_factory=dict)  # each with what the file is instead


def result_path(folder: Path, result: Result) -> Path:
    """Return the path of a result in `folder`, refusing names that could lead outside it."""
    if not result["generator"].isidentifier():
        raise TuneError(f"{result['generator'][:60]!r} is not a generator.")
    return folder / f"{result['generator']}_{parse_arch(result['arch'])}.json"


def write_result(path: Path, result: Result) -> None:
    """Write a result atomically, so that a failure leaves any earlier file intact."""
    try:
        write_atomically(path, json.dumps(result, indent=1, allow_nan=False).encode() + b"\n")
    except (ValueError, OSError) as error:
        raise TuneError(f"{path} cannot be written: {error}.") from error


def read_result(path: Path, generators: Registry) -> Result:
    return to_result(read_document(path), generators)


def load_results(
    source: str | Path, generators: Registry, say: Callable[[str], None] = print
) -> list[Loaded]:
    """Load the results and the upstream tuner's caches from a file, a folder or a glob.

    A bad file raises TuneError. `say` is called with a note for each unrelated file that is
    skipped.
    """
    scan = scan_results(source, generators)
    if scan.errors:
        raise TuneError(next(iter(scan.errors.values())))
    for path, kind in scan.skipped.items():
        say(f"note: Skipped {excerpt(str(path), 400)}: {kind}.")
    return scan.loaded


def scan_results(source: str | Path, generators: Registry) -> Scan:
    """Load results like `load_results`, but collect the errors instead of raising the first."""
    scan = Scan()
    for path, is_named in _find(source):
        if not is_named and path.absolute().parent.parts[-2:] == ("results", "partial"):
            scan.skipped[path] = "results/partial holds checks and runs of only some cases"
            continue
        try:
            result_or_kind = _read_any(path, generators)
        except TuneError as error:
            scan.errors[path] = str(error)
            continue
        if isinstance(result_or_kind, str):
            scan.skipped[path] = result_or_kind
        else:
            scan.loaded.append((path, result_or_kind))
    if not scan.loaded and not scan.errors:
        exists = scan.skipped or Path(source).exists()
        reason = "holds no" if exists else "does not exist, and matches no"
        others = "".join(f" {path} was skipped: {kind}." for path, kind in scan.skipped.items())
        message = f"{source} {reason} results file or Kernel Tuner cache.{others}"
        return Scan(errors={Path(source): message})
    return scan


def _read_any(path: Path, generators: Registry) -> Result | str:
    """Return a file's result or, if it is unrelated JSON, a phrase that says what it is."""
    try:
        document = read_document(path)
    except NotJson as error:
        if closed := close_interrupted(path, error.text):
            return import_cache(closed, generators, interrupted=True)
        raise
    if is_cache(document.data):
        return import_cache(document, generators)
    return to_result(document, generators) if is_result(document.data) else _kind_of(document.data)


def _kind_of(data: Any) -> str:
    """Describe JSON data that is neither a result nor a cache."""
    keys = data.keys() if isinstance(data, dict) else set()
    if {"context", "benchmarks"} <= keys:
        return (
            "it is Google Benchmark's output, as rocRAND's older tuner wrote it, and that format "
            "is not read. Measure again with `pytest --tune`"
        )
    if {"machine_info", "benchmarks"} <= keys:
        return "it is pytest-benchmark's output"
    return "it is neither a results file nor a Kernel Tuner cache"


def _find(source: str | Path) -> list[tuple[Path, bool]]:
    """List the JSON files in `source`, each with whether `source` names it or its folder."""
    # A path that exists is not treated as a glob, even if it contains brackets.
    name = os.path.expanduser(source)  # noqa: PTH111 (Path's raises for an unknown user)
    if os.path.lexists(name) and not Path(name).is_dir():
        return [(Path(name), True)]
    matches = [name] if os.path.lexists(name) else glob.glob(name, recursive=True)  # noqa: PTH207
    paths: set[Path] = set()
    for match in map(Path, matches):
        if match.is_dir():
            paths.update(_walk(match))
        elif match.name.lower().endswith(_ENDINGS):
            paths.add(match)
    return [(path, path.parent == Path(name)) for path in sorted(paths)]


def _walk(folder: Path) -> Iterator[Path]:
    """Yield the JSON files below `folder`, skipping hidden files and folders."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if name.lower().endswith(_ENDINGS) and not name.startswith("."):
                yield Path(parent, name)


def declaration_of(generator: Generator) -> Declaration:
    """Return what a result must store about a generator that its reader may not know."""
    cases = [case.name for case in generator.cases]
    return Declaration(word_bits=generator.word_bits, cases=cases)


def with_declared(generators: Registry, results: Iterable[Result]) -> Registry:
    """Return `generators` plus those that the results declare, which have no code to build."""
    known = Registry(generators)
    for result in results:
        name = result["generator"]
        declaration = result.get("declaration")
        if declaration and name not in known:
            default = Config(result["default"]["threads"], result["default"]["blocks"])
            cases = tuple(case for case in CASES if case.name in declaration["cases"])
            known[name] = Generator(name, default, cases=cases, word_bits=declaration["word_bits"])
    return known
