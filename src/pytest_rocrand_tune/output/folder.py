"""Writes the output folder: results, headers, the patch and the reports. It uses no device."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..files import locked, write_atomically
from ..headers.destination import PATCH
from ..model.config import Config
from ..model.errors import TuneError
from ..model.result import Result
from ..results.plausible import is_usable, why_unusable
from ..results.store import read_result, result_path, write_result
from ..results.times import all_times
from ..subjects.rocrand.caveats import ORDERING
from ..subjects.subject import Subject
from ..tuning.combine_results import CombinedResult, combine
from ..tuning.header_eligibility import hold_back_from_tree, source_doubt, why_it_reverts_header
from ..tuning.publish import publish
from ..tuning.stored_cards import header_config
from ..tuning.written_files import WrittenFiles, set_aside_unwritten

_LIBRARY_HEADER = "include/rocrand_tune_choices.hpp"
_DERIVED_FILES = (PATCH, "report.html", "summary.md", _LIBRARY_HEADER)


def check_output_folder(folder: Path) -> None:
    """Create the output folder, and raise TuneError if a run could not write its files there."""
    subfolders = [folder / "config", folder / "results"]
    try:
        for place in (folder, *subfolders):
            if place == folder or place.exists():
                place.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryFile(dir=place, buffering=0) as trial:
                    trial.write(b"\n")
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise TuneError(
            f"cannot write to the output folder {place}: {reason}. Name another with --tune-output."
        ) from error


def write_checks(output: Path, results: Sequence[Result]) -> WrittenFiles:
    """Write the results of --validate-only, under names that never replace a measurement."""
    written = WrittenFiles()
    folder = output / "results" / "partial"
    for result in results:
        _store(result_path(folder, result).with_suffix(".checks.json"), result, written)
    written.others.append(folder)
    return written


def write_tuning(output: Path, subject: Subject, results: Sequence[Result]) -> WrittenFiles:
    """Write a tuning's results, and then the headers, the patch and the reports.

    The latter three also cover the results of earlier runs that still apply to this source.
    """
    written = WrittenFiles()
    try:
        output.mkdir(parents=True, exist_ok=True)
        with locked(output):
            paths = [_make_room_for(result, output, subject, written) for result in results]
            for path, result in zip(paths, results, strict=True):
                _store(path, result, written)
            written.others.append(output / "results")
            earlier = sorted(set((output / "results").glob("*.json")) - set(paths))
            _write_derived_files(output, subject, results, earlier, written)
    except (TuneError, OSError) as error:
        written.errors.append(f"Cannot finish writing {output}: {error}")
        written.is_stored = False
    return written


def _write_derived_files(
    output: Path,
    subject: Subject,
    new_results: Sequence[Result],
    earlier: Sequence[Path],
    written: WrittenFiles,
) -> None:
    """Write the headers, the patch and the reports, and set aside older ones that remain."""
    destination = subject.destination
    try:
        # Read the source again, since the user may have edited it during the run.
        subject = subject.at(subject.home)
        results = _with_earlier(new_results, earlier, subject, written)
        combined = _decide(results, subject)
        unusable = [result for result in results if not is_usable(result)]
        allowed = hold_back_from_tree(combined, destination, subject, written)
        publish([*unusable, *(item.result for item in allowed)], destination, subject, written)
        written.decided = results = [*unusable, *(item.result for item in combined)]
        _write_library_header(output, subject, results, written)
        _write_reports(output, results, written)
    finally:
        paths = [destination.header(name) for name in destination.generators]
        paths += [output / name for name in _DERIVED_FILES]
        set_aside_unwritten(paths, destination, written)


def _decide(results: Sequence[Result], subject: Subject) -> list[CombinedResult]:
    """Choose each usable result's header value, against the header as it is now.

    That gives the answer of the run's own finals, unless the header has changed meanwhile.
    """
    # The finals took the current config from the existing headers alone.
    headers = replace(subject.destination, tree=None)
    combined = []
    for result in filter(is_usable, results):
        ignores_header = result.get("options", {}).get("exclude_default_config")
        current = None if ignores_header else header_config(result, headers)
        generator = subject.generators[result["generator"]]
        combined.append(combine([(result_path(Path(), result), result)], generator, current))
    return combined


def _with_earlier(
    new_results: Sequence[Result], earlier: Sequence[Path], subject: Subject, written: WrittenFiles
) -> list[Result]:
    """Return this run's results together with the earlier ones that still apply."""
    results = list(new_results)
    for path in earlier:
        try:
            results.append(_read_earlier(path, subject))
        except TuneError as error:
            reason = str(error).replace(str(path), path.name).rstrip(".")
            written.warnings.add(f"{path.name} is left out of the patch and the reports: {reason}.")
    # Drop a result for only some cases if there is a usable one for the same generator.
    usable = {(result["generator"], result["arch"]) for result in results if is_usable(result)}
    return [
        result
        for result in results
        if is_usable(result) or (result["generator"], result["arch"]) not in usable
    ]


