"""Holds the rules by which a config is chosen. Start reading at `decide`. Nothing is run here.

The finals call `decide` to learn what to time next. Session finish calls it on what the items
reported, and `generate`, `report` and a replay call it on stored or imported results.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from statistics import geometric_mean
from typing import NamedTuple

from ..model.config import Config
from ..model.errors import TuneError
from ..model.score import slowdown
from ..model.workload import Mix, Times, Workload, size_name
from ..results.times import rounded
from ..timing.race import Speed
from .intervals import Race, speed_ratio, speedup, unpaired_speedup

# A gain must exceed this factor. Two runs on one card can disagree by about as much, which no
# confidence interval within one run shows.
MIN_GAIN = 1.003
# The slowdown allowed at one call size. There, two runs disagree by more, mostly because of the
# address of the generator's state. A smaller slowdown may be none, and a larger one may exceed 2%
# in an application.
MAX_SIZE_SLOWDOWN = 0.01
# Stored times have no interval, so a gain in them must exceed what two runs can disagree by.
MIN_STORED_GAIN = 1 + MAX_SIZE_SLOWDOWN
# How far behind the best a candidate may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03
# An unproven gain, or a slowdown, is timed further only if its interval allows this much speedup.
_WORTH_KNOWING = 1.02
# How much faster at the regression-check sizes a tied finalist must be to overtake the leader. Most
# of those calls are shorter than the host's launch overhead, which hides a small gain.
_MIN_TIE_BREAK_LEAD = 1.05
# A limit is checked against medians, which a loaded machine can falsify. So a winner must also rule
# out a slowdown this far beyond the limit, with an interval of this confidence (95% on the one side
# that matters). A winner faces some 45 limits, and on a quiet GPU a stricter test would often find
# one of them open by chance.
_FAR_BEYOND_LIMIT = 0.07
_LOSS_CONFIDENCE = 0.9

Noise = Callable[[int], float]  # maps a call size to the relative timing error to expect there


class Loss(NamedTuple):
    """A slowdown that rules a config out."""

    ratio: float  # the reference's time over the config's
    reference: int  # the index of the reference config that it is slower than
    workloads: Sequence[Workload]  # all cases at one size, or one case at one size
    text: str  # such as "slows calls of 1 MiB by 2.5%"


class Limit(NamedTuple):
    """The slowdown that is allowed for one group of workloads."""

    workloads: list[Workload]
    allowed: float
    noise: float
    name: str


@dataclass(frozen=True)
class Limits:
    """The slowdowns that rule a config out, however much it gains elsewhere."""

    mix: Mix
    max_regression: float  # of one case, in percent

    def worst_loss(
        self, new: Times, references: Sequence[Times], noise: Noise = lambda _: 0
    ) -> Loss | None:
        """Return the worst limit that `new` breaks, among the workloads that it has times for.

        The first reference is the current config. Slowdowns within the limits could add up over
        several tunings, so the limits also apply against the second, the default config. Breaking
        one there is excused if `new` is no slower than the current config.
        """
        losses = []
        for limit in self.each(noise):
            if not all(times.keys() >= set(limit.workloads) for times in (new, *references)):
                continue
            ratios = [speed_ratio(old, new, limit.workloads) for old in references]
            for index, ratio in enumerate(ratios):
                is_slower_than_current = slowdown(ratios[0]) > limit.noise
                if slowdown(ratio) > limit.allowed + limit.noise and is_slower_than_current:
                    against = " against the default config" if index else ""
                    text = f"slows {limit.name} by {slowdown(ratio):.1%}{against}"
                    losses.append(Loss(ratio, index, limit.workloads, text))
        return min(losses, key=lambda loss: (loss.reference, loss.ratio), default=None)

    def each(self, noise: Noise = lambda _: 0) -> Iterator[Limit]:
        """Yield a limit for each call size, and one for each weighted case at each size."""
        for size in self.mix.binding_sizes:
            yield Limit(
                self.mix.at(size), MAX_SIZE_SLOWDOWN, noise(size), f"calls of {size_name(size)}"
            )
        for workload in self.mix.scored:
            if workload.weight:
                name = f"{workload.case.name} at {size_name(workload.size)}"
                case_noise = 2 * noise(workload.size)  # One case is noisier than a mean of cases.
                yield Limit([workload], self.max_regression / 100, case_noise, name)


@dataclass(frozen=True, kw_only=True)
class Card:
    """What was measured for one generator on one card, and the limits that apply there.

    Times from different cards cannot be compared, but each card's ratios between configs can.
    """

    limits: Limits
    times: Mapping[Config, Times]  # of the valid configs that were timed in every scored workload
    name: str = "the card that was measured"
    failed: frozenset[Config] = frozenset()
    tuned_against: Config | None = None  # the config that was current during the measurement
    default: Config | None = None
    recommended: Config | None = None  # what a finished run concluded from all of its samples
    race: Race = field(default_factory=dict)  # the samples of a final that is under way
    unpaired_samples: Mapping[Config, Sequence[float]] = field(default_factory=dict)  # imported
    min_gain: float = MIN_GAIN

    @classmethod
    def from_race(cls, race: Race, references: Sequence[Config], limits: Limits) -> "Card":
        """Return the card of a final. `references` are the current config and then the default."""
        return cls(
            limits=limits,
            times={config: rounded(samples.times) for config, samples in race.items()},
            tuned_against=references[0] if references else None,
            default=references[-1] if references else None,
            race=race,
        )

    def references(self, current: Config | None) -> list[Config]:
        """Return the config to beat, and then the default, as far as they have a time here.

        If `current` has no time, the config that the card was tuned against takes its place.
        """
        baseline = current if current in self.times else self.tuned_against
        named = [baseline, self.default] if baseline else []
        return [config for config in dict.fromkeys(named) if config and config in self.times]

    def loss(self, config: Config, current: Config | None) -> Loss | None:
        """Return the worst limit that `config` breaks on this card, if any."""
        reference_times = [self.times[reference] for reference in self.references(current)]
        return self.limits.worst_loss(self.times.get(config, {}), reference_times)

    def ratio(self, old: Config, new: Config) -> float:
        """Return the speed of `new` relative to `old`, by weighted geometric mean."""
        if self.race:
            return self.speed(old, new).ratio
        return speed_ratio(self.times[old], self.times[new], self.limits.mix.scored)

    def speed(self, old: Config, new: Config) -> Speed:
        """Return `ratio` with its interval, which has no width if there are no samples."""
        if self.race:
            return speedup(self.race[old], self.race[new], self.limits.mix.scored)
        if self.unpaired_samples.keys() >= {old, new}:
            return unpaired_speedup(self.unpaired_samples[old], self.unpaired_samples[new])
        ratio = self.ratio(old, new)
        return Speed(ratio, ratio, ratio)


class Reason(Enum):
    """Why `decide` chose its config."""

    CONFIRMED = auto()  # Every card's run recommended it, and that still holds.
    FASTER = auto()  # It beats the baseline within the limits.
    NO_BASELINE = auto()  # It is the fastest, and there is nothing to compare it with.
    NONE_FASTER = auto()  # This and the reasons below keep the baseline.
    GAIN_UNPROVEN = auto()
    LOSS_NOT_RULED_OUT = auto()


@dataclass(frozen=True)
class Decision:
    """The config that the header should have, and the reasons for it."""

    chosen: Config
    reason: Reason
    text: str  # the reason, as a sentence for the user
    baseline: Config | None = None  # the config that had to be beaten
    # Timing these workloads further could well change the decision.
    open_workloads: frozenset[Workload] = frozenset()
    # These configs are faster, and each comes with what it slows too much.
    over_limit: Mapping[Config, str] = field(default_factory=dict)
    unproven: Config | None = None  # a config that may be better than the baseline, which is kept


def decide(cards: Sequence[Card], current: Config | None) -> Decision:
    """Choose the one config that a header should have for all of `cards`.

    `current` is the header's value. It is kept unless another config is significantly faster by
    the geometric mean over the cards, and within the limits on each of them. A config that failed
    on any card is never chosen. Raise TuneError if no config can be.
    """
    failed = frozenset[Config]().union(*(card.failed for card in cards))
    cards = [_without(card, failed) for card in cards]
    recommended = cards[0].recommended
    if recommended and all(_still_holds(recommended, card, current) for card in cards):
        return Decision(recommended, Reason.CONFIRMED, "The run's recommendation still holds.")

    shared = sorted(set(cards[0].times).intersection(*(card.times for card in cards)))
    baselines = {config for card in cards for config in card.references(current)[:1]}
    if len(baselines) > 1:
        listed = " and ".join(map(str, sorted(baselines)))
        raise TuneError(f"the cards were tuned against {listed}. Tune them on the same headers.")
    baseline = next((config for config in baselines if config in shared), None)
    if not baseline:
        shared = [config for config in shared if not _losses(cards, config, current)]
    if not shared:
        raise TuneError(_why_no_config(cards))

    gains = {
        config: geometric_mean(card.ratio(baseline or shared[0], config) for card in cards)
        for config in shared
    }
    ranked = sorted(shared, key=lambda config: -gains[config])
    if not baseline:
        text = f"It is the fastest {_noun(cards)}; there is no current config to compare it with."
        return Decision(ranked[0], Reason.NO_BASELINE, text)
    return _challenge(cards, baseline, [config for config in ranked if gains[config] > 1])


def contenders(scores: Mapping[Config, float], max_count: int) -> list[Config]:
    """Return up to `max_count` configs whose scores are close to the best, fastest first."""
    ranked = sorted(scores, key=lambda config: (scores[config], config))[:max_count]
    return [config for config in ranked if scores[config] <= scores[ranked[0]] * CONTENDER_MARGIN]


def _without(card: Card, failed: Collection[Config]) -> Card:
    """Return the card without the times or the recommendation of configs that failed somewhere."""
    times = {config: times for config, times in card.times.items() if config not in failed}
    recommended = None if card.recommended in failed else card.recommended
    return replace(card, times=times, recommended=recommended)


def _still_holds(config: Config, card: Card, current: Config | None) -> bool:
    """Return True if the card's run recommended `config`, and it is still right for `current`."""
    if config != card.recommended or card.loss(config, current):
        return False
    references = card.references(current)
    if not references or references[0] == config or config not in card.times:
        return True
    if references[:1] == card.references(None)[:1]:
        return True  # The run proved this very gain, with samples that a result does not keep.
    return card.speed(references[0], config).low > card.min_gain


