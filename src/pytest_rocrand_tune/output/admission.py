"""Which results may give a value to a run's headers and patch, as the source stands now."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..model.errors import TuneError
from ..model.result import Result
from ..results.reconcile import is_usable, why_unusable
from ..results.store import read_result, result_path
from ..subjects.freshness import changes_for_run
from ..subjects.rocrand.headers.freshness import incumbent_warning, reverts
from ..subjects.rocrand.headers.messages import Messages
from ..subjects.rocrand.headers.places import Places
from ..subjects.subject import Subject


@dataclass
class Admission:
    results: list[Result] = field(default_factory=list)
    warnings: Messages = field(default_factory=Messages)
    errors: list[str] = field(default_factory=list)


def admit(subject: Subject, new: Sequence[Result], others: Collection[Path]) -> Admission:
    """Of this run's `new` results, and of the `others` that earlier runs left beside them."""
    admission = Admission()
    subject = subject.at(subject.home)  # read again, since a run gives time for an edit
    for result in new:
        name, arch = result["generator"], result["arch"]
        if is_usable(result) and (reason := _why_reverts(subject, result)):
            admission.errors.append(f"No header value for {name} on {arch}: {reason}.")
        else:
            admission.results.append(result)
    for path in others:
        try:
            admission.results.append(_read_earlier(subject, path))
        except TuneError as error:
            reason = str(error).replace(str(path), path.name).rstrip(".")
            admission.warnings.add(
                f"{path.name} is left out of the patch and the reports: {reason}."
            )
    for result in filter(is_usable, admission.results):
        for doubt in _doubts(subject, result):
            admission.warnings.add("", result["generator"], f" on {result['arch']}: {doubt}.")
    admission.results = _without_superseded(admission.results)
    return admission


def _read_earlier(subject: Subject, path: Path) -> Result:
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
    if not result.get("sources"):
        raise TuneError("it does not list the source files that it was measured on")
    if reason := _changed_source(subject, result) or _why_reverts(subject, result):
        raise TuneError(reason)
    return result


def _doubts(subject: Subject, result: Result) -> Iterator[str]:
    if reason := _changed_source(subject, result):
        yield f"{reason}. Tune again to be sure of the value"
    yield from filter(None, (incumbent_warning(result, x) for x in _headers(subject, result)))


def _changed_source(subject: Subject, result: Result) -> str | None:
    changed = changes_for_run(result, subject)
    return f"{changed[0]} has changed since it was measured" if changed else None


def _why_reverts(subject: Subject, result: Result) -> str | None:
    return next(filter(None, (reverts(result, x) for x in _headers(subject, result))), None)


def _headers(subject: Subject, result: Result) -> list[dict[str, int]]:
    """The values that the result's choice would replace."""
    to = subject.destination
    if to.existing is None:
        return []
    places = Places(to.output / "config", to.existing, to.tree, to.in_place)
    return places.replaced_values(subject.generators[result["generator"]], result["arch"])


def _without_superseded(results: Sequence[Result]) -> list[Result]:
    """A result for some cases gives way to one for all of them."""
    whole = {(x["generator"], x["arch"]) for x in results if is_usable(x)}
    return [x for x in results if is_usable(x) or (x["generator"], x["arch"]) not in whole]
