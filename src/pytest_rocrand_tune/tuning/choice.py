"""The choice, as pure functions over times: what may replace an incumbent, and what beats it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.config import Config
from ..model.result import Gain
from ..model.score import part_of, score, slowdown
from ..model.workload import Mix, Times, Workload, size_name
from ..timing.race import LEAST_PROCESSES, Samples, Speed, speed

CONFIDENCE = 0.99
# Two runs on one card can disagree by about this much, which no interval within a run shows.
LEAST_GAIN = 1.003
# At a single size they disagree by more, mostly through where the state lands in memory. So a
# loss within this may be none, and one beyond it may be above 2% in the user's program.
LEAST_LOSS = 0.01
# How far behind the best a candidate may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03
# An unproven gain or loss is timed further only if its interval reaches this far the other way.
_WORTH_KNOWING = 1.02
# How much faster at the guard sizes a tied finalist must be to pass the leader. Most of those
# calls are shorter than the host's launch, which hides a small gain from the user's program.
_LEAST_GUARD_LEAD = 1.05

Race = Mapping[Config, Samples]
Noise = Callable[[int], float]  # by how much the times at hand can misjudge a size


class Loss(NamedTuple):
    """A slowdown that rules a config out."""

    ratio: float
    reference: int  # the index of the one that it is slower than
    workloads: Sequence[Workload]  # all of a size, or one case at one size
    text: str


@dataclass(frozen=True)
class Limits:
    """What a config may not slow, however much it gains."""

    mix: Mix
    max_regression: float  # of one case, in percent

    def worst_loss(
        self, new: Times, references: Sequence[Times], noise: Noise = lambda _: 0
    ) -> Loss | None:
        """Against the first of the references, the incumbent, as far as `new` was timed.

        Losses within the limits could add up over several tunings. So where `new` breaks a limit
        against a later reference, the default, it must at least not be slower than the first.
        """
        found = []
        for workloads, limit, margin, what in self._each(noise):
            if not all(x in times for times in (new, *references) for x in workloads):
                continue
            ratios = [size_ratio(old, new, workloads) for old in references]
            for index, ratio in enumerate(ratios):
                if slowdown(ratio) > limit + margin and slowdown(ratios[0]) > margin:
                    against = " against the default" if index else ""
                    text = f"slows {what} by {slowdown(ratio):.1%}{against}"
                    found.append(Loss(ratio, index, workloads, text))
        return min(found, key=lambda loss: (loss.reference, loss.ratio), default=None)

    def _each(self, noise: Noise) -> Iterator[tuple[list[Workload], float, float, str]]:
        mix = self.mix
        for size in mix.binding_sizes:
            yield mix.at(size), LEAST_LOSS, noise(size), f"calls of {size_name(size)}"
        for x in mix.scored:
            if x.weight:  # one case is noisier than a mean over them
                limit, what = (
                    self.max_regression / 100,
                    f"{x.case.name} at {size_name(x.size)}",
                )
                yield [x], limit, 2 * noise(x.size), what


@dataclass(frozen=True)
class Decision:
    chosen: Config
    text: str  # why, in a sentence
    is_open: bool  # whether more times could well change it
    passed_over: Mapping[Config, str]  # with what each would cost
    unproven: Config | None = None  # that may be faster than the incumbent, which stays


def decide(race: Race, references: Sequence[Config], limits: Limits) -> Decision:
    """The first of the references stays, unless a config within the limits beats it for sure."""
    ranked, scored = ranking(race, limits.mix), limits.mix.scored
    if not references:
        text = "It is the fastest finalist; there is no incumbent to compare it with."
        return Decision(ranked[0], text, False, {})
    baseline, olds = references[0], [race[x].times for x in references]
    gains = {x: speedup(race[baseline], race[x], scored) for x in ranked}
    is_open = any(math.isinf(gain.high) for gain in gains.values())
    better: list[Config] = []
    passed_over, unproven = {}, []
    for config in (x for x in ranked if gains[x].ratio > 1):
        is_leading = not better
        if loss := limits.worst_loss(race[config].times, olds):
            passed_over[config] = loss.text
            lost = speedup(race[references[loss.reference]], race[config], loss.workloads)
            is_open |= is_leading and lost.high > _WORTH_KNOWING
        elif gains[config].low > LEAST_GAIN:
            better.append(config)
        else:
            unproven.append(config)
            is_open |= is_leading and gains[config].high > _WORTH_KNOWING
    if better:
        chosen = _break_tie(race, better, limits.mix)
        text = f"It beats {baseline} by a factor of {gains[chosen].ratio:.3f}."
        if chosen != better[0]:
            text += f" {better[0]} ties with it, but is slower at the guard sizes."
        return Decision(chosen, text, is_open, passed_over)
    if unproven:
        text = f"{baseline} stays: {unproven[0]} {_may_be_faster(gains[unproven[0]])}."
        return Decision(baseline, text, is_open, passed_over, unproven[0])
    why = "no finalist within the limits is faster" if passed_over else "no finalist is faster"
    return Decision(baseline, f"{baseline} stays: {why}.", is_open, passed_over)


def speedup(old: Samples, new: Samples, workloads: Sequence[Workload]) -> Speed:
    """Each further look at an open answer is a new chance of a wrong one, so it must be surer."""
    is_first = len(old.processes) <= LEAST_PROCESSES
    return speed(old, new, workloads, CONFIDENCE if is_first else 1 - (1 - CONFIDENCE) / 5)


def contenders(scores: Mapping[Config, float], most: int) -> list[Config]:
    ranked = sorted(scores, key=lambda config: (scores[config], config))[:most]
    return [x for x in ranked if scores[x] <= scores[ranked[0]] * CONTENDER_MARGIN]


def ranking(race: Race, mix: Mix) -> list[Config]:
    """The fastest first."""
    first = next(iter(race.values()))
    return sorted(race, key=lambda x: (-speedup(first, race[x], mix.scored).ratio, x))


def gain(race: Race, baseline: Config, config: Config, over: Sequence[Workload]) -> Gain:
    """Its `cases` have each case that counts, at its worst size."""
    ratio, low, high = speedup(race[baseline], race[config], over)
    old, new, cases = race[baseline].times, race[config].times, dict[str, float]()
    for x in (workload for workload in over if workload.weight):
        cases[x.case.name] = min(old[x] / new[x], cases.get(x.case.name, math.inf))
    values = baseline.as_dict()
    return Gain(
        baseline=values, ratio=ratio, low=low, high=high, confidence=CONFIDENCE, cases=cases
    )


def size_ratio(old: Times, new: Times, workloads: Sequence[Workload]) -> float:
    return score(part_of(old, workloads)) / score(part_of(new, workloads))


def _may_be_faster(gain: Speed) -> str:
    ratio, low, high = (f"{x - 1:+.1%}" for x in gain)
    why = "the machine was too noisy to tell" if gain.high > _WORTH_KNOWING else "by too little"
    return f"may be faster ({ratio}, from {low} to {high}), but {why}"


def _break_tie(race: Race, ranked: Sequence[Config], mix: Mix) -> Config:
    """The leader, unless one that ties with it is far faster at guard sizes that bind."""
    leader = ranked[0]
    if not (mix.regression_sizes and mix.regression_sizes_bind):
        return leader
    leads = {x: speedup(race[x], race[leader], mix.scored) for x in ranked}
    tied = [x for x, y in leads.items() if y.low <= LEAST_GAIN and y.ratio <= 1 + LEAST_LOSS]
    regression_checks = [workload for size in mix.regression_sizes for workload in mix.at(size)]
    ratios = {x: size_ratio(race[leader].times, race[x].times, regression_checks) for x in tied}
    fastest = max(tied, key=lambda x: ratios[x])
    return fastest if ratios[fastest] >= _LEAST_GUARD_LEAD else leader
