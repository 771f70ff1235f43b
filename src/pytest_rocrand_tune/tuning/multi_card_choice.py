"""Chooses one config for all the cards of an architecture, from their stored times.

A header has one value for each architecture, such as gfx942, which several cards can share. Times
from different cards cannot be compared, but each card's ratios between configs can.
"""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from ..model import formatting as text
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import Generator
from ..model.result import Result
from ..model.workload import CASES, TIMED_LAMBDA, Mix, Times
from ..options.settings import Settings
from ..results.plausible import valid_configs
from ..results.times import all_times, largest_size, mix_of, times_from
from .choice import MAX_SIZE_SLOWDOWN, Limits
from .intervals import speed_ratio


@dataclass(frozen=True)
class Card:
    """The times and limits that one result holds for the card that it was measured on."""

    result: Result
    limits: Limits
    times: dict[Config, Times]  # of the valid configs that were timed in every scored workload

    @classmethod
    def from_result(cls, result: Result, max_regression: float | None) -> "Card":
        """Read a result. If `max_regression` is None, use its run's limit, or else the default."""
        # As during tuning, the regression-check sizes apply unless the user named the sizes.
        has_named_sizes = bool(result.get("options", {}).get("sizes"))
        mix = replace(mix_of(result, CASES), regression_sizes_bind=not has_named_sizes)
        if not any(workload.weight for workload in mix.scored):
            return cls._from_scores(result)
        workloads = mix.scored + mix.regression_checks
        if empty := next((workload for workload in workloads if not workload.count), None):
            raise TuneError(f"{empty.case.name} cannot have been timed at {empty.size} bytes.")
        stored = {
            Config.from_dict(config_times["config"]): times_from(config_times, workloads)
            for config_times in all_times(result)
        }
        valid = valid_configs(result)
        usable = {
            config: times
            for config, times in stored.items()
            if config in valid and times.keys() >= set(mix.scored)
        }
        if max_regression is None:
            max_regression = _limit_of_run(result)
        if max_regression is None:
            max_regression = Settings.max_regression
        return cls(result, Limits(mix, max_regression), usable)

    @classmethod
    def _from_scores(cls, result: Result) -> "Card":
        """Read an imported result, which has no time for single cases and so no limit on them."""
        mix = Mix(CASES[:1], {largest_size(result): 1.0})
        valid = (entry for entry in result["configs"] if entry["status"] == "ok")
        times = {Config.from_dict(entry): {mix.scored[0]: entry["score"]} for entry in valid}
        return cls(result, Limits(mix, math.inf), times)

    @property
    def name(self) -> str:
        return card_name(self.result) or "the card that was measured"

    @property
    def chosen(self) -> Config:
        return Config.from_dict(self.result["chosen"] or {})

    @property
    def references(self) -> list[Config]:
        """Return the current config and the default config, if they were timed."""
        stored = filter(None, [self.result.get("incumbent"), self.result.get("default")])
        return [
            config
            for config in dict.fromkeys(map(Config.from_dict, stored))
            if config in self.times
        ]

    def gain(self, config: Config, baseline: Config) -> float:
        """Return the speed of `config` relative to `baseline` on this card."""
        return speed_ratio(self.times[baseline], self.times[config], self.limits.mix.scored)

    def objection(self, config: Config) -> str | None:
        """Describe what `config` slows beyond the limits on this card, if anything."""
        if not self.references or config not in self.times:
            return None
        reference_times = [self.times[reference] for reference in self.references]
        loss = self.limits.worst_loss(self.times[config], reference_times)
        return loss.text if loss else None

    @property
    def objection_to_its_choice(self) -> str | None:
        """Describe what the run's own choice slows beyond the limits, if anything.

        A run with this limit or a tighter one is trusted, since it had all its samples.
        """
        run_limit, limit = _limit_of_run(self.result), self.limits.max_regression
        is_trusted = math.isinf(limit) or (run_limit is not None and run_limit <= limit)
        return None if is_trusted else self.objection(self.chosen)

    def has_validated(self, config: Config) -> bool:
        """Return True if `config` passed every check in every timed case on this card."""
        if config == self.chosen:
            return self.result.get("validated", False)
        timed_cases = {case.name for case in self.limits.mix.cases}
        for validation in self.result.get("validations", []):
            cases = validation["cases"]
            if Config.from_dict(validation["config"]) == config and cases.keys() >= timed_cases:
                verdicts = {check["verdict"] for checks in cases.values() for check in checks}
                if "fail" not in verdicts:
                    return True
        return False

    def had_in_finals(self, config: Config) -> bool:
        return any(
            Config.from_dict(finalist["config"]) == config
            for finalist in self.result.get("finalists", [])
        )

    def command(self, config: Config) -> str:
        """Return the command that validates `config` here and times it against the current one."""
        options, mix = self.result.get("options", {}), self.limits.mix
        words = ["pytest", "--tune", "-m", self.result["generator"]]
        folders = {
            "--rocrand-src": options.get("rocrand_src"),
            "--tune-kernels": options.get("kernels"),
        }
        words += [f"{flag}={folder}" for flag, folder in folders.items() if folder]
        words += [f"--tune-threads={config.threads}", f"--tune-blocks={config.blocks}"]
        words += [f"--tune-param={name}={value}" for name, value in config.parameters]
        if options.get("sizes"):
            words.append(f"--tune-size={','.join(map(str, mix.sizes))}")
        if options.get("weight"):
            words += [
                f"--tune-weight={key}={weight:g}"
                for key, weight in [*mix.sizes.items(), *mix.weights.items()]
            ]
        if mix.poisson_lambda != TIMED_LAMBDA:
            words.append(f"--tune-lambda={mix.poisson_lambda:g}")
        return excerpt(shlex.join(words), 2000)


