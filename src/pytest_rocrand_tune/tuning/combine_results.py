"""Decides what the results of many runs and cards give for each generator and architecture.

A header has one value for each architecture, such as gfx942, which several cards can share.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..headers.destination import Destination
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator, Registry
from ..model.result import Result
from ..results.plausible import is_usable, valid_configs, why_unusable
from ..results.store import Loaded
from .choice import Card, Decision, Reason, decide
from .explanation import confirming_steps, explain
from .restate import restated, without_recommendation
from .stored_cards import (
    card_name,
    card_of,
    failed_configs,
    has_validated,
    header_config,
    with_recommendation,
)
from .written_files import WrittenFiles


@dataclass(frozen=True)
class CombinedResult:
    """The decision for one generator and architecture, and the results that it rests on."""

    decision: Decision
    inputs: list[Result]  # the usable ones, as they were measured
    cards: list[Card]  # one for each of `inputs`
    restated: list[Result]  # each of `inputs`, as it reads under the decision
    explanation: list[str]  # empty if a single card's recommendation holds

    @property
    def result(self) -> Result:
        """Return the one result from which the header is written."""
        result = self.restated[0].copy()
        if len({card_name(measured) for measured in self.inputs}) > 1:
            result["decision"] = self.decision.text
            validated_cards = {card_name(own) for own in self.restated if own.get("validated")}
            result["validated"] = all(card_name(own) in validated_cards for own in self.restated)
        return result


def combine_results(
    loaded: Sequence[Loaded],
    destination: Destination,
    max_regression: float | None,
    written: WrittenFiles,
) -> list[CombinedResult]:
    """Return a decision for each generator and architecture, or add an error to `written`.

    If `max_regression` is given, it replaces the limit that each result was tuned with.
    """
    groups: dict[tuple[str, str], list[Loaded]] = defaultdict(list)
    for path, result in loaded:
        groups[result["generator"], result["arch"]].append((path, result))

    combined = []
    for (name, arch), group in sorted(groups.items()):
        group = [
            (path, with_recommendation(result, header_config(result, destination)))
            for path, result in group
        ]
        usable = [(path, result) for path, result in group if is_usable(result)]
        try:
            if not usable:
                _, first_result = group[0]
                raise TuneError(why_unusable(first_result))
            current = _current_config([result for _, result in usable], destination)
            combined.append(combine(group, destination.generators[name], current, max_regression))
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


def as_generate_would_write(loaded: Sequence[Loaded], generators: Registry) -> list[Result]:
    """Return each result as it reads with the config that `generate` would write for it."""
    groups: dict[tuple[str, str, str], list[Loaded]] = defaultdict(list)
    for path, result in loaded:
        key = result["generator"], result["arch"], result["kernels"]
        groups[key].append((path, with_recommendation(result, None)))

    results = []
    for (name, _, _), group in groups.items():
        results += [result for _, result in group if not is_usable(result)]
        if usable := [result for _, result in group if is_usable(result)]:
            try:
                results += combine(group, generators[name], None).restated
            except TuneError as error:
                reason = f"No header value: {error}"
                results += [without_recommendation(result, reason) for result in usable]
    return results


def combine(
    group: Sequence[Loaded],
    generator: Generator,
    current: Config | None,
    max_regression: float | None = None,
) -> CombinedResult:
    """Decide on the results of one generator and architecture, of which at least one is usable."""
    usable = [(path, result) for path, result in group if is_usable(result)]
    _refuse_contradictions(usable)
    inputs = [result for _, result in usable]
    inputs.sort(key=lambda result: not result.get("validated", False))  # validated ones first
    own_cards = [card_of(result, max_regression) for result in inputs]
    by_name: dict[str | None, tuple[Result, Card]] = {}
    for result, card in zip(inputs, own_cards, strict=True):
        card = _without_unsafe_configs(card, result, generator, current)
        by_name.setdefault(card_name(result), (result, card))

    # A failure counts even if the result that shows it recommends nothing.
    for _, result in group:
        name, failed = card_name(result), failed_configs(result)
        if not failed or result["kernels"] != inputs[0]["kernels"]:
            continue
        if name not in by_name and not valid_configs(result):
            by_name[name] = result, card_of(result)  # Without times, it rules out every config.
        owner = name if name in by_name else next(iter(by_name))
        owners_result, card = by_name[owner]
        by_name[owner] = owners_result, replace(card, failed=card.failed | failed)

    measured = list(by_name.values())
    decision = decide([card for _, card in measured], current)
    explanation = []
    if len(measured) > 1 or decision.reason is not Reason.CONFIRMED:
        explanation = list(explain(measured, decision.chosen, current))
    results = [
        restated(result, card, decision, explanation)
        for result, card in zip(inputs, own_cards, strict=True)
    ]
    if explanation:  # A command names local folders, so it stays out of the results and reports.
        explanation += confirming_steps(measured, decision.chosen)
    return CombinedResult(decision, inputs, own_cards, results, explanation)


def _current_config(results: Sequence[Result], destination: Destination) -> Config | None:
    """Return the header's value, or None to compare with what each result was tuned against."""
    current = next(filter(None, (header_config(result, destination) for result in results)), None)
    # Outside a tree, the value that the results recommend was written from them. It is not in use
    # yet, and must not protect itself from another limit.
    is_own_output = current and all(result["chosen"] == current.as_dict() for result in results)
    return None if is_own_output and not destination.tree else current


def _without_unsafe_configs(
    card: Card, result: Result, generator: Generator, current: Config | None
) -> Card:
    """Drop the candidates that break a limit of the generator, unless they were validated."""
    known = {current, card.tuned_against, card.default, card.recommended}
    times = {
        config: times
        for config, times in card.times.items()
        if config in known or not generator.broken_limit(config) or has_validated(result, config)
    }
    return replace(card, times=times)


def _refuse_contradictions(inputs: Sequence[Loaded]) -> None:
    """Raise TuneError if the inputs recommend different configs, other than one for each card."""
    results = [result for _, result in inputs]
    if len({_choice(result) for result in results}) == 1:
        return
    # Two runs on one card may differ in anything, and no rule can say which should count.
    names = {card_name(result) for result in results}
    card_choices = {(card_name(result), _choice(result)) for result in results}
    have_same_kernels = len({result["kernels"] for result in results}) == 1
    if len(card_choices) > len(names) or None in names or not have_same_kernels:
        listed = "; ".join(f"{path} has {_describe(result)}" for path, result in inputs)
        raise TuneError(
            f"the inputs disagree, so none is used: {listed}. Pass only one for each card."
        )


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


def _choice(result: Result) -> str:
    return f"{Config.from_dict(result['chosen'] or {})} ({result['kernels']} kernels)"


def _describe(result: Result) -> str:
    card = card_name(result)
    return f"{_choice(result)} from {card}" if card else _choice(result)
