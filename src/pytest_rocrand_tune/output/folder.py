"""The output folder: results, headers, patch and reports. No device is touched here."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..files import locked
from ..model.errors import TuneError
from ..model.result import Result
from ..results.reconcile import is_usable
from ..results.store import read_result, result_path, write_result
from ..subjects.protocol import Subject
from ..subjects.sources import changed_sources

_SET_ASIDE = ".previous"


@dataclass
class Written:
    headers: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    is_stored: bool = True  # whether every result reached the disk


def write_checks(output: Path, results: Sequence[Result]) -> Written:
    """What --validate-only found. It is kept apart, since it must not replace a measurement."""
    written, folder = Written(), output / "results" / "partial"
    for result in results:
        _store(result_path(folder, result).with_suffix(".checks.json"), result, written)
    written.others.append(folder)
    return written


def write_tuning(output: Path, subject: Subject, results: Sequence[Result]) -> Written:
    """Results, headers, patch and reports, which also cover earlier runs of the same source."""
    from .report.write import write_reports  # matplotlib is slow to import

    written = Written()
    try:
        output.mkdir(parents=True, exist_ok=True)
        with locked(output):
            for result in results:
                _store(_place_for(output, subject, result, written), result, written)
            earlier = _earlier(output / "results", subject, results, written)
            current = _without_superseded([*results, *earlier])
            publication = subject.destination.publish(current)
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


def check_output_folder(folder: Path) -> None:
    try:
        for place in (folder, folder / "config", folder / "results"):
            if place == folder or place.exists():
                place.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryFile(dir=place, buffering=0) as probe:
                    probe.write(b"\n")
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise TuneError(f"cannot write to the output folder {place}: {reason}.") from error


def _store(path: Path, result: Result, written: Written) -> None:
    try:
        write_result(path, result)
    except TuneError as error:
        written.errors.append(str(error))
        written.is_stored = False


def _place_for(output: Path, subject: Subject, result: Result, written: Written) -> Path:
    """Where a result goes so that no earlier choice is lost, and no stale header looks current."""
    path = result_path(output / "results", result)
    try:
        earlier = read_result(path, subject.generators) if path.exists() else None
    except TuneError:  # damaged, or in a newer format: not ours to destroy
        path.replace(path.with_name(path.name + _SET_ASIDE))
        return path
    if earlier is None or not is_usable(earlier):
        return path
    if not result["complete"]:
        written.notes.append(
            f"{path.name} and its header are from an earlier run of every case, and stay; "
            "this run's result is in results/partial."
        )
        return result_path(path.parent / "partial", result)
    if result["chosen"] is None:
        for stale in (path, subject.destination.header(result["generator"])):
            with suppress(FileNotFoundError):
                stale.replace(stale.with_name(stale.name + _SET_ASIDE))
        written.notes.append(f"The earlier files of {result['generator']} now end in {_SET_ASIDE}.")
    return path


def _earlier(
    folder: Path, subject: Subject, results: Sequence[Result], written: Written
) -> list[Result]:
    """Choices of other runs that this run has not replaced, and whose source is still the same."""
    replaced = {result_path(folder, result) for result in results if result["complete"]}
    found = []
    for path in sorted(set(folder.glob("*.json")) - replaced):
        with suppress(TuneError):
            result = read_result(path, subject.generators)
            if path != result_path(folder, result) or not is_usable(result):
                continue
            if reason := _why_stale(subject, result):
                written.notes.append(
                    f"{path.name} is left out of the patch and the report: {reason}."
                )
            else:
                found.append(result)
    return found


def _why_stale(subject: Subject, result: Result) -> str | None:
    if result["kernels"] != subject.name:
        return "it is for other kernels"
    if not result.get("sources"):
        return "it does not list the source files that it was measured on"
    changed = changed_sources(subject, result["sources"])
    return f"{changed[0]} has changed since it was measured" if changed else None


def _without_superseded(results: Sequence[Result]) -> list[Result]:
    """A result for some cases gives way to one for all of them."""
    whole = {(x["generator"], x["arch"]) for x in results if is_usable(x)}
    return [x for x in results if is_usable(x) or (x["generator"], x["arch"]) not in whole]
