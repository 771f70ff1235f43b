"""The cheap checks that every candidate passes before its time counts."""

from collections.abc import Iterable, Sequence

from ..device.library import Instance
from ..model.candidate import Target
from ..model.result import Check
from ..model.workload import Case, Request, Workload, timed_request
from . import sampling, statistics, structure
from .calls import Twins, compare, whole_rounds
from .edges import check_whole_call
from .expectation import bits_per_word, expectation
from .statistics import allowance_for

_VALUES = 2**17  # enough to see a deviation that is 2% off
_ROUNDS = 2


def screen(
    twins: Twins, target: Target, workloads: Sequence[Workload], seed: int
) -> tuple[Case, list[Check]] | None:
    """The first case that fails, with its failed checks."""
    # The cases share their streams, so one search for shared ones, where it is cheapest, will do.
    requests = dict.fromkeys(timed_request(workload.case) for workload in workloads)
    richest = timed_request(richest_case(x.case for x in requests))
    for request in sorted(requests, key=lambda x: x != richest):
        checks = _screen_case(twins, target, request, seed, find_repeats=request == richest)
        if failed := [check for check in checks if check["verdict"] == "fail"]:
            return request.case, failed
    # A kernel that stops early would be fast. These calls are made on one twin only, and so last.
    for workload in workloads:
        checks = check_whole_call(twins.driver, twins.first, workload)
        if failed := [check for check in checks if check["verdict"] == "fail"]:
            return workload.case, failed
    return None


def richest_case(cases: Iterable[Case]) -> Case:
    """The one whose words hold the most chance."""
    return max(cases, key=lambda x: (bits_per_word(timed_request(x)), x.type == "uint32"))


def _screen_case(
    twins: Twins, target: Target, request: Request, seed: int, find_repeats: bool
) -> list[Check]:
    driver, layout = twins.driver, twins.layout(request)
    expected = expectation(request)
    allowance = allowance_for(target.generator.quirks, request)
    judged = whole_rounds(request, layout.round_bytes, _ROUNDS, _VALUES)
    rows = sampling.rows_for_repeats(request, layout.round_bytes, 1)[1] if find_repeats else 0
    sample = twins.draw(request, whole_rounds(request, layout.round_bytes, rows, judged))

    checks = (
        [sampling.find_shared_streams(driver, sample, layout, layout.round_bytes, 1)]
        if find_repeats
        else []
    )
    checks += structure.twin_calls(compare(driver, sample), str(sample))
    summary = driver.summarize(sample.first, request.case, judged, expected)
    checks.append(sampling.check_range(driver, sample, summary, expected))
    if structure.has_failed(checks):
        return structure.without_symptoms(checks)

    def judge(bit_zero: float) -> list[Check]:
        shifted = expectation(request, bit_zero)
        summary = driver.summarize(sample.first, request.case, judged, shifted)
        return [statistics.moments(summary, shifted, allowance)]

    def resample(instance: Instance) -> list[Check]:
        instance.generate(request, sample.first, judged)
        return sampling.with_quirks_permitted(target, judge)

    moments = [statistics.moments(summary, expected, allowance)]
    if structure.has_failed(moments):
        moments = sampling.with_quirks_permitted(target, judge)
    return sampling.confirm(moments, target, seed, resample)
