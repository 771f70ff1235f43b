"""The cheap checks that every candidate passes before its time counts."""

from collections.abc import Iterable

from ..device.driver import Driver
from ..device.library import Instance, Runnable
from ..model.result import Check
from ..model.workload import Case, Request, timed_request
from . import sampling, statistics, structure
from .calls import Scope, Twins, compare, derive_seed, whole_rounds
from .edges import check_whole_call
from .expectation import bits_per_word, expectation
from .statistics import allowance_for

_VALUES = 2**17  # enough to see a deviation that is 2% off
_ROUNDS = 2


class SmokeTest:
    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._driver, self._target, self._scope = driver, target, scope
        self._twins = Twins.create(driver, target, derive_seed(scope.seed))
        # The timed calls are made on one generator, which then cannot be a twin any more.
        self._alone = (
            target.create(derive_seed(scope.seed)) if scope.cases[1:] else self._twins.first
        )

    def run(self, case: Case) -> list[Check]:
        # The cases share their streams, so one search for shared ones will do.
        scope = self._scope
        find_repeats = case == richest_case(scope.cases)
        checks = _screen_case(
            self._twins, self._target, timed_request(case), scope.seed, find_repeats
        )
        for workload in scope.timed:  # a kernel that stops early would be fast
            if workload.case == case and not structure.has_failed(checks):
                checks += check_whole_call(self._driver, self._alone, workload)
        return checks

    def close(self) -> None:
        if self._alone is not self._twins.first:
            self._alone.close()
        self._twins.close()


def richest_case(cases: Iterable[Case]) -> Case:
    """The one whose words hold the most chance."""
    return max(cases, key=lambda x: (bits_per_word(timed_request(x)), x.type == "uint32"))


def _screen_case(
    twins: Twins, target: Runnable, request: Request, seed: int, find_repeats: bool
) -> list[Check]:
    driver, layout = twins.driver, twins.layout(request)
    expected = expectation(request)
    allowance = allowance_for(target.generator.deviations, request)
    covered = whole_rounds(request, layout.round_bytes, _ROUNDS, _VALUES)
    rows = sampling.rows_for_repeats(request, layout.round_bytes, 1)[1] if find_repeats else 0
    sample = twins.draw(request, whole_rounds(request, layout.round_bytes, rows, covered))

    checks = (
        [sampling.find_shared_streams(driver, sample, layout, layout.round_bytes, 1)]
        if find_repeats
        else []
    )
    checks += structure.twin_calls(compare(driver, sample), str(sample))
    summary = driver.summarize(sample.first, request.case, covered, expected)
    checks.append(sampling.check_range(driver, sample, summary, expected))
    if structure.has_failed(checks):
        return structure.without_symptoms(checks)

    def judge(bit_zero: float) -> list[Check]:
        shifted = expectation(request, bit_zero)
        summary = driver.summarize(sample.first, request.case, covered, shifted)
        return [statistics.moments(summary, shifted, allowance)]

    def resample(instance: Instance) -> list[Check]:
        instance.generate(request, sample.first, covered)
        return sampling.with_quirks_permitted(target, judge)

    moments = [statistics.moments(summary, expected, allowance)]
    if structure.has_failed(moments):
        moments = sampling.with_quirks_permitted(target, judge)
    return sampling.confirm(moments, target, seed, resample)
