"""Defines the score by which times are compared: their weighted geometric mean per GiB."""

import math
from collections.abc import Iterable, Mapping

from .result import CaseTime
from .workload import Times, Workload

GIB = 2**30
NOTABLE_SLOWDOWN = 0.02


def score(times: Mapping[Workload, float]) -> float:
    """Return the weighted geometric mean of milliseconds per GiB. Lower is better."""
    return _geometric_mean_per_gib(
        (ms / workload.bytes, workload.weight) for workload, ms in times.items()
    )


def part_of(times: Mapping[Workload, float], workloads: Iterable[Workload]) -> Times:
    """Return the times of `workloads` only, under the weights that `workloads` carry."""
    return {workload: times[workload] for workload in workloads}


def score_of_cases(cases: Mapping[str, CaseTime]) -> float:
    """Return the score of a result's `cases`, which all have the same weight."""
    return _geometric_mean_per_gib((case["ms"] / case["bytes"], 1.0) for case in cases.values())


def _geometric_mean_per_gib(weighted_ms_per_byte: Iterable[tuple[float, float]]) -> float:
    """Return the weighted geometric mean of (time per byte, weight) pairs, scaled to a GiB."""
    pairs = list(weighted_ms_per_byte)
    weighted_logs = math.fsum(math.log(ms_per_byte) * weight for ms_per_byte, weight in pairs)
    total_weight = math.fsum(weight for _, weight in pairs)
    return GIB * math.exp(weighted_logs / total_weight)


def gigabytes_per_second(score: float) -> float:
    return GIB / score / 1e6


def slowdown(ratio: float) -> float:
    """Convert a ratio of speeds into the share by which the time grows. A gain is negative."""
    return 1 / ratio - 1


def is_notable(ratio: float | None) -> bool:
    """Return True if a ratio of speeds is a slowdown large enough to report."""
    return ratio is not None and slowdown(ratio) > NOTABLE_SLOWDOWN


def worst_case(ratios: Mapping[str, float]) -> tuple[str, float]:
    """Return the case that loses most, or gains least, with its ratio of speeds."""
    return min(ratios.items(), key=lambda case: case[1])
