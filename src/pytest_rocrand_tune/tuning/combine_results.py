"""Combines the results of many runs and cards into one for each generator and architecture."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator, Registry
from ..model.result import Result
from ..results.plausible import is_usable, why_unusable
from ..results.store import Loaded
from .multi_card_choice import Card, card_name, choose_for_all, explain
from .written_files import WrittenFiles


@dataclass(frozen=True)
class CombinedResult:
    """A usable result. If its config was chosen anew or for several cards, lines explain how."""

    result: Result
    explanation: list[str] = field(default_factory=list)


def combine_results(
    loaded: Sequence[Loaded],
    generators: Registry,
    max_regression: float | None,
    written: WrittenFiles,
) -> list[CombinedResult]:
    """Return one result for each generator and architecture, or add an error to `written`.

    If `max_regression` is given, it replaces the limit that each result was tuned with.
    """
    groups: dict[tuple[str, str], list[Loaded]] = defaultdict(list)
    for path, result in loaded:
        groups[result["generator"], result["arch"]].append((path, result))

    combined = []
    for (name, arch), group in sorted(groups.items()):
        usable = [(path, result) for path, result in group if is_usable(result)]
        try:
            if not usable:
                _, first_result = group[0]
                raise TuneError(why_unusable(first_result))
            combined.append(_combine(usable, generators[name], max_regression))
        except TuneError as error:
            written.errors.add("No header value for ", name, f" on {arch}: {error}")
            continue
        if unused := ", ".join(str(path) for path, result in group if not is_usable(result)):
            used = ", ".join(str(path) for path, _ in usable)
            written.notes.add(
                f"{name} on {arch} comes from {used}; there is no usable config in {unused}."
            )
        source_hashes = {result.get("source_hash") for _, result in usable} - {None}
        if len(source_hashes) > 1:
            warning = "the inputs were measured on different versions of the source"
            written.warnings.add("", name, f" on {arch}: {warning}.")
    _note_different_cards(loaded, written)
    return combined


def _note_different_cards(loaded: Sequence[Loaded], written: WrittenFiles) -> None:
    """Add a note for each architecture whose results come from more than one kind of card."""
    cards_by_arch: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for _, result in loaded:
        if card := card_name(result):
            cards_by_arch[result["arch"]][card].add(result["generator"])
    for arch, cards in sorted(cards_by_arch.items()):
        if len(cards) > 1:
            listed = [f"{card}: {', '.join(sorted(names))}" for card, names in cards.items()]
            written.notes.add(
                f"The {arch} inputs come from different cards, which share one value in a "
                f"header. {'; '.join(listed)}."
            )


def _combine(
    inputs: list[Loaded], generator: Generator, max_regression: float | None
) -> CombinedResult:
    """Keep the inputs' config if they agree and it is within the limits. Otherwise choose anew."""
    results = [result for _, result in inputs]
    results.sort(key=lambda result: not result.get("validated", False))  # validated ones first
    by_card: dict[str | None, Card] = {}
    for result in results:
        by_card.setdefault(card_name(result), Card.from_result(result, max_regression))
    cards = list(by_card.values())

    all_agree = len({_choice(result) for result in results}) == 1
    # Two runs on one card may differ in anything, and no rule can say which should count.
    card_choices = {(card_name(result), _choice(result)) for result in results}
    has_one_choice_per_card = len(card_choices) == len(cards)
    have_same_kernels = len({result["kernels"] for result in results}) == 1
    all_name_their_card = None not in by_card
    if not all_agree and not (
        has_one_choice_per_card and have_same_kernels and all_name_their_card
    ):
        listed = "; ".join(f"{path} has {_describe(result)}" for path, result in inputs)
        raise TuneError(
            f"the inputs disagree, so none is used: {listed}. Pass only one for each card."
        )
    if all_agree and not any(card.objection_to_its_choice for card in cards):
        if len(cards) == 1:
            return CombinedResult(results[0])
        chosen = cards[0].chosen
    else:
        chosen = choose_for_all(cards, generator)
    result = results[0].copy()
    result.pop("decision", None)  # That sentence explains only one card's choice.
    result["chosen"] = chosen.as_dict()
    result["validated"] = all(card.has_validated(chosen) for card in cards)
    return CombinedResult(result, list(explain(cards, chosen)))


def _choice(result: Result) -> str:
    return f"{Config.from_dict(result['chosen'] or {})} ({result['kernels']} kernels)"


def _describe(result: Result) -> str:
    card = card_name(result)
    return f"{_choice(result)} from {card}" if card else _choice(result)
