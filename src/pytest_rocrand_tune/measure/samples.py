"""Times from an interleaved measurement, and what they say of two candidates."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scipy import special

from ..model.score import score
from ..model.workload import Rounds, Times, Workload

CONFIDENCE = 0.99


def medians(rounds: Rounds) -> Times:
    return {workload: statistics.median(ms) for workload, ms in rounds.items()}


@dataclass(frozen=True)
class Samples:
    """One candidate's rounds, batch by batch."""

    batches: Sequence[Rounds]

    def over(self, workloads: Sequence[Workload]) -> "Samples":
        """Only these workloads, with their own weights, from the batches that have them."""
        return Samples([{x: y[x] for x in workloads} for y in self.batches if workloads[0] in y])

    def of(self, workload: Workload) -> list[float]:
        return [ms for batch in self.batches for ms in batch.get(workload, ())]

    @cached_property
    def times(self) -> Times:
        return medians({workload: self.of(workload) for workload in self.batches[0]})

    @cached_property
    def log_scores(self) -> list[float]:
        return [math.log(score(medians(batch))) for batch in self.batches]


class Speedup(NamedTuple):
    """An old time over a new one, and the ends of its confidence interval."""

    ratio: float
    low: float
    high: float


def speedup(old: Samples, new: Samples) -> Speedup:
    """From batch-by-batch differences, so that a drift which both candidates met cancels."""
    differences = [a - b for a, b in zip(old.log_scores, new.log_scores, strict=True)]
    return mean_speedup(differences, CONFIDENCE)


def mean_speedup(logs: Sequence[float], confidence: float) -> Speedup:
    """With Student's interval, from the logarithms of independent ratios."""
    mean = statistics.fmean(logs)
    quantile = float(special.stdtrit(len(logs) - 1, (1 + confidence) / 2))
    reach = quantile * statistics.stdev(logs) / math.sqrt(len(logs))
    return Speedup(math.exp(mean), math.exp(mean - reach), math.exp(mean + reach))
