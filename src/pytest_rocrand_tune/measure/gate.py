"""Whether a change is slower than its base. It measures until the answer is clear, or gives up."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence

from ..model.comparison import Speed, Verdict
from ..model.score import slowdown
from ..model.workload import Workload
from .samples import CONFIDENCE, Samples

# After so many batches in all, the workloads that are clear are not timed any more. On an H200
# the ratios of single batches scatter by 1% to 2%, which takes from 24 to 54 of them.
LOOKS = (24, 36, 54, 88, 144)
_AGREEING_RACES = 2  # in a row, before a difference stands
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
    """Times each difference in further races, and widens its interval to span all of theirs.

    A race that refutes one shows that it is a matter of chance, so the count starts again.
    """
    speeds, agreeing = dict(speeds), 0
    for start in races:
        differing = [workload for workload, speed in speeds.items() if speed["verdict"] != "same"]
        if not differing or agreeing == _AGREEING_RACES:
            break
        agreeing += 1
        for workload, new in compare_speeds(start(), differing, limit, comparisons).items():
            old = speeds[workload]
            lows, highs = (old["low"], new["low"]), (old["high"], new["high"])
            batches = old["batches"] + new["batches"]
            speeds[workload] = _judge(min(lows), max(highs), limit, batches)
            if max(lows) > min(highs) and new["verdict"] != old["verdict"]:
                agreeing = 0
    return speeds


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
