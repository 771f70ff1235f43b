"""The plan and the samples of a race, in which candidates are timed side by side.

The addresses of code and data can favour one candidate for the whole life of a process, and nothing
within that process shows it. On an H200 the bias reaches 8% for mt19937's normals. So a process
counts as one observation, however many batches it timed, and a confidence interval needs several
processes.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.workload import Rounds, Times, Workload

MIN_PROCESSES = 4
# This share of a process's batches is dropped at each end, to ignore bursts of other programs.
_TRIMMED_SHARE = 0.2


class SamplingPass(NamedTuple):
    """The amount of timing that a race does before it asks whether to continue."""

    batches: int  # Each batch creates new generators, and contributes its median.
    rounds: int  # in a batch; a round times each workload once


@dataclass(frozen=True)
class Stage:
    """The sampling passes of one race."""

    name: str  # the key in a result's `seconds` under which its duration is recorded
    passes: Sequence[SamplingPass]
    # Whether each pass gets a new process. Without that, a race gives a ranking but no interval.
    has_new_processes: bool = False


class Speed(NamedTuple):
    """An old time divided by a new one, with its confidence interval. Below 1 is a slowdown."""

    ratio: float
    low: float = 0.0
    high: float = math.inf


@dataclass
class Samples:
    """One candidate's measured times, as a list of batches for each process."""

    processes: list[list[Rounds]] = field(default_factory=list)

    @property
    def times(self) -> Times:
        """Return the median time of each workload."""
        measured: Rounds = {}
        for batch in itertools.chain(*self.processes):
            for workload, rounds in batch.items():
                measured.setdefault(workload, []).extend(rounds)
        return {workload: statistics.median(rounds) for workload, rounds in measured.items()}

    def of(self, workload: Workload) -> list[float]:
        """Return every time that was measured for `workload`, in milliseconds."""
        return [ms for batch in self.batches(workload) for ms in batch[workload]]

    def batches(self, workload: Workload) -> list[Rounds]:
        """Return the batches in which `workload` was timed."""
        return [batch for batches in self.processes for batch in batches if workload in batch]


def gpu_noise(size: int) -> float:
    """Return the relative timing error to expect on a GPU during the search."""
    return 0.008 if size >= 64 * 2**20 else 0.015


def speed(old: Samples, new: Samples, workloads: Sequence[Workload], confidence: float) -> Speed:
    """Return the weighted geometric mean of `old` over `new`, for workloads timed together.

    The ratios are taken batch by batch, so that a drift which affects both candidates cancels. The
    interval is Student's t interval over the processes, and is unbounded if there are too few.
    """
    if old is new:
        return Speed(1, 1, 1)
    process_means = []
    for old_batches, new_batches in zip(old.processes, new.processes, strict=True):
        log_ratios = sorted(
            _log_ratio(old_batch, new_batch, workloads)
            for old_batch, new_batch in zip(old_batches, new_batches, strict=True)
            if workloads[0] in old_batch
        )
        if log_ratios:
            cut = round(_TRIMMED_SHARE * len(log_ratios))
            process_means.append(statistics.fmean(log_ratios[cut : len(log_ratios) - cut]))
    mean = statistics.fmean(process_means)
    count = len(process_means)
    if count < MIN_PROCESSES:
        return Speed(math.exp(mean))
    from scipy import special  # It is slow to import, and `generate` needs no interval.

    quantile = float(special.stdtrit(count - 1, (1 + confidence) / 2))
    half_width = quantile * statistics.stdev(process_means) / math.sqrt(count)
    return Speed(math.exp(mean), math.exp(mean - half_width), math.exp(mean + half_width))


def _log_ratio(old: Rounds, new: Rounds, workloads: Sequence[Workload]) -> float:
    """Return the weighted mean of the logarithms of one batch's ratios of median times."""
    logs = [
        math.log(statistics.median(old[workload]) / statistics.median(new[workload]))
        for workload in workloads
    ]
    return statistics.fmean(logs, [workload.weight for workload in workloads])