def _challenge(cards: Sequence[Card], baseline: Config, faster: Sequence[Config]) -> Decision:
    """Decide whether one of `faster`, which is sorted fastest first, replaces the baseline."""
    min_gain = cards[0].min_gain if len(cards) == 1 else MIN_STORED_GAIN
    better: dict[Config, Speed] = {}
    doubts: list[tuple[Config, Reason, str]] = []  # about the configs that lead all of `better`
    over_limit: dict[Config, str] = {}
    open_workloads: set[Workload] = set()
    for config in faster:
        is_leading = not better
        if not (is_leading or cards[0].race):
            break  # Only a final has the times that a tie-break needs.
        if losses := _losses(cards, config, baseline):
            card, loss = losses[0]
            over_limit[config] = loss.text
            if is_leading and _may_be_noise(loss, card, config, baseline):
                open_workloads.update(loss.workloads)
            continue
        speeds = [card.speed(baseline, config) for card in cards]
        gain = speeds[0] if len(cards) == 1 else _mean_speed(speeds)
        if gain.low <= min_gain:
            if is_leading:
                doubts.append(
                    (config, Reason.GAIN_UNPROVEN, _describe_unproven(config, gain, cards))
                )
            if is_leading and gain.high > _WORTH_KNOWING:
                open_workloads.update(cards[0].limits.mix.scored)
        elif open_limits := _open_limits(cards[0], config, baseline):
            if is_leading:
                text = _describe_open_limit(config, gain, open_limits)
                doubts.append((config, Reason.LOSS_NOT_RULED_OUT, text))
                open_workloads.update(*(limit.workloads for limit, _ in open_limits))
        else:
            better[config] = gain

    chosen, unproven = baseline, None
    if better:
        chosen, reason = _break_tie(cards[0], list(better)), Reason.FASTER
        text = f"It is {better[chosen].ratio:.3f} times as fast as {baseline}."
        if chosen != (leader := next(iter(better))):
            text += f" {leader} ties with it, but is slower at the regression-check sizes."
        for _, kind, doubt in doubts:
            if kind is Reason.LOSS_NOT_RULED_OUT:
                text += f" {doubt}."
    elif doubts:
        unproven, reason, doubt = doubts[0]
        text = f"Keeping {baseline}: {doubt}."
    else:
        rival = f"{_noun(cards)} within the slowdown limits" if over_limit else _noun(cards)
        reason, text = Reason.NONE_FASTER, f"Keeping {baseline}: no {rival} is faster."
    return Decision(chosen, reason, text, baseline, frozenset(open_workloads), over_limit, unproven)


