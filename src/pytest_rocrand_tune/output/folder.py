"""The output folder: results, headers, patch and reports. No device is touched here."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..files import locked, write_atomically
from ..model.errors import TuneError
from ..model.result import Result
from ..results.reconcile import is_usable
from ..results.store import read_result, result_path, write_result
from ..subjects.subject import Subject
from .admission import admit

_SET_ASIDE = ".previous"
_LIBRARY_HEADER = "include/rocrand_tune_choices.hpp"


@dataclass
class Written:
    headers: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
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
    written = Written()
    try:
        output.mkdir(parents=True, exist_ok=True)
        with locked(output):
            places = [_place_for(output, subject, result, written) for result in results]
            for path, result in zip(places, results, strict=True):
                _store(path, result, written)
            others = sorted(set((output / "results").glob("*.json")) - set(places))
            fresh: list[Path] = []
            try:
                _publish(output, subject, results, others, written, fresh)
            finally:
                _set_aside_all_but(fresh, output, subject, written)
    except (TuneError, OSError) as error:
        written.errors.append(f"Cannot finish writing {output}: {error}")
        written.is_stored = False
    return written


def _publish(
    output: Path,
    subject: Subject,
    results: Sequence[Result],
    others: list[Path],
    written: Written,
    fresh: list[Path],
) -> None:
    """Adds each file to `fresh` as it is written."""
    from .report.write import write_reports  # matplotlib is slow to import

    admitted = admit(subject, results, others)
    written.warnings += admitted.warnings.sentences()
    written.errors += admitted.errors
    written.others.append(output / "results")

    done = subject.destination.publish(admitted.results)
    fresh += [*done.headers, *filter(None, [done.patch])]
    written.headers = done.headers
    written.notes += done.notes
    written.errors += done.errors
    if done.patch and done.patch.stat().st_size:
        written.others.append(done.patch)

    taken = {(choice.generator.name, choice.arch) for choice in done.choices}
    chosen = [x for x in admitted.results if (x["generator"], x["arch"]) in taken]
    if text := subject.library_header(chosen):
        write_atomically(output / _LIBRARY_HEADER, text.encode())
        fresh.append(output / _LIBRARY_HEADER)
        written.others.append(output / _LIBRARY_HEADER)

    problems = written.errors + written.warnings
    reports = write_reports(admitted.results, output, done.remarks, problems=problems)
    fresh += reports
    written.others += reports


def _set_aside_all_but(fresh: list[Path], output: Path, subject: Subject, written: Written) -> None:
    """So that what an earlier run wrote does not pass for this run's work."""
    existing = subject.destination.existing
    headers = [subject.destination.header(name) for name in subject.generators]
    others = [output / x for x in ("changes.patch", "report.html", "summary.md", _LIBRARY_HEADER)]
    old = [path for path in [*headers, *others] if path.is_file() and path not in fresh]
    # The headers that are merged into may be the only record of other architectures' values.
    is_input = existing is not None and existing.resolve() == (output / "config").resolve()
    if kept := [path for path in old if is_input and path in headers]:
        written.warnings.append(
            f"Left as an earlier run wrote it, since --tune-existing names its folder: "
            f"{', '.join(path.name for path in kept)}."
        )
    if names := [_set_aside(path).name for path in old if path not in kept]:
        written.notes.append(f"Renamed, so as not to pass for this run's work: {', '.join(names)}.")


def _set_aside(path: Path) -> Path:
    return path.replace(path.with_name(path.name + _SET_ASIDE))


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
    """Where a result goes so that no earlier choice is lost."""
    path = result_path(output / "results", result)
    try:
        earlier = read_result(path, subject.generators) if path.exists() else None
    except TuneError as error:  # damaged, or in a newer format: not ours to destroy
        written.notes.append(f"{error} It is kept as {_set_aside(path).name}.")
        return path
    if earlier is None or not is_usable(earlier):
        return path
    if not result.get("complete", True):
        written.notes.append(
            f"{path.name} is from an earlier run of every case, and stays; "
            "this run's result is in results/partial."
        )
        return result_path(path.parent / "partial", result)
    if result["chosen"] is None or result["kernels"] != earlier["kernels"]:
        written.notes.append(f"The earlier {path.name} is kept as {_set_aside(path).name}.")
    return path
