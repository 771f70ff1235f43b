"""The choice, as pure functions over times."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..model.candidate import Candidate
from ..model.result import Gain
from ..model.score import part_of, score, slowdown, worst_case
from ..model.workload import Mix, Times, Workload, size_name
from .samples import CONFIDENCE, Samples, speedup

# Two runs on one card can disagree by about this much, which no interval within a run shows.
LEAST_GAIN = 1.003
# At a single size they disagree by more, mostly through where the state lands in memory. So a
# loss within this may be none, and one beyond it may be above 2% in the user's program.
LEAST_LOSS = 0.01
# How far behind the best a candidate may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03
# How much faster at the guard sizes a tied finalist must be to pass the leader. Most of those
# calls are shorter than the host's launch, which hides a small gain from the user's program.
_LEAST_GUARD_LEAD = 1.05

Race = Mapping[Candidate, Samples]


def contenders(scores: Mapping[Candidate, float], most: int) -> list[Candidate]:
    ranked = sorted(scores, key=lambda x: (scores[x], x.config))[:most]
    return [x for x in ranked if scores[x] <= scores[ranked[0]] * CONTENDER_MARGIN]


def ranking(race: Race) -> list[Candidate]:
    return sorted(race, key=lambda x: (statistics.fmean(race[x].log_scores), x.config))


def gain(race: Race, baseline: Candidate, candidate: Candidate, over: Sequence[Workload]) -> Gain:
    old, new = race[baseline].over(over), race[candidate].over(over)
    ratio, low, high = speedup(old, new)
    return Gain(
        baseline=baseline.config.as_dict(),
        ratio=ratio,
        low=low,
        high=high,
        confidence=CONFIDENCE,
        cases=case_ratios(old.times, new.times, over),
    )


def case_ratios(old: Times, new: Times, workloads: Sequence[Workload]) -> dict[str, float]:
    """For each case that counts, the old time over the new at its worst size."""
    ratios: dict[str, float] = {}
    for x in workloads:
        if x.weight:
            ratios[x.case.name] = min(old[x] / new[x], ratios.get(x.case.name, math.inf))
    return ratios


def size_ratio(old: Times, new: Times, workloads: Sequence[Workload]) -> float:
    return score(part_of(old, workloads)) / score(part_of(new, workloads))


def may_replace(old: Times, new: Times, mix: Mix, noise: Callable[[int], float]) -> bool:
    """From a few rounds, which can misjudge a size by `noise`: whether none that counts loses."""
    return all(
        slowdown(size_ratio(old, new, mix.at(size))) <= LEAST_LOSS + noise(size)
        for size in mix.counted_sizes
    )


def losses(old: Samples, new: Samples, mix: Mix, sizes: Iterable[int]) -> dict[int, float]:
    """The sizes at which `new` is slower beyond noise, each with its ratio of speeds."""
    changes = {x: speedup(old.over(mix.at(x)), new.over(mix.at(x))) for x in sizes}
    return {
        size: x.ratio
        for size, x in changes.items()
        if x.high < 1 and slowdown(x.ratio) > LEAST_LOSS
    }


def objection(
    new: Samples, references: Sequence[Samples], mix: Mix, max_regression: float | None
) -> str | None:
    """Why `new` may not replace the first of the references, however much it gains.

    Losses within noise could add up over several runs. So where `new` is slower than a later
    reference, the default, it must at least not be slower than the first.
    """
    old = references[0]
    lost = losses(old, new, mix, mix.binding_sizes)
    for other in references[1:]:
        behind = losses(other, new, mix, mix.binding_sizes)
        lost |= {x: y for x, y in behind.items() if size_ratio(old.times, new.times, mix.at(x)) < 1}
    if lost:
        size = min(lost, key=lambda size: lost[size])
        return f"slows calls of {size_name(size)} by {slowdown(lost[size]):.1%}"
    case, ratio = worst_case(case_ratios(old.times, new.times, mix.scored))
    if max_regression is not None and 100 * slowdown(ratio) > max_regression:
        return f"slows {case} by {slowdown(ratio):.1%} (--tune-max-regression)"
    return None


def decide(race: Race, baseline: Candidate | None, mix: Mix) -> tuple[Candidate, str]:
    """The candidate to use, and why. The baseline stays unless it is beaten beyond noise."""
    ranked = ranking(race)
    if baseline is None:
        return ranked[0], "It is the fastest finalist; there is no incumbent to compare it with."
    gains = {x: speedup(race[baseline], race[x]) for x in ranked[: ranked.index(baseline)]}
    if better := [x for x, found in gains.items() if found.low > LEAST_GAIN]:
        chosen = _break_tie(race, better, mix)
        decision = f"It beats {baseline} by a factor of {gains[chosen].ratio:.3f}."
        if chosen != better[0]:
            decision += f" {better[0]} ties with it, but is slower at the guard sizes."
        return chosen, decision
    reasons = (f"the gain of {x}, {found.ratio:.4f}, is within noise" for x, found in gains.items())
    return baseline, f"{baseline} stays: {next(reasons, 'no finalist is faster')}."


def _break_tie(race: Race, ranked: Sequence[Candidate], mix: Mix) -> Candidate:
    """The leader, unless one that ties with it is far faster at guard sizes that bind."""
    leader = ranked[0]
    if not (mix.guards and mix.guards_bind):
        return leader
    leads = {x: speedup(race[x], race[leader]) for x in ranked}
    tied = [x for x, y in leads.items() if y.low <= LEAST_GAIN and y.ratio <= 1 + LEAST_LOSS]
    guarding = [workload for size in mix.guards for workload in mix.at(size)]
    ratios = {x: size_ratio(race[leader].times, race[x].times, guarding) for x in tied}
    fastest = max(tied, key=lambda x: ratios[x])
    return fastest if ratios[fastest] >= _LEAST_GUARD_LEAD else leader
