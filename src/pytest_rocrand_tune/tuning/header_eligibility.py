"""Decides which results may be written to a header, given today's source and headers."""

from collections.abc import Iterable, Iterator, Mapping

from ..headers.destination import Destination
from ..headers.merge import Choice, choice_of
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.result import Result
from ..results.plausible import (
    is_usable,
    matches_header,
    valid_configs,
    why_not_measured,
    why_unusable,
)
from ..subjects.freshness import changes_since
from ..subjects.subject import Subject
from .written_files import WrittenFiles

_MAX_LISTED_FILES = 3


def admit(
    results: Iterable[Result],
    destination: Destination,
    subject: Subject | None,
    written: WrittenFiles,
) -> list[Choice]:
    """Return the header values of the results that may be written.

    `results` holds at most one usable result for each generator and architecture. The reasons for
    refusing a result, and any doubts about one that is accepted, are added to `written`.
    """
    choices: list[Choice] = []
    # A header holds values for one kind of kernels, and rocRAND's own take precedence.
    ordered = sorted(results, key=lambda result: (result["kernels"] != "rocrand", result["arch"]))
    for result in ordered:
        name = result["generator"]
        where = f" on {result['arch']}"
        if not is_usable(result):
            written.notes.add("No header value for ", name, f"{where}: {why_unusable(result)}")
            continue
        try:
            choices.append(_choice(result, destination, choices))
        except TuneError as error:
            written.errors.add("No header value for ", name, f"{where}: {error}")
            continue
        for doubt in filter(
            None, [source_doubt(result, subject), *_header_doubts(result, destination)]
        ):
            written.warnings.add("", name, f"{where}: {excerpt(doubt, 600)}.")
    return sorted(choices, key=lambda choice: (choice.generator.name, choice.arch))


def _choice(result: Result, destination: Destination, admitted: list[Choice]) -> Choice:
    """Return a result's header value, or raise TuneError if it must not be written."""
    choice = choice_of(result, destination.generators)
    chosen = Config.from_dict(result["chosen"] or {})
    if reason := why_not_measured(result, chosen) or why_it_reverts_header(result, destination):
        raise TuneError(f"{reason}.")
    destination.check(choice.arch, choice.kernels)
    if any(
        other.generator is choice.generator and other.kernels != choice.kernels
        for other in admitted
    ):
        raise TuneError("one header cannot hold values for both the bundled kernels and rocRAND's.")
    return choice


def source_doubt(result: Result, subject: Subject | None) -> str | None:
    """Describe what has changed, or is unknown, about the source that `result` measured."""
    if not result.get("sources"):
        return (
            "the result does not list the source files that it was measured on, so it cannot be "
            "checked against today's source"
        )
    if subject is None and result["kernels"] == "rocrand":
        return (
            "no rocRAND tree is given, so the result cannot be checked against today's source. "
            "Name the tree with --rocrand-src"
        )
    if not (names := changes_since(result, subject)):
        return None
    listed = ", ".join(names[:_MAX_LISTED_FILES])
    if len(names) > _MAX_LISTED_FILES:
        listed += f" and {len(names) - _MAX_LISTED_FILES} more files"
    verb = "has" if len(names) == 1 else "have"
    return f"{listed} {verb} changed since the result was measured. Tune again to confirm the value"


def why_it_reverts_header(result: Result, destination: Destination) -> str | None:
    """Explain why writing `result` would undo a newer header value, if it would.

    That is so if the run kept the config of its time, and the header has changed since.
    """
    chosen = result["chosen"]
    for header in destination.replaced_values(
        destination.generators[result["generator"]], result["arch"]
    ):
        if chosen and chosen == result.get("incumbent") and not matches_header(chosen, header):
            return (
                f"the result only kept {Config.from_dict(chosen)}, and the header now has "
                f"{_describe(header)}. Tune again on that header"
            )
    return None


def _header_doubts(result: Result, destination: Destination) -> Iterator[str]:
    """Yield the reasons why the result's config is not known to beat the header's values."""
    current = result.get("incumbent")
    for header in destination.replaced_values(
        destination.generators[result["generator"]], result["arch"]
    ):
        if matches_header(result["chosen"] or {}, header) or (
            current and matches_header(current, header)
        ):
            continue
        if current:
            yield (
                f"the recommended config was compared with {Config.from_dict(current)}, but the "
                f"header now has {_describe(header)}. Tune again to compare it with that"
            )
        elif not any(matches_header(config.as_dict(), header) for config in valid_configs(result)):
            yield (
                f"the result has no time for the header's {_describe(header)}, so the recommended "
                "config is not known to be faster"
            )


def _describe(header: Mapping[str, int]) -> str:
    """Format a header's values like a config. The header may lack threads or blocks."""
    added = "".join(
        f" {name}={value}" for name, value in header.items() if name not in ("threads", "blocks")
    )
    return f"{header.get('threads', 'default')} x {header.get('blocks', 'default')}{added}"