def _read_earlier(path: Path, subject: Subject) -> Result:
    """Read an earlier run's result. Raise TuneError with the reason if it no longer applies."""
    result = read_result(path, subject.generators)
    expected_path = result_path(path.parent, result)
    if path != expected_path:
        raise TuneError(f"only a file named {expected_path.name} can hold this result")
    if not is_usable(result):
        raise TuneError(why_unusable(result))
    if result["kernels"] != subject.name:
        raise TuneError(f"it is for the {result['kernels']} kernels, which this run does not use")
    if result["generator"] not in subject.generators:
        raise TuneError("its generator is not declared in this run")
    if reason := source_doubt(result, subject) or why_it_reverts_header(
        result, subject.destination
    ):
        raise TuneError(reason)
    return result


def _write_library_header(
    output: Path, subject: Subject, results: Sequence[Result], written: WrittenFiles
) -> None:
    """Write the header through which applications get the bundled kernels' tuned configs."""
    published = {(choice.generator.name, choice.arch) for choice in written.choices}
    results = [result for result in results if (result["generator"], result["arch"]) in published]
    if header := subject.library_header(results):
        write_atomically(output / _LIBRARY_HEADER, header.encode())
        written.others.append(output / _LIBRARY_HEADER)


def _write_reports(output: Path, results: Sequence[Result], written: WrittenFiles) -> None:
    from .report.write import write_reports  # matplotlib is slow to import.

    problems = written.errors + written.warnings
    # The reports already show the caveat about orderings, under their headline.
    caveats = [caveat for caveat in written.caveats if caveat != ORDERING]
    written.others += write_reports(results, output, caveats, problems=problems)


def _store(path: Path, result: Result, written: WrittenFiles) -> None:
    try:
        write_result(path, result)
    except TuneError as error:
        written.errors.append(str(error))
        written.is_stored = False


def _make_room_for(result: Result, output: Path, subject: Subject, written: WrittenFiles) -> Path:
    """Return the path for a result, first renaming an earlier one that must not be lost."""
    path = result_path(output / "results", result)
    try:
        earlier = read_result(path, subject.generators) if path.exists() else None
    except TuneError as error:  # The file is damaged or in a newer format, so do not destroy it.
        written.notes.append(f"{error} It is kept as {_set_aside(path)}.")
        return path
    if earlier is None or not is_usable(earlier):
        return path
    if not result.get("complete", True):
        written.notes.append(
            f"{path.name} was not replaced, because it covers every case and this run does not. "
            "This run's result is in results/partial."
        )
        return result_path(path.parent / "partial", result)
    if result["chosen"] is None or result["kernels"] != earlier["kernels"]:
        written.notes.append(f"The earlier {path.name} is kept as {_set_aside(path)}.")
    elif _configs_and_sizes(earlier) - _configs_and_sizes(result):
        written.notes.add(
            "An earlier result has configs or sizes that this run lacks, so it is kept as ",
            _set_aside(path),
            ".",
        )
    return path


def _configs_and_sizes(result: Result) -> set[Config | int]:
    """Return the configs that were tried, and the sizes at which they were timed."""
    sizes = {size["bytes"] for times in all_times(result) for size in times["sizes"]}
    return {*map(Config.from_dict, result["configs"]), *sizes}


def _set_aside(path: Path) -> str:
    """Rename a result to the first free name of .previous, .previous.2, ..., and return that."""
    backup = path.with_name(f"{path.name}.previous")
    numbers = itertools.count(2)
    while backup.exists():
        backup = path.with_name(f"{path.name}.previous.{next(numbers)}")
    return path.rename(backup).name
