"""One config for all the cards of an architecture, chosen from their stored times.

Times from different cards cannot be compared, but each card's ratios between configs can.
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
from .choice import LEAST_LOSS, Limits, size_ratio


@dataclass(frozen=True)
class Card:
    """What one result says of the configs that were timed on its card."""

    result: Result
    limits: Limits
    times: dict[Config, Times]  # of the valid configs that were timed in all that counts

    @classmethod
    def of(cls, result: Result, max_regression: float | None) -> "Card":
        """Without `max_regression`, the limit is that of the result's run, or else the default."""
        # As in the run, the guards bind unless the user named the sizes.
        mix = replace(
            mix_of(result, CASES), regression_sizes_bind=not result.get("options", {}).get("sizes")
        )
        if not any(workload.weight for workload in mix.scored):
            return cls._of_scores(result)
        workloads, valid = mix.scored + mix.regression_checks, valid_configs(result)
        if empty := next((x for x in workloads if not x.count), None):
            raise TuneError(f"{empty.case.name} cannot have been timed at {empty.size} bytes.")
        times = {Config.from_dict(x["config"]): times_from(x, workloads) for x in all_times(result)}
        times = {x: ms for x, ms in times.items() if x in valid and ms.keys() >= set(mix.scored)}
        limits = (max_regression, _limit_of_run(result), Settings.max_regression)
        return cls(result, Limits(mix, next(x for x in limits if x is not None)), times)

    @classmethod
    def _of_scores(cls, result: Result) -> "Card":
        """An imported result has one time for all cases together, so no case can be limited."""
        mix = Mix(CASES[:1], {largest_size(result): 1.0})
        valid = (entry for entry in result["configs"] if entry["status"] == "ok")
        times = {Config.from_dict(x): {mix.scored[0]: x["score"]} for x in valid}
        return cls(result, Limits(mix, math.inf), times)

    @property
    def name(self) -> str:
        return card_name(self.result) or "the card that was measured"

    @property
    def chosen(self) -> Config:
        return Config.from_dict(self.result["chosen"] or {})

    @property
    def references(self) -> list[Config]:
        """The incumbent and the default, as far as they were timed."""
        stored = filter(None, [self.result.get("incumbent"), self.result.get("default")])
        return [x for x in dict.fromkeys(map(Config.from_dict, stored)) if x in self.times]

    def gain(self, config: Config, baseline: Config) -> float:
        return size_ratio(self.times[baseline], self.times[config], self.limits.mix.scored)

    def objection(self, config: Config) -> str | None:
        """What `config` slows here beyond the limits, if its times show any such thing."""
        if not self.references or config not in self.times:
            return None
        loss = self.limits.worst_loss(self.times[config], [self.times[x] for x in self.references])
        return loss.text if loss else None

    @property
    def objection_to_its_choice(self) -> str | None:
        """A run that had this limit, or a tighter one, has judged its choice with more to go on."""
        own, limit = _limit_of_run(self.result), self.limits.max_regression
        is_judged = math.isinf(limit) or (own is not None and own <= limit)
        return None if is_judged else self.objection(self.chosen)

    def has_validated(self, config: Config) -> bool:
        """Whether `config` passed every check in every case on this card."""
        if config == self.chosen:
            return self.result.get("validated", False)
        timed = {case.name for case in self.limits.mix.cases}
        return any(
            Config.from_dict(validation["config"]) == config
            and validation["cases"].keys() >= timed
            and all(x["verdict"] != "fail" for each in validation["cases"].values() for x in each)
            for validation in self.result.get("validations", [])
        )

    def had_in_finals(self, config: Config) -> bool:
        return any(
            Config.from_dict(x["config"]) == config for x in self.result.get("finalists", [])
        )

    def command(self, config: Config) -> str:
        """The run that validates `config` on this card, and times it beside the incumbent."""
        stored, mix = self.result.get("options", {}), self.limits.mix
        words = ["pytest", "--tune", "-m", self.result["generator"]]
        folders = {
            "--rocrand-src": stored.get("rocrand_src"),
            "--tune-kernels": stored.get("kernels"),
        }
        words += [f"{flag}={folder}" for flag, folder in folders.items() if folder]
        words += [f"--tune-threads={config.threads}", f"--tune-blocks={config.blocks}"]
        words += [f"--tune-param={name}={value}" for name, value in config.parameters]
        if stored.get("sizes"):
            words.append(f"--tune-size={','.join(map(str, mix.sizes))}")
        if stored.get("weight"):
            words += [
                f"--tune-weight={x}={w:g}" for x, w in [*mix.sizes.items(), *mix.weights.items()]
            ]
        if mix.poisson_lambda != TIMED_LAMBDA:
            words.append(f"--tune-lambda={mix.poisson_lambda:g}")
        return excerpt(shlex.join(words), 2000)


