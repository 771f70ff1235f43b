"""Whether a change is slower than its base. It measures until the answer is clear, or gives up."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence

from ..model.comparison import Speed, Verdict
from ..model.score import slowdown
from ..model.workload import Workload
from .samples import CONFIDENCE, Samples, mean_speedup

# After so many batches in all, the workloads that are clear are not timed any more. On an H200
# the ratios of single batches scatter by 1% to 2%, which takes from 24 to 54 of them.
LOOKS = (24, 36, 54, 88, 144)
# Where code and data lie in memory can favour one side for a whole process. On an H200, the ratios
# of mt19937's normals at 16 MiB scatter by 8% between processes, so a few may agree by chance.
_LEAST_RACES = 4
_CONFIDENCE_BETWEEN_RACES = 0.999
# Two builds of the same code can differ by about this much, however long they are timed.
_SAME_WITHIN = 0.01
_TRIMMED = 0.2  # of the batches at each end, so that a neighbour's burst does not count

# Times the base and the change at these workloads, interleaved, for so many batches.
Race = Callable[[Sequence[Workload], int], tuple[Samples, Samples]]


def compare_speeds(
    race: Race, workloads: Sequence[Workload], limit: float, comparisons: int
) -> dict[Workload, Speed]:
    """`limit` is a share. All the intervals of a run's `comparisons` hold together."""
    risk = (1 - CONFIDENCE) / (comparisons * len(LOOKS))
    logs: dict[Workload, list[float]] = {workload: [] for workload in workloads}
    speeds: dict[Workload, Speed] = {}
    unclear = list(workloads)
    for batches in LOOKS:
        if not unclear:
            break
        base, change = race(unclear, batches - len(logs[unclear[0]]))
        for workload in unclear:
            for old, new in zip(base.batches, change.batches, strict=True):
                ratio = statistics.median(old[workload]) / statistics.median(new[workload])
                logs[workload].append(math.log(ratio))
            speeds[workload] = _judge(*_interval(logs[workload], risk), limit, batches)
        unclear = [workload for workload in unclear if speeds[workload]["is_unclear"]]
    return speeds


def confirm(
    speeds: dict[Workload, Speed],
    races: Iterable[Callable[[], Race]],
    limit: float,
    comparisons: int,
) -> dict[Workload, Speed]:
    """Times each difference in further races, until one refutes it or they agree well enough.

    Its interval is only ever widened, so no new difference can come of this.
    """
    speeds = dict(speeds)
    doubted = {x: [speed] for x, speed in speeds.items() if speed["verdict"] != "same"}
    for start in races:
        if not doubted:
            break
        for workload, new in compare_speeds(start(), list(doubted), limit, comparisons).items():
            found = doubted[workload]
            found.append(new)
            first = found[0]
            if new["verdict"] != first["verdict"]:
                speeds[workload] = _widened(found, (new["low"], new["high"]), limit)
                del doubted[workload]
            elif len(found) >= _LEAST_RACES:
                speeds[workload] = wide = _widened(found, _between_races(found), limit)
                if _says(wide) == _says(first):
                    del doubted[workload]
    return speeds


def _says(speed: Speed) -> tuple[Verdict, bool]:
    return speed["verdict"], speed["is_too_slow"]


def _widened(found: Sequence[Speed], ends: tuple[float, float], limit: float) -> Speed:
    """The mean of the races, in the first one's interval as far out as `ends`."""
    ratio = statistics.geometric_mean(speed["ratio"] for speed in found)
    spanned = (found[0]["low"], found[0]["high"], ratio, *ends)
    speed = _judge(min(spanned), max(spanned), limit, sum(x["batches"] for x in found))
    return speed | {"ratio": ratio}


def _between_races(found: Sequence[Speed]) -> tuple[float, float]:
    mean = mean_speedup([math.log(speed["ratio"]) for speed in found], _CONFIDENCE_BETWEEN_RACES)
    return mean.low, mean.high


def _interval(logs: Sequence[float], risk: float) -> tuple[float, float]:
    from scipy.stats import mstats  # half a second, which the other modes need not pay

    low, high = mstats.trimmed_mean_ci(logs, (_TRIMMED, _TRIMMED), alpha=risk)
    return math.exp(low), math.exp(high)


def _judge(low: float, high: float, limit: float, batches: int) -> Speed:
    least, most = slowdown(high), slowdown(low)
    verdict: Verdict = "same"
    if least > min(limit, _SAME_WITHIN):
        verdict = "slower"
    elif low > 1 + _SAME_WITHIN:
        verdict = "faster"
    return Speed(
        ratio=math.sqrt(low * high),
        low=low,
        high=high,
        verdict=verdict,
        is_too_slow=least > limit,
        is_unclear=least <= limit < most,
        batches=batches,
    )
