"""Decides from measured times whether a config replaces the current one. Nothing is run here."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.config import Config
from ..model.result import Gain
from ..model.score import part_of, score, slowdown
from ..model.workload import Mix, Times, Workload, size_name
from ..timing.race import MIN_PROCESSES, Samples, Speed, speed

CONFIDENCE = 0.99
# A gain must exceed this factor. Two runs on one card can disagree by about as much, which no
# confidence interval within one run shows.
MIN_GAIN = 1.003
# The slowdown allowed at one call size. There, two runs disagree by more, mostly because of the
# address of the generator's state. A smaller slowdown may be none, and a larger one may exceed 2%
# in an application.
MAX_SIZE_SLOWDOWN = 0.01
# How far behind the best a candidate may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03
# An unproven gain, or a slowdown, is timed further only if its interval allows this much speedup.
_WORTH_KNOWING = 1.02
# How much faster at the regression-check sizes a tied finalist must be to overtake the leader. Most
# of those calls are shorter than the host's launch overhead, which hides a small gain.
_MIN_TIE_BREAK_LEAD = 1.05

Race = Mapping[Config, Samples]
Noise = Callable[[int], float]  # maps a call size to the relative timing error to expect there


class Loss(NamedTuple):
    """A slowdown that rules a config out."""

    ratio: float  # the reference's time over the config's
    reference: int  # the index of the reference config that it is slower than
    workloads: Sequence[Workload]  # all cases at one size, or one case at one size
    text: str  # such as "slows calls of 1 MiB by 2.5%"


class _Limit(NamedTuple):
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
        for limit in self._limits(noise):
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

    def _limits(self, noise: Noise) -> Iterator[_Limit]:
        """Yield a limit for each call size, and one for each weighted case at each size."""
        for size in self.mix.binding_sizes:
            yield _Limit(
                self.mix.at(size), MAX_SIZE_SLOWDOWN, noise(size), f"calls of {size_name(size)}"
            )
        for workload in self.mix.scored:
            if workload.weight:
                name = f"{workload.case.name} at {size_name(workload.size)}"
                case_noise = 2 * noise(workload.size)  # One case is noisier than a mean of cases.
                yield _Limit([workload], self.max_regression / 100, case_noise, name)


@dataclass(frozen=True)
class Decision:
    """The recommended config, and the reasons for it."""

    chosen: Config
    text: str  # the reason, as a sentence for the user
    is_open: bool  # whether more timing could well change the decision
    over_limit: Mapping[Config, str]  # faster configs, each with what it slows too much
    unproven: Config | None = None  # a config that may be faster than the baseline, which is kept


def decide(race: Race, references: Sequence[Config], limits: Limits) -> Decision:
    """Keep the first reference, unless a config within the limits is significantly faster."""
    ranked = ranking(race, limits.mix)
    if not references:
        text = "It is the fastest finalist; there is no current config to compare it with."
        return Decision(ranked[0], text, is_open=False, over_limit={})
    baseline = references[0]
    reference_times = [race[config].times for config in references]
    gains = {config: speedup(race[baseline], race[config], limits.mix.scored) for config in ranked}
    is_open = any(math.isinf(gain.high) for gain in gains.values())  # There is no interval yet.
    better: list[Config] = []
    unproven: list[Config] = []
    over_limit = {}
    for config in ranked:
        if gains[config].ratio <= 1:
            continue
        is_leading = not better
        if loss := limits.worst_loss(race[config].times, reference_times):
            over_limit[config] = loss.text
            at_loss = speedup(race[references[loss.reference]], race[config], loss.workloads)
            is_open |= is_leading and at_loss.high > _WORTH_KNOWING
        elif gains[config].low > MIN_GAIN:
            better.append(config)
        else:
            unproven.append(config)
            is_open |= is_leading and gains[config].high > _WORTH_KNOWING

    if better:
        chosen = _break_tie(race, better, limits.mix)
        text = f"It is {gains[chosen].ratio:.3f} times as fast as {baseline}."
        if chosen != better[0]:
            text += f" {better[0]} ties with it, but is slower at the regression-check sizes."
        return Decision(chosen, text, is_open, over_limit)
    if unproven:
        text = f"Keeping {baseline}: {unproven[0]} {_describe_unproven(gains[unproven[0]])}."
        return Decision(baseline, text, is_open, over_limit, unproven[0])
    finalist = "finalist within the slowdown limits" if over_limit else "finalist"
    return Decision(baseline, f"Keeping {baseline}: no {finalist} is faster.", is_open, over_limit)


def speedup(old: Samples, new: Samples, workloads: Sequence[Workload]) -> Speed:
    """Return the speed of `new` relative to `old`, with its confidence interval.

    Each sampling pass beyond the minimum is another chance of a false positive, so those passes
    use a higher confidence.
    """
    has_extra_passes = len(old.processes) > MIN_PROCESSES
    confidence = 1 - (1 - CONFIDENCE) / 5 if has_extra_passes else CONFIDENCE
    return speed(old, new, workloads, confidence)


def contenders(scores: Mapping[Config, float], max_count: int) -> list[Config]:
    """Return up to `max_count` configs whose scores are close to the best, fastest first."""
    ranked = sorted(scores, key=lambda config: (scores[config], config))[:max_count]
    return [config for config in ranked if scores[config] <= scores[ranked[0]] * CONTENDER_MARGIN]


def ranking(race: Race, mix: Mix) -> list[Config]:
    """Return the configs of a race, fastest first by weighted geometric mean."""
    first = next(iter(race.values()))
    return sorted(
        race, key=lambda config: (-speedup(first, race[config], mix.scored).ratio, config)
    )


def gain(race: Race, baseline: Config, config: Config, workloads: Sequence[Workload]) -> Gain:
    """Return the gain over `baseline`, with each weighted case's ratio at its worst size."""
    ratio, low, high = speedup(race[baseline], race[config], workloads)
    old, new = race[baseline].times, race[config].times
    cases: dict[str, float] = {}
    for workload in workloads:
        if workload.weight:
            name = workload.case.name
            cases[name] = min(old[workload] / new[workload], cases.get(name, math.inf))
    values = baseline.as_dict()
    return Gain(
        baseline=values, ratio=ratio, low=low, high=high, confidence=CONFIDENCE, cases=cases
    )