def card_name(result: Result) -> str | None:
    if "device" not in result:
        return None
    units = result["device"]["compute_units"]
    return excerpt(result["device"]["name"], 80) + (f" with {units} compute units" if units else "")


def _limit_of_run(result: Result) -> float | None:
    limit = result.get("options", {}).get("max_regression")
    return limit if isinstance(limit, int | float) and limit >= 0 else None


def choose_for_all(cards: Sequence[Card], generator: Generator) -> Config:
    """The config with the best geometric mean over the cards, within the limits on each."""
    incumbents = {card.references[0] for card in cards if card.references}
    if len(incumbents) > 1:
        listed = " and ".join(map(str, sorted(incumbents)))
        raise TuneError(f"the cards were tuned against {listed}. Tune them on the same headers.")
    allowed = [
        config
        for config in sorted(cards[0].times)
        if all(config in card.times and not card.objection(config) for card in cards)
        and (not generator.broken_limit(config) or all(x.has_validated(config) for x in cards))
    ]
    if not allowed:
        raise TuneError(
            "no config is valid and within the limits on every card. Tune them over the same "
            "--tune-threads and --tune-blocks."
        )
    baseline = next((config for config in incumbents if config in allowed), allowed[0])
    gains = {x: geometric_mean(card.gain(x, baseline) for card in cards) for x in allowed}
    best = max(allowed, key=gains.__getitem__)
    # Stored times have no interval, so a gain must exceed what two runs can disagree by.
    return baseline if baseline in incumbents and gains[best] <= 1 + LEAST_LOSS else best


def explain(cards: Sequence[Card], chosen: Config) -> Iterator[str]:
    """Each card's gain at the choice, what is confirmed there, and how to confirm the rest."""
    names = [card.name.partition(" with ")[0] for card in cards]
    if len(set(names)) < len(names):  # parts of one GPU differ only in their compute units
        names = [card.name for card in cards]
    named, commands = dict(zip(names, cards, strict=True)), dict[str, list[str]]()
    for name, card in named.items():
        is_validated, was_finalist = card.has_validated(chosen), card.had_in_finals(chosen)
        facts = [
            "validated" if is_validated else "not validated",
            "timed in the finals" if was_finalist else "not timed in the finals",
        ]
        if card.references[:1] == [chosen]:
            facts.insert(0, "the incumbent stays")
        elif card.references and chosen in card.times:
            gain = card.gain(chosen, card.references[0])
            facts.insert(0, f"{text.change(gain)} over {card.references[0]}")
        yield f"{name}: {', '.join(facts)}."
        if not (is_validated and was_finalist):
            commands.setdefault(card.command(chosen), []).append(name)
    for own in dict.fromkeys(card.chosen for card in cards if card.chosen != chosen):
        for name, card in named.items():
            if objection := card.objection(own):
                yield f"A run chose {own}, but on {name} that {objection}."
                break
    for command, where in commands.items():
        yield f"To validate and time it, run this on {' and on '.join(where)}: {command}"