def _losses(
    cards: Sequence[Card], config: Config, current: Config | None
) -> list[tuple[Card, Loss]]:
    """Return each card on which `config` breaks a limit, with the worst that it breaks there."""
    return [(card, loss) for card in cards if (loss := card.loss(config, current))]


def _may_be_noise(loss: Loss, card: Card, config: Config, baseline: Config) -> bool:
    """Return True if the samples of a final leave room for a real gain where `loss` was seen."""
    if not card.race:
        return False
    reference = card.references(baseline)[loss.reference]
    return speedup(card.race[reference], card.race[config], loss.workloads).high > _WORTH_KNOWING


def _open_limits(card: Card, config: Config, baseline: Config) -> list[tuple[Limit, float]]:
    """Return the limits that a final's samples allow to be broken by far, with that slowdown."""
    open_limits = []
    for limit in card.limits.each() if card.race else ():
        old, new = card.race[baseline], card.race[config]
        low = speedup(old, new, limit.workloads, _LOSS_CONFIDENCE).low
        if slowdown(low) > limit.allowed + _FAR_BEYOND_LIMIT:
            open_limits.append((limit, slowdown(low)))
    return open_limits


def _break_tie(card: Card, ranked: Sequence[Config]) -> Config:
    """Return the leader, unless a tied config is much faster at the regression-check sizes."""
    leader, mix = ranked[0], card.limits.mix
    if not (card.race and mix.regression_sizes and mix.regression_sizes_bind):
        return leader
    tied = []
    for config in ranked:
        lead = card.speed(config, leader)
        if lead.low <= MIN_GAIN and lead.ratio <= 1 + MAX_SIZE_SLOWDOWN:
            tied.append(config)
    workloads = [workload for size in mix.regression_sizes for workload in mix.at(size)]
    leader_times = card.times[leader]
    ratios = {config: speed_ratio(leader_times, card.times[config], workloads) for config in tied}
    fastest = max(tied, key=ratios.__getitem__)
    return fastest if ratios[fastest] >= _MIN_TIE_BREAK_LEAD else leader


