"""Computes the speed of one config relative to another, with its confidence interval."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median, variance

from ..model.config import Config
from ..model.result import Gain
from ..model.score import part_of, score
from ..model.workload import Mix, Times, Workload
from ..timing.race import MIN_PROCESSES, Samples, Speed, speed

CONFIDENCE = 0.99
# Each sampling pass beyond the minimum is another chance of a false positive, so the up to five
# decisions of a final share the remaining 1%.
_CONFIDENCE_AFTER_EXTRA_PASSES = 0.998
# An imported sample has stalled if it exceeds the median by this many median absolute deviations,
# and also by this share of the median.
_STALL_DEVIATIONS = 10
_STALL_SHARE = 0.05

Race = Mapping[Config, Samples]


def speed_ratio(old: Times, new: Times, workloads: Sequence[Workload]) -> float:
    """Return the speed of `new` relative to `old` over `workloads`. Below 1 is a slowdown."""
    if len(workloads) == 1:  # The search checks the limit for each case of each config.
        return old[workloads[0]] / new[workloads[0]]
    return score(part_of(old, workloads)) / score(part_of(new, workloads))


def speedup(
    old: Samples, new: Samples, workloads: Sequence[Workload], confidence: float | None = None
) -> Speed:
    """Return the speed of `new` relative to `old`, which were timed side by side."""
    if old is new:
        return Speed(1, 1, 1)
    confidence = confidence or _confidence(old, workloads)
    return speed(_covering(old, workloads), _covering(new, workloads), workloads, confidence)


def unpaired_speedup(old: Sequence[float], new: Sequence[float]) -> Speed:
    """Return the ratio of the medians with Welch's interval, for samples that were not interleaved.

    Each side needs at least two samples.
    """
    ratio = median(old) / median(new)
    sides = [[math.log(ms) for ms in _without_stalls(samples)] for samples in (old, new)]
    squared_errors = [variance(logs) / len(logs) for logs in sides]
    total = sum(squared_errors)
    if not total:
        return Speed(ratio, ratio, ratio)
    from scipy import special  # It is slow to import, and most caches hold one sample a config.

    shares = zip(squared_errors, sides, strict=True)
    freedom = 1 / sum((error / total) ** 2 / (len(logs) - 1) for error, logs in shares)
    half_width = float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(total)
    middle = fmean(sides[0]) - fmean(sides[1])
    # Two wild samples can give a width whose exponential overflows.
    return Speed(ratio, math.exp(middle - half_width), math.exp(min(middle + half_width, 700)))


def ranking(race: Race, mix: Mix) -> list[Config]:
    """Return the configs of a race, fastest first by weighted geometric mean."""
    first = next(iter(race.values()))
    return sorted(
        race, key=lambda config: (-speedup(first, race[config], mix.scored).ratio, config)
    )


def gain(race: Race, baseline: Config, config: Config, workloads: Sequence[Workload]) -> Gain:
    """Return the gain over `baseline` in a race, in the form that a result stores."""
    old, new = race[baseline], race[config]
    ratio, low, high = speedup(old, new, workloads)
    return Gain(
        baseline=baseline.as_dict(),
        ratio=ratio,
        low=low,
        high=high,
        confidence=_confidence(old, workloads),
        cases=case_ratios(old.times, new.times, workloads),
    )


def case_ratios(old: Times, new: Times, workloads: Sequence[Workload]) -> dict[str, float]:
    """Return each weighted case's ratio of speeds, at the size where it is worst."""
    ratios: dict[str, float] = {}
    for workload in workloads:
        if workload.weight:
            name = workload.case.name
            ratios[name] = min(old[workload] / new[workload], ratios.get(name, math.inf))
    return ratios


def _confidence(samples: Samples, workloads: Sequence[Workload]) -> float:
    """Return the confidence of an interval over `workloads`, given how often they were timed."""
    process_count = sum(map(bool, _covering(samples, workloads).processes))
    return _CONFIDENCE_AFTER_EXTRA_PASSES if process_count > MIN_PROCESSES else CONFIDENCE


def _covering(samples: Samples, workloads: Sequence[Workload]) -> Samples:
    """Return only the batches that timed all of `workloads`. An extra pass may time just a few."""
    wanted = set(workloads)
    return Samples(
        [[batch for batch in batches if batch.keys() >= wanted] for batches in samples.processes]
    )


def _without_stalls(samples: Sequence[float]) -> list[float]:
    """Drop the samples in which the device stalled. One of them can hide any gain."""
    middle = median(samples)
    deviation = median(abs(ms - middle) for ms in samples)
    longest = middle + max(_STALL_DEVIATIONS * deviation, _STALL_SHARE * middle)
    return [ms for ms in samples if ms <= longest]
