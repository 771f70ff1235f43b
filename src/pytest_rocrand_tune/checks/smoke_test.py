"""The cheap checks that every candidate must pass before its time counts."""

from collections.abc import Iterable

from ..device.driver import Driver
from ..device.library import Instance, Runnable
from ..model.result import Check
from ..model.workload import Case, Request, timed_request
from . import sampling, statistics, structure
from .calls import Scope, Twins, compare, derive_seed, whole_rounds
from .edges import check_whole_call
from .expectation import bits_per_word, expectation
from .verdicts import has_failed

_MIN_VALUES = 2**17  # This is enough to see a standard deviation that is 2% off.
_MIN_ROUNDS = 2


class SmokeTest:
    """The suite that checks one small sample of each case, and each call that will be timed."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._driver, self._target, self._scope = driver, target, scope
        seed = derive_seed(scope.seed)
        self._twins = Twins.create(driver, target, seed)
        # The timed calls advance only one generator. That can be a twin only if no case follows.
        self._for_timed_calls = target.create(seed) if len(scope.cases) > 1 else self._twins.first

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        # All cases use the same streams, so one search for shared streams is enough.
        find_repeats = case == richest_case(self._scope.cases)
        checks = self._check_sample(timed_request(case), find_repeats=find_repeats)
        for workload in self._scope.timed:  # A kernel that stops early would look fast.
            if workload.case == case and not has_failed(checks):
                checks += check_whole_call(self._driver, self._for_timed_calls, workload)
        return checks

    def close(self) -> None:
        """Destroy the suite's generators."""
        if self._for_timed_calls is not self._twins.first:
            self._for_timed_calls.close()
        self._twins.close()

    def _check_sample(self, request: Request, *, find_repeats: bool) -> list[Check]:
        """Run the exact checks on one sample, and check its moments if those pass."""
        driver, target = self._driver, self._target
        layout = self._twins.layout(request)
        round_bytes = layout.round_bytes
        count = whole_rounds(request, round_bytes, _MIN_ROUNDS, _MIN_VALUES)
        rounds = sampling.rounds_for_repeats(request, round_bytes, starts=1) if find_repeats else 0
        sample = self._twins.draw(request, whole_rounds(request, round_bytes, rounds, count))

        checks = []
        if find_repeats:
            checks.append(sampling.find_shared_streams(driver, sample, layout, round_bytes, 1))
        checks += structure.twin_calls(compare(driver, sample), str(sample))
        expected = expectation(request)
        summary = driver.summarize(sample.first, request.case, count, expected)
        checks.append(sampling.check_range(driver, sample, summary, expected))
        if has_failed(checks):
            return structure.without_symptoms(checks)

        allowance = statistics.allowance_for(target.generator.deviations, request)

        def evaluate(bit_zero: float) -> list[Check]:
            with_bias = expectation(request, bit_zero)
            new_summary = driver.summarize(sample.first, request.case, count, with_bias)
            return [statistics.moments(new_summary, with_bias, allowance)]

        def resample(instance: Instance) -> list[Check]:
            instance.generate(request, sample.first, count)
            return sampling.allowing_biased_bit_zero(target, evaluate)

        moments = [statistics.moments(summary, expected, allowance)]
        if has_failed(moments):
            moments = sampling.allowing_biased_bit_zero(target, evaluate)
        return sampling.confirm(moments, target, self._scope.seed, resample)


def richest_case(cases: Iterable[Case]) -> Case:
    """Pick the case with the most entropy per word, and prefer `uint32` in a tie."""
    return max(cases, key=lambda case: (bits_per_word(timed_request(case)), case.type == "uint32"))
