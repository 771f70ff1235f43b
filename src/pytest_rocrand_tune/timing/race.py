"""A race's plan, its samples, and the one rule that says which of two candidates is faster.

Where code and data lie in memory can favour a candidate for a whole process, and nothing within
that process shows it. On an H200 that is 8% for mt19937's normals. So a process counts as one
observation, however many batches it timed, and an interval takes several processes.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.workload import Rounds, Times, Workload

LEAST_PROCESSES = 4
_TRIMMED = 0.2  # of a process's batches at each end, so that a neighbour's burst does not count


class SamplingPass(NamedTuple):
    """What is timed before a race asks whether to go on."""

    batches: int  # each has new generators, and of each its median counts
    rounds: int  # in a batch; a round times each workload once


@dataclass(frozen=True)
class Stage:
    name: str  # under which its time is recorded
    passes: Sequence[SamplingPass]
    has_new_processes: bool = False  # one for each look; without them, a race can only rank


class Speed(NamedTuple):
    """An old time over a new one, and the ends of its interval. Below 1 is a slowdown."""

    ratio: float
    low: float = 0.0
    high: float = math.inf


@dataclass
class Samples:
    """One candidate's rounds: for each process, a list of batches."""

    processes: list[list[Rounds]] = field(default_factory=list)

    @property
    def times(self) -> Times:
        workloads = {x: None for batches in self.processes for batch in batches for x in batch}
        return {workload: statistics.median(self.of(workload)) for workload in workloads}

    def of(self, workload: Workload) -> list[float]:
        return [ms for batch in self.batches(workload) for ms in batch[workload]]

    def batches(self, workload: Workload) -> list[Rounds]:
        return [batch for batches in self.processes for batch in batches if workload in batch]


def gpu_noise(size: int) -> float:
    """Of the few rounds of a first pass."""
    return 0.008 if size >= 64 * 2**20 else 0.015


def speed(old: Samples, new: Samples, workloads: Sequence[Workload], confidence: float) -> Speed:
    """Over workloads that were timed together, by their weights.

    The ratios are taken batch by batch, so that a drift which both candidates met cancels. The
    interval is Student's, over the processes.
    """
    if old is new:
        return Speed(1, 1, 1)
    logs = []
    for olds, news in zip(old.processes, new.processes, strict=True):
        pairs = [pair for pair in zip(olds, news, strict=True) if workloads[0] in pair[0]]
        if ratios := sorted(_log_ratio(*pair, workloads) for pair in pairs):
            cut = round(_TRIMMED * len(ratios))
            logs.append(statistics.fmean(ratios[cut : len(ratios) - cut]))
    mean = statistics.fmean(logs)
    if len(logs) < LEAST_PROCESSES:
        return Speed(math.exp(mean))
    from scipy import special  # slow to import, and `generate` needs no interval

    quantile = float(special.stdtrit(len(logs) - 1, (1 + confidence) / 2))
    reach = quantile * statistics.stdev(logs) / math.sqrt(len(logs))
    return Speed(math.exp(mean), math.exp(mean - reach), math.exp(mean + reach))


def _log_ratio(old: Rounds, new: Rounds, workloads: Sequence[Workload]) -> float:
    logs = [math.log(statistics.median(old[x]) / statistics.median(new[x])) for x in workloads]
    return statistics.fmean(logs, [workload.weight for workload in workloads])