def _mean_speed(speeds: Sequence[Speed]) -> Speed:
    """Return the geometric mean of the cards' ratios, and that of each end of their intervals."""
    columns = zip(*speeds, strict=True)
    return Speed(*(geometric_mean(column) if all(column) else 0.0 for column in columns))


def _noun(cards: Sequence[Card]) -> str:
    return "finalist" if cards[0].race else "config"


def _why_no_config(cards: Sequence[Card]) -> str:
    if broken := [card for card in cards if not card.times]:
        worst = max(broken, key=lambda card: len(card.failed))
        return (
            f"no config is valid on every card, because {len(worst.failed)} failed on "
            f"{worst.name}. Fix those failures, and tune again."
        )
    return (
        "no config is valid and within the limits on every card. Tune them over the same "
        "--tune-threads and --tune-blocks."
    )


def _describe_unproven(config: Config, gain: Speed, cards: Sequence[Card]) -> str:
    if not cards[0].race:
        return f"the gain of {config} is within noise"
    ratio, low, high = (f"{factor - 1:+.1%}" for factor in gain)
    is_noisy = gain.high > _WORTH_KNOWING
    reason = "the machine was too noisy to tell" if is_noisy else "the gain is too small to confirm"
    return f"{config} may be faster ({ratio}, interval {low} to {high}), but {reason}"


def _describe_open_limit(
    config: Config, gain: Speed, open_limits: Sequence[tuple[Limit, float]]
) -> str:
    limit, worst = max(open_limits, key=lambda pair: pair[1])
    return (
        f"{config} is faster overall ({gain.ratio - 1:+.1%}), but the machine was too noisy to "
        f"rule out that it slows {limit.name} by {worst:.0%}"
    )
