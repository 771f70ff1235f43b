"""The one score by which times are compared, and the one slowdown that is worth a word."""

import math
from collections.abc import Iterable, Mapping

from .result import CaseTime
from .workload import Times, Workload

GIB = 2**30
NOTABLE_SLOWDOWN = 0.02


def score(times: Mapping[Workload, float]) -> float:
    """The weighted geometric mean of milliseconds per GiB."""
    return _mean((ms / workload.bytes, workload.weight) for workload, ms in times.items())


def part_of(times: Mapping[Workload, float], workloads: Iterable[Workload]) -> Times:
    """The times of `workloads`, which bring their own weights."""
    return {workload: times[workload] for workload in workloads}


def score_of(cases: Mapping[str, CaseTime]) -> float:
    """The same for stored cases, which all weigh alike."""
    return _mean((case["ms"] / case["bytes"], 1.0) for case in cases.values())


def _mean(weighted: Iterable[tuple[float, float]]) -> float:
    logs, weights = zip(*((math.log(x), weight) for x, weight in weighted), strict=True)
    total = math.fsum(log * weight for log, weight in zip(logs, weights, strict=True))
    return GIB * math.exp(total / math.fsum(weights))


def gigabytes_per_second(score: float) -> float:
    return GIB / score / 1e6


def slowdown(ratio: float) -> float:
    """The share by which a time grows, for a ratio of speeds; negative for a gain."""
    return 1 / ratio - 1


def is_notable(ratio: float | None) -> bool:
    return ratio is not None and slowdown(ratio) > NOTABLE_SLOWDOWN


def worst_case(ratios: Mapping[str, float]) -> tuple[str, float]:
    """The case that loses most, or gains least, and its ratio of speeds."""
    return min(ratios.items(), key=lambda case: case[1])