def card_name(result: Result) -> str | None:
    """Return the name and size of a result's card, or None if it records no device."""
    if "device" not in result:
        return None
    units = result["device"]["compute_units"]
    return excerpt(result["device"]["name"], 80) + (f" with {units} compute units" if units else "")


def _limit_of_run(result: Result) -> float | None:
    """Return the --tune-max-regression that a result was tuned with, if it records one."""
    limit = result.get("options", {}).get("max_regression")
    return limit if isinstance(limit, int | float) and limit >= 0 else None


def choose_for_all(cards: Sequence[Card], generator: Generator) -> Config:
    """Return the config with the best geometric mean over the cards, within each one's limits."""
    current_configs = {card.references[0] for card in cards if card.references}
    if len(current_configs) > 1:
        listed = " and ".join(map(str, sorted(current_configs)))
        raise TuneError(f"the cards were tuned against {listed}. Tune them on the same headers.")

    def is_allowed(config: Config) -> bool:
        if any(config not in card.times or card.objection(config) for card in cards):
            return False
        if generator.broken_limit(config):
            return all(card.has_validated(config) for card in cards)
        return True

    allowed = list(filter(is_allowed, sorted(cards[0].times)))
    if not allowed:
        raise TuneError(
            "no config is valid and within the limits on every card. Tune them over the same "
            "--tune-threads and --tune-blocks."
        )
    baseline = next((config for config in current_configs if config in allowed), allowed[0])
    gains = {
        config: geometric_mean(card.gain(config, baseline) for card in cards) for config in allowed
    }
    best = max(allowed, key=gains.__getitem__)
    # Stored times have no interval, so a gain must exceed what two runs can disagree by.
    is_within_noise = gains[best] <= 1 + MAX_SIZE_SLOWDOWN
    return baseline if baseline in current_configs and is_within_noise else best


def explain(cards: Sequence[Card], chosen: Config) -> Iterator[str]:
    """Yield lines on how `chosen` does on each card, and how to confirm it where that is open."""
    names = [card.name.partition(" with ")[0] for card in cards]
    if len(set(names)) < len(names):  # Partitions of one GPU differ only in their compute units.
        names = [card.name for card in cards]
    cards_by_name = dict(zip(names, cards, strict=True))
    cards_by_command: dict[str, list[str]] = {}
    for name, card in cards_by_name.items():
        yield f"{name}: {_describe_on_card(card, chosen)}."
        if not (card.has_validated(chosen) and card.had_in_finals(chosen)):
            cards_by_command.setdefault(card.command(chosen), []).append(name)
    for overruled in dict.fromkeys(card.chosen for card in cards if card.chosen != chosen):
        for name, card in cards_by_name.items():
            if objection := card.objection(overruled):
                yield f"A run recommended {overruled}, but on {name} that {objection}."
                break
    for command, card_names in cards_by_command.items():
        yield f"To validate and time {chosen}, run this on {' and on '.join(card_names)}: {command}"


def _describe_on_card(card: Card, chosen: Config) -> str:
    """Describe the gain of `chosen` on one card, and what has been confirmed there."""
    facts = []
    if card.references and card.references[0] == chosen:
        facts.append("the current config is kept")
    elif card.references and chosen in card.times:
        gain = card.gain(chosen, card.references[0])
        facts.append(f"{text.change(gain)} over {card.references[0]}")
    facts.append("validated" if card.has_validated(chosen) else "not validated")
    facts.append("timed in the finals" if card.had_in_finals(chosen) else "not timed in the finals")
    return ", ".join(facts)
