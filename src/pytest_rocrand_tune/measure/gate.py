"""Whether a change is slower than its base. It measures until the answer is clear, or gives up."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence

from ..model.comparison import Speed, Verdict
from ..model.score import slowdown
from ..model.workload import Workload
from .samples import CONFIDENCE, Samples

# After so many batches in all, the workloads that are clear are not timed any more.
LOOKS = (16, 48, 144)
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
            speeds[workload] = _judge(logs[workload], limit, risk)
        unclear = [workload for workload in unclear if speeds[workload]["is_unclear"]]
    return speeds


def confirm(
    speeds: dict[Workload, Speed],
    races: Iterable[Callable[[], Race]],
    limit: float,
    comparisons: int,
) -> dict[Workload, Speed]:
    """A slowdown stands only if each of these further races shows it too. If not, it is unclear."""
    speeds = dict(speeds)
    for start in races:
        if slow := [workload for workload, speed in speeds.items() if speed["is_too_slow"]]:
            for workload, again in compare_speeds(start(), slow, limit, comparisons).items():
                if not again["is_too_slow"]:
                    speeds[workload] = again | {"is_unclear": True}
    return speeds


def _judge(logs: Sequence[float], limit: float, risk: float) -> Speed:
    from scipy.stats import mstats  # half a second, which the other modes need not pay

    low, high = map(math.exp, mstats.trimmed_mean_ci(logs, (_TRIMMED, _TRIMMED), alpha=risk))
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
        batches=len(logs),
    )