def speed_ratio(old: Times, new: Times, workloads: Sequence[Workload]) -> float:
    """Return the speed of `new` relative to `old` over `workloads`. Below 1 is a slowdown."""
    return score(part_of(old, workloads)) / score(part_of(new, workloads))


def _describe_unproven(gain: Speed) -> str:
    ratio, low, high = (f"{factor - 1:+.1%}" for factor in gain)
    is_noisy = gain.high > _WORTH_KNOWING
    reason = "the machine was too noisy to tell" if is_noisy else "the gain is too small to confirm"
    return f"may be faster ({ratio}, interval {low} to {high}), but {reason}"


def _break_tie(race: Race, ranked: Sequence[Config], mix: Mix) -> Config:
    """Return the leader, unless a tied config is much faster at the regression-check sizes."""
    leader = ranked[0]
    if not (mix.regression_sizes and mix.regression_sizes_bind):
        return leader
    tied = []
    for config in ranked:
        lead = speedup(race[config], race[leader], mix.scored)
        if lead.low <= MIN_GAIN and lead.ratio <= 1 + MAX_SIZE_SLOWDOWN:
            tied.append(config)
    workloads = [workload for size in mix.regression_sizes for workload in mix.at(size)]
    leader_times = race[leader].times
    ratios = {config: speed_ratio(leader_times, race[config].times, workloads) for config in tied}
    fastest = max(tied, key=ratios.__getitem__)
    return fastest if ratios[fastest] >= _MIN_TIE_BREAK_LEAD else leader
