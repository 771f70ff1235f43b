"""Explains a choice that was made from stored results, and gives the commands that confirm it."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model import formatting as text
from ..model.config import Config
from ..model.errors import excerpt
from ..model.result import Result
from ..model.workload import CASES, TIMED_LAMBDA
from ..results.times import mix_of
from .choice import Card
from .stored_cards import has_validated


def explain(
    measured: Sequence[tuple[Result, Card]], chosen: Config, current: Config | None
) -> Iterator[str]:
    """Yield lines on how `chosen` does on each card, and why a recommendation was overruled."""
    cards = [card for _, card in measured]
    names = _short_names(cards)
    for name, (result, card) in zip(names, measured, strict=True):
        facts = [
            _describe_gain(card, chosen, current),
            "validated" if has_validated(result, chosen) else "not validated",
            "timed in the finals" if _is_finalist(result, chosen) else "not timed in the finals",
        ]
        yield f"{name}: {', '.join(filter(None, facts))}."

    for overruled in dict.fromkeys(card.recommended for card in cards):
        if not overruled or overruled == chosen:
            continue
        for name, card in zip(names, cards, strict=True):
            loss = card.loss(overruled, current)
            if objection := "failed" if overruled in card.failed else loss and loss.text:
                yield f"A run recommended {overruled}, but on {name} that {objection}."
                break


def confirming_steps(measured: Sequence[tuple[Result, Card]], chosen: Config) -> Iterator[str]:
    """Yield the commands that validate and time `chosen` on the cards where that is still open."""
    names = _short_names([card for _, card in measured])
    cards_by_command: dict[str, list[str]] = {}
    for name, (result, _) in zip(names, measured, strict=True):
        if not (has_validated(result, chosen) and _is_finalist(result, chosen)):
            cards_by_command.setdefault(tuning_command(result, chosen), []).append(name)
    for command, card_names in cards_by_command.items():
        yield f"To validate and time {chosen}, run this on {' and on '.join(card_names)}: {command}"


def tuning_command(result: Result, config: Config | None = None, tree: Path | None = None) -> str:
    """Return the command that tunes a result's generator again, or only tries `config`."""
    options, mix = result.get("options", {}), mix_of(result, CASES)
    words = ["pytest", "--tune", "-m", result["generator"]]
    folders = {
        "--rocrand-src": tree or options.get("rocrand_src"),
        "--tune-kernels": options.get("kernels"),
    }
    words += [f"{flag}={folder}" for flag, folder in folders.items() if folder]
    if config:
        words += [f"--tune-threads={config.threads}", f"--tune-blocks={config.blocks}"]
    tried = [config] if config else list(map(Config.from_dict, result["configs"]))
    parameters: dict[str, list[str]] = {}
    for name, value in sorted({pair for candidate in tried for pair in candidate.parameters}):
        parameters.setdefault(name, []).append(str(value))
    words += [f"--tune-param={name}={','.join(values)}" for name, values in parameters.items()]
    if options.get("sizes"):
        words.append(f"--tune-size={','.join(map(str, mix.sizes))}")
    if options.get("weight"):
        weights = [*mix.sizes.items(), *mix.weights.items()]
        words += [f"--tune-weight={key}={weight:g}" for key, weight in weights]
    if mix.poisson_lambda != TIMED_LAMBDA:
        words.append(f"--tune-lambda={mix.poisson_lambda:g}")
    return excerpt(shlex.join(words), 2000)


def _short_names(cards: Sequence[Card]) -> list[str]:
    names = [card.name.partition(" with ")[0] for card in cards]
    # Partitions of one GPU differ only in their compute units.
    return names if len(set(names)) == len(names) else [card.name for card in cards]


def _is_finalist(result: Result, config: Config) -> bool:
    return any(finalist["config"] == config.as_dict() for finalist in result.get("finalists", []))


def _describe_gain(card: Card, chosen: Config, current: Config | None) -> str:
    references = card.references(current)
    if not references or chosen not in card.times:
        return ""
    if references[0] == chosen:
        return "the current config is kept"
    return f"{text.change(card.ratio(references[0], chosen))} over {references[0]}"
