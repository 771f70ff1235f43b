"""The choice, as pure functions over times."""

import statistics
from collections.abc import Mapping

from ..model.candidate import Candidate
from ..model.result import Gain
from ..model.score import slowdown, worst_case
from .samples import CONFIDENCE, Samples, case_ratios, speedup

# Two runs on one card can disagree by about this much, which no interval within a run shows.
LEAST_GAIN = 1.003
# How far behind the best a candidate may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03

Race = Mapping[Candidate, Samples]


def contenders(scores: Mapping[Candidate, float], most: int) -> list[Candidate]:
    ranked = sorted(scores, key=lambda x: (scores[x], x.config))[:most]
    return [x for x in ranked if scores[x] <= scores[ranked[0]] * CONTENDER_MARGIN]


def ranking(race: Race) -> list[Candidate]:
    return sorted(race, key=lambda x: (statistics.fmean(race[x].log_scores), x.config))


def gain(race: Race, baseline: Candidate, candidate: Candidate) -> Gain:
    old, new = race[baseline], race[candidate]
    ratio, low, high = speedup(old, new)
    return Gain(
        baseline=baseline.config.as_dict(),
        ratio=ratio,
        low=low,
        high=high,
        confidence=CONFIDENCE,
        cases=case_ratios(old.times, new.times),
    )


def decide(
    race: Race, baseline: Candidate | None, max_regression: float | None
) -> tuple[Candidate, str]:
    """The candidate to use, and why. The baseline stays unless it is beaten beyond noise."""
    ranked = ranking(race)
    if baseline is None:
        return ranked[0], "It is the fastest finalist; there is no incumbent to compare it with."
    objections = []
    for candidate in ranked[: ranked.index(baseline)]:
        found = gain(race, baseline, candidate)
        case, ratio = worst_case(found["cases"])
        if found["low"] <= LEAST_GAIN:
            objections.append(f"the gain of {candidate}, {found['ratio']:.4f}, is within noise")
        elif max_regression is not None and 100 * slowdown(ratio) > max_regression:
            loss = f"{slowdown(ratio):.1%}"
            objections.append(f"{candidate} slows {case} by {loss} (--tune-max-regression)")
        else:
            return candidate, f"It beats {baseline} by a factor of {found['ratio']:.3f}."
    return baseline, f"{baseline} stays: {next(iter(objections), 'no finalist is faster')}."
