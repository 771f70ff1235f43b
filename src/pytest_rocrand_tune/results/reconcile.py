"""Reduces results from many runs and machines to one for each generator and architecture."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.config import Config
from ..model.errors import excerpt
from ..model.result import Result
from .plausible import is_usable
from .store import Loaded


@dataclass
class Reconciled:
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def reconcile(loaded: Iterable[Loaded]) -> Reconciled:
    """Times from different runs are not comparable, so a disagreement is the user's to settle."""
    groups: dict[tuple[str, str], list[Loaded]] = defaultdict(list)
    cards: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, result in loaded:
        groups[result["generator"], result["arch"]].append((path, result))
        if card := _card(result):
            cards[result["arch"]][card].add(result["generator"])

    outcome = Reconciled()
    for (generator, arch), group in sorted(groups.items()):
        usable = [item for item in group if is_usable(item[1])] or group[:1]
        if len({_choice(result) for _, result in usable}) > 1:
            listed = "; ".join(f"{path} has {_describe(result)}" for path, result in usable)
            outcome.errors.append(
                f"The inputs disagree for {generator} on {arch}, so none is used: {listed}. "
                "Pass only the one that should count."
            )
            continue
        path, result = max(usable, key=lambda item: item[1].get("validated", False))
        outcome.results.append(result)
        if is_usable(result) and len(usable) < len(group):
            others = ", ".join(str(other) for other, r in group if not is_usable(r))
            outcome.notes.append(
                f"{generator} on {arch} comes from {path}; there is no usable choice in {others}."
            )
    for arch, generators in sorted(cards.items()):
        if len(generators) > 1:
            listed = "; ".join(f"{c}: {', '.join(sorted(g))}" for c, g in generators.items())
            outcome.notes.append(
                f"The {arch} inputs come from different cards, which share one value in a "
                f"header. {listed}."
            )
    return outcome


def _choice(result: Result) -> str:
    chosen = result["chosen"]
    return f"{Config.from_dict(chosen) if chosen else 'no choice'} ({result['kernels']} kernels)"


def _describe(result: Result) -> str:
    card = _card(result)
    return f"{_choice(result)} from {card}" if card else _choice(result)


def _card(result: Result) -> str | None:
    if "device" not in result:
        return None
    units = result["device"]["compute_units"]
    return excerpt(result["device"]["name"], 80) + (f" with {units} compute units" if units else "")
