"""Decides which results may be written to a header, given today's source and headers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..headers.destination import Destination
from ..headers.merge import Choice, choice_of
from ..model.arch import platform_of
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.result import Result
from ..results.plausible import (
    is_imported,
    is_usable,
    matches_header,
    valid_configs,
    why_not_measured,
    why_unusable,
)
from ..rocrand.layout import config_folder
from ..subjects.freshness import changes_since
from ..subjects.subject import Subject
from .choice import Reason
from .combine_results import CombinedResult
from .explanation import tuning_command
from .stored_cards import header_config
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


def hold_back_from_tree(
    combined: Iterable[CombinedResult],
    destination: Destination,
    subject: Subject | None,
    written: WrittenFiles,
) -> list[CombinedResult]:
    """Return the decisions that may enter a tree or a patch, and add an error for each other."""
    allowed = []
    for item in combined:
        if reason := _why_not_for_tree(item, destination, subject):
            result = item.result
            where = f" on {result['arch']}"
            written.errors.add(
                "The tree keeps its value for ", result["generator"], f"{where}: {reason}"
            )
        else:
            allowed.append(item)
    return allowed


def _why_not_for_tree(
    item: CombinedResult, destination: Destination, subject: Subject | None
) -> str | None:
    """Explain why a decision must not change the tree, and how to settle that, or return None."""
    result, chosen, tree = item.result, item.decision.chosen, destination.tree
    if not tree or result["kernels"] != "rocrand" or platform_of(result["arch"]) != "amd":
        return None
    trees_headers = replace(destination, existing=config_folder(tree))
    generator = destination.generators[result["generator"]]
    in_tree = trees_headers.effective_values(generator, result["arch"])
    defaults = {name.lower(): value for name, value in result.get("default", {}).items()}
    if in_tree and matches_header(chosen.as_dict(), defaults | in_tree):
        return None  # Nothing would change.

    override = f"`rocrand-tune generate --force` writes {chosen} anyway"
    for measured in item.inputs:
        if measured.get("sources") and (changes := _describe_changes(measured, subject)):
            command = tuning_command(measured, tree=tree)
            return f"{changes}. {override}. To tune again, run: {command}"
    # The decision was made against the existing headers, which -e can set apart from the tree's.
    # A run is exempt, so that it agrees with its own finals.
    is_generate = subject is not None and subject.settings.mode == "generate"
    for measured, card in zip(item.inputs, item.cards, strict=True):
        trees_config = header_config(measured, trees_headers) if is_generate else None
        if trees_config and (loss := card.loss(chosen, trees_config)):
            return (
                f"against the tree's {trees_config}, {chosen} {loss.text}. {override}. To choose "
                "against the tree's value, leave out -e."
            )
    is_new_pick = item.decision.reason is not Reason.CONFIRMED
    is_validated = any(own.get("validated") for own in item.restated)
    if is_new_pick and not is_validated and not all(map(is_imported, item.inputs)):
        command = tuning_command(result, chosen, tree)
        return (
            f"the stored times favour {chosen}, but no card has validated it. {override}. "
            f"To validate it, run this on each card: {command}"
        )
    return None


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
    changes = _describe_changes(result, subject)
    return changes and f"{changes}. Tune again to confirm the value"


def _describe_changes(result: Result, subject: Subject | None) -> str | None:
    """Name the files that have changed since `result` was measured, if there are any."""
    if not (names := changes_since(result, subject)):
        return None
    listed = ", ".join(names[:_MAX_LISTED_FILES])
    if len(names) > _MAX_LISTED_FILES:
        listed += f" and {len(names) - _MAX_LISTED_FILES} more files"
    verb = "has" if len(names) == 1 else "have"
    return f"{listed} {verb} changed since the result was measured"


def why_it_reverts_header(result: Result, destination: Destination) -> str | None:
    """Explain why writing `result` would undo a newer header value, if it would.

    That is so if the run kept the config of its time, and the header has changed since.
    """
    chosen, overruled = result["chosen"], result.get("overruled")
    for header in destination.replaced_values(
        destination.generators[result["generator"]], result["arch"]
    ):
        if overruled and matches_header(overruled["config"], header):
            continue  # That value came from this result, so it is not newer.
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
        if "overruled" in result and matches_header(result["overruled"]["config"], header):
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
