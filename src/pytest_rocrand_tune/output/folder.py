"""The output folder: results, headers, patch and reports. No device is touched here."""

import itertools
import tempfile
from collections.abc import Sequence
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
from ..tuning.admission import source_doubt, why_reverts
from ..tuning.publish import publish
from ..tuning.written import WrittenFiles, set_aside_unwritten

_LIBRARY_HEADER = "include/rocrand_tune_choices.hpp"


def write_checks(output: Path, results: Sequence[Result]) -> WrittenFiles:
    """What --validate-only found. It is kept apart, since it must not replace a measurement."""
    written, folder = WrittenFiles(), output / "results" / "partial"
    for result in results:
        _store(result_path(folder, result).with_suffix(".checks.json"), result, written)
    written.others.append(folder)
    return written


def write_tuning(output: Path, subject: Subject, results: Sequence[Result]) -> WrittenFiles:
    """Write results, headers, patch and reports. They also cover earlier runs of this source."""
    written, to = WrittenFiles(), subject.destination
    try:
        output.mkdir(parents=True, exist_ok=True)
        with locked(output):
            places = [_place_for(output, subject, result, written) for result in results]
            for path, result in zip(places, results, strict=True):
                _store(path, result, written)
            written.others.append(output / "results")
            earlier = sorted(set((output / "results").glob("*.json")) - set(places))
            try:
                subject = subject.at(subject.home)  # read again, since a run gives time for an edit
                results = _with_earlier(results, earlier, subject, written)
                publish(results, to, subject, written)
                _write_library_header(output, subject, results, written)
                _write_reports(output, results, written)
            finally:
                others = [output / x for x in (PATCH, "report.html", "summary.md", _LIBRARY_HEADER)]
                set_aside_unwritten([*map(to.header, to.generators), *others], to, written)
    except (TuneError, OSError) as error:
        written.errors.append(f"Cannot finish writing {output}: {error}")
        written.is_stored = False
    return written


def _with_earlier(
    new: Sequence[Result], earlier: list[Path], subject: Subject, written: WrittenFiles
) -> list[Result]:
    """This run's results, and those of earlier runs that still hold."""
    results = list(new)
    for path in earlier:
        try:
            results.append(_read_earlier(path, subject))
        except TuneError as error:
            reason = str(error).replace(str(path), path.name).rstrip(".")
            written.warnings.add(f"{path.name} is left out of the patch and the reports: {reason}.")
    # A result for some cases gives way to one for all of them.
    whole = {(x["generator"], x["arch"]) for x in results if is_usable(x)}
    return [x for x in results if is_usable(x) or (x["generator"], x["arch"]) not in whole]


def _read_earlier(path: Path, subject: Subject) -> Result:
    """Raises TuneError with the reason if the result no longer holds."""
    result = read_result(path, subject.generators)
    if path != (proper := result_path(path.parent, result)):
        raise TuneError(f"only a file named {proper.name} counts")
    if not is_usable(result):
        raise TuneError(why_unusable(result))
    if result["kernels"] != subject.name:
        raise TuneError("it is for other kernels")
    if result["generator"] not in subject.generators:
        raise TuneError("nothing declares its generator in this run")
    if reason := source_doubt(result, subject) or why_reverts(result, subject.destination):
        raise TuneError(reason)
    return result


def _write_library_header(
    output: Path, subject: Subject, results: Sequence[Result], written: WrittenFiles
) -> None:
    taken = {(choice.generator.name, choice.arch) for choice in written.choices}
    if text := subject.library_header([x for x in results if (x["generator"], x["arch"]) in taken]):
        write_atomically(output / _LIBRARY_HEADER, text.encode())
        written.others.append(output / _LIBRARY_HEADER)


def _write_reports(output: Path, results: Sequence[Result], written: WrittenFiles) -> None:
    from .report.write import write_reports  # matplotlib is slow to import

    problems = written.errors + written.warnings
    caveats = [x for x in written.caveats if x != ORDERING]  # that one stands under the headline
    written.others += write_reports(results, output, caveats, problems=problems)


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


def _store(path: Path, result: Result, written: WrittenFiles) -> None:
    try:
        write_result(path, result)
    except TuneError as error:
        written.errors.append(str(error))
        written.is_stored = False


def _place_for(output: Path, subject: Subject, result: Result, written: WrittenFiles) -> Path:
    """Where a result goes so that no earlier choice or measurement is lost."""
    path = result_path(output / "results", result)
    try:
        earlier = read_result(path, subject.generators) if path.exists() else None
    except TuneError as error:  # damaged, or in a newer format: not ours to destroy
        written.notes.append(f"{error} It is kept as {_keep(path)}.")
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
        written.notes.append(f"The earlier {path.name} is kept as {_keep(path)}.")
    elif _measured(earlier) - _measured(result):
        written.notes.add(
            "An earlier result has configs or sizes that this run lacks, so it is kept as ",
            _keep(path),
            ".",
        )
    return path


def _measured(result: Result) -> set[Config | int]:
    """The configs that were tried, and the sizes that they were timed at."""
    sizes = {size["bytes"] for times in all_times(result) for size in times["sizes"]}
    return {*map(Config.from_dict, result["configs"]), *sizes}


def _keep(path: Path) -> str:
    """Rename a result, but never over one that was kept before. Returns its new name."""
    names = (f"{path.name}.previous{f'.{n}' if n > 1 else ''}" for n in itertools.count(1))
    return path.rename(next(x for x in map(path.with_name, names) if not x.exists())).name
