"""The files of a finished run. No device is touched here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .catalogue import GENERATORS
from .errors import TuneError
from .files import locked
from .headers.publish import publish
from .headers.tree import header_name
from .plan import Inputs
from .results.model import Result
from .results.store import read_result, result_path, write_result

_SET_ASIDE = ".previous"


@dataclass
class Written:
    headers: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    is_stored: bool = True  # whether every result reached the disk


def write_checks(inputs: Inputs, results: Sequence[Result]) -> Written:
    """What --validate-only found. It is kept apart, since it must not replace a measurement."""
    written, folder = Written(), inputs.settings.output / "results" / "partial"
    for result in results:
        _store(result_path(folder, result).with_suffix(".checks.json"), result, written)
    written.others.append(folder)
    return written


def write_tuning(inputs: Inputs, results: Sequence[Result]) -> Written:
    """Results, headers, patch and reports, which also cover earlier runs of the same source."""
    from .report.write import write_reports  # matplotlib is slow to import

    settings, written = inputs.settings, Written()
    output = settings.output
    try:
        output.mkdir(parents=True, exist_ok=True)
        with locked(output):
            for result in results:
                _store(_place_for(output, result, written), result, written)
            earlier = _earlier(output / "results", results, inputs.sources.digest)
            current = _without_superseded([*results, *earlier])
            publication = publish(
                current,
                headers_dir=output / "config",
                patch_path=output / "changes.patch",
                existing=inputs.existing,
                tree=inputs.sources.tree,
                in_place=settings.in_place,
            )
            written.headers = publication.headers
            written.notes += publication.notes
            written.errors += publication.errors
            written.others += [output / "results", *filter(None, [publication.patch])]
            notes = written.notes + written.errors
            written.others += write_reports(current, output, notes)
    except (TuneError, OSError) as error:
        written.errors.append(f"Cannot finish writing {output}: {error}")
        written.is_stored = False
    return written


def _gives_header(result: Result) -> bool:
    return result["chosen"] is not None and result.get("complete", True)


def _store(path: Path, result: Result, written: Written) -> None:
    try:
        write_result(path, result)
    except TuneError as error:
        written.errors.append(str(error))
        written.is_stored = False


def _place_for(output: Path, result: Result, written: Written) -> Path:
    """Where a result goes so that no earlier choice is lost, and no stale header looks current."""
    path = result_path(output / "results", result)
    try:
        earlier = read_result(path) if path.exists() else None
    except TuneError:  # damaged, or in a newer format: not ours to destroy
        path.replace(path.with_name(path.name + _SET_ASIDE))
        return path
    if earlier is None or not _gives_header(earlier):
        return path
    if not result["complete"]:
        written.notes.append(
            f"{path.name} and its header are from an earlier run of every case, and stay; "
            "this run's result is in results/partial."
        )
        return result_path(path.parent / "partial", result)
    if result["chosen"] is None:
        for stale in (path, output / "config" / header_name(GENERATORS[result["generator"]])):
            with suppress(FileNotFoundError):
                stale.replace(stale.with_name(stale.name + _SET_ASIDE))
        written.notes.append(f"The earlier files of {result['generator']} now end in {_SET_ASIDE}.")
    return path


def _earlier(folder: Path, results: Sequence[Result], source_hash: str) -> list[Result]:
    """Choices that other runs made for the same source, and that this run has not replaced."""
    replaced = {result_path(folder, result) for result in results if result["complete"]}
    found = []
    for path in sorted(set(folder.glob("*.json")) - replaced):
        with suppress(TuneError):
            result = read_result(path)
            is_in_place = path == result_path(folder, result)
            if is_in_place and result.get("source_hash") == source_hash and _gives_header(result):
                found.append(result)
    return found


def _without_superseded(results: Sequence[Result]) -> list[Result]:
    """A result for some cases gives way to one for all of them."""
    whole = {(x["generator"], x["arch"]) for x in results if _gives_header(x)}
    return [x for x in results if _gives_header(x) or (x["generator"], x["arch"]) not in whole]
