"""From the results of many runs and cards to one for each generator and architecture."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator, Registry
from ..model.result import Result
from ..results.plausible import is_usable, why_unusable
from ..results.store import Loaded
from .cards import Card, card_name, choose_for_all, explain
from .written import WrittenFiles


@dataclass(frozen=True)
class Reconciled:
    """A usable result, and the lines that say how its choice came about if that is not plain."""

    result: Result
    explanation: list[str] = field(default_factory=list)


def reconcile(
    loaded: Iterable[Loaded],
    generators: Registry,
    max_regression: float | None,
    written: WrittenFiles,
) -> list[Reconciled]:
    """A generator and architecture that ends without a value is an error in `written`.

    `max_regression` takes the place of the limit that each result was tuned with.
    """
    groups: dict[tuple[str, str], list[Loaded]] = defaultdict(list)
    cards: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, result in loaded:
        groups[result["generator"], result["arch"]].append((path, result))
        if card := card_name(result):
            cards[result["arch"]][card].add(result["generator"])

    reconciled = []
    for (name, arch), group in sorted(groups.items()):
        usable = [item for item in group if is_usable(item[1])]
        try:
            if not usable:
                raise TuneError(why_unusable(group[0][1]))
            reconciled.append(_settle(usable, generators[name], max_regression))
        except TuneError as error:
            written.errors.add("No header value for ", name, f" on {arch}: {error}")
            continue
        if others := ", ".join(str(path) for path, result in group if not is_usable(result)):
            used = ", ".join(str(path) for path, _ in usable)
            written.notes.add(
                f"{name} on {arch} comes from {used}; there is no usable choice in {others}."
            )
        if len({result.get("source_hash") for _, result in usable} - {None}) > 1:
            written.warnings.add("", name, f" on {arch}: its inputs are not all from one source.")
    for arch, measured in sorted(cards.items()):
        if len(measured) > 1:
            listed = "; ".join(f"{card}: {', '.join(sorted(x))}" for card, x in measured.items())
            written.notes.add(
                f"The {arch} inputs come from different cards, which share one value in a "
                f"header. {listed}."
            )
    return reconciled


def _settle(inputs: list[Loaded], generator: Generator, max_regression: float | None) -> Reconciled:
    """The inputs' own choice if they agree and it is within the limits, else one for all cards."""
    results = sorted((x for _, x in inputs), key=lambda x: not x.get("validated", False))
    by_card: dict[str | None, Card] = {}
    for result in results:
        by_card.setdefault(card_name(result), Card.of(result, max_regression))
    cards = list(by_card.values())

    agree = len({_choice(result) for result in results}) == 1
    # Two runs on one card may differ in anything, and no rule can say which should count.
    is_one_a_card = len({(card_name(x), _choice(x)) for x in results}) == len(cards)
    is_alike = len({result["kernels"] for result in results}) == 1
    if not agree and not (is_one_a_card and is_alike and None not in by_card):
        listed = "; ".join(f"{path} has {_describe(result)}" for path, result in inputs)
        raise TuneError(
            f"the inputs disagree, so none is used: {listed}. Pass only one for each card."
        )
    if agree and not any(card.objection_to_its_choice for card in cards):
        if len(cards) == 1:
            return Reconciled(results[0])
        chosen = cards[0].chosen
    else:
        chosen = choose_for_all(cards, generator)
    result = results[0].copy()
    result.pop("decision", None)  # it was about one card's choice
    result["chosen"] = chosen.as_dict()
    result["validated"] = all(card.has_validated(chosen) for card in cards)
    return Reconciled(result, list(explain(cards, chosen)))


def _choice(result: Result) -> str:
    return f"{Config.from_dict(result['chosen'] or {})} ({result['kernels']} kernels)"


def _describe(result: Result) -> str:
    card = card_name(result)
    return f"{_choice(result)} from {card}" if card else _choice(result)
