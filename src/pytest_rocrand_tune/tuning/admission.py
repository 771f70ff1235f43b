"""Which results may give a header its value, as the source and the headers stand now."""

from collections.abc import Iterable, Iterator, Mapping

from ..headers.destination import Destination
from ..headers.merge import Choice, choice_of
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.result import Result
from ..results.plausible import agrees, is_usable, valid_configs, why_not_measured, why_unusable
from ..subjects.freshness import changes_since
from ..subjects.subject import Subject
from .written import WrittenFiles

_NAMED_FILES = 3


def admit(
    results: Iterable[Result], to: Destination, subject: Subject | None, written: WrittenFiles
) -> list[Choice]:
    """The choices of those results that may be published. `written` is told of the others.

    There is at most one usable result for each generator and architecture.
    """
    choices: list[Choice] = []
    # rocRAND's own kernels come first, since they have the first claim to a header.
    for result in sorted(results, key=lambda x: (x["kernels"] != "rocrand", x["arch"])):
        name, where = result["generator"], f" on {result['arch']}"
        if not is_usable(result):
            written.notes.add("No header value for ", name, f"{where}: {why_unusable(result)}")
            continue
        try:
            choices.append(_choice(result, to, choices))
        except TuneError as error:
            written.errors.add("No header value for ", name, f"{where}: {error}")
            continue
        for doubt in filter(None, [source_doubt(result, subject), *_header_doubts(result, to)]):
            written.warnings.add("", name, f"{where}: {excerpt(doubt, 600)}.")
    return sorted(choices, key=lambda choice: (choice.generator.name, choice.arch))


def _choice(result: Result, to: Destination, admitted: list[Choice]) -> Choice:
    """Raises TuneError with the reason if the result's choice must not be written."""
    choice = choice_of(result, to.generators)
    chosen = Config.from_dict(result["chosen"] or {})
    if reason := why_not_measured(result, chosen) or why_reverts(result, to):
        raise TuneError(f"{reason}.")
    to.check(choice.arch, choice.kernels)
    if any(x.generator is choice.generator and x.kernels != choice.kernels for x in admitted):
        raise TuneError("one header cannot hold values for both the bundled kernels and rocRAND's.")
    return choice


def source_doubt(result: Result, subject: Subject | None) -> str | None:
    """What has changed, or is not known, about the source that `result` was measured on."""
    if not result.get("sources"):
        return (
            "the result does not list the source files that it was measured on, so nothing shows "
            "that they are still the same"
        )
    if subject is None and result["kernels"] == "rocrand":
        return (
            "no rocRAND tree is given, so nothing shows that its source is the one that was "
            "measured. Name it with --rocrand-src"
        )
    if not (names := changes_since(result, subject)):
        return None
    more = f" and {len(names) - _NAMED_FILES} more files" if names[_NAMED_FILES:] else ""
    return (
        f"{', '.join(names[:_NAMED_FILES])}{more} {'have' if names[1:] else 'has'} changed since "
        "the result was measured. Tune again to be sure of the value"
    )


def why_reverts(result: Result, to: Destination) -> str | None:
    """Why a result that only kept its incumbent must not be written over today's headers."""
    chosen = result["chosen"]
    for header in to.replaced_values(to.generators[result["generator"]], result["arch"]):
        if chosen and chosen == result.get("incumbent") and not agrees(chosen, header):
            return (
                f"the result only kept {Config.from_dict(chosen)}, and the header now has "
                f"{_describe(header)}. Tune again on that header"
            )
    return None


def _header_doubts(result: Result, to: Destination) -> Iterator[str]:
    """Why the choice is not known to beat the values that it will replace."""
    current = result.get("incumbent")
    for header in to.replaced_values(to.generators[result["generator"]], result["arch"]):
        if agrees(result["chosen"] or {}, header) or (current and agrees(current, header)):
            continue
        if current:
            yield (
                f"the choice was compared with {Config.from_dict(current)}, but the header now "
                f"has {_describe(header)}"
            )
        elif not any(agrees(config.as_dict(), header) for config in valid_configs(result)):
            yield (
                f"the result has no time for the header's {_describe(header)}, so nothing shows "
                "that the choice is faster"
            )


def _describe(header: Mapping[str, int]) -> str:
    added = "".join(f" {k}={v}" for k, v in header.items() if k not in ("threads", "blocks"))
    return f"{header.get('threads', 'default')} x {header.get('blocks', 'default')}{added}"
