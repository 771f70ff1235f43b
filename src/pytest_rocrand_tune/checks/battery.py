"""The full test battery, which runs on the recommended config and on the current config.

Seeding can take seconds, so one pair of generators serves all cases until a check fails.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property

from ..device.driver import Driver
from ..device.library import Instance, Layout, Runnable
from ..model.result import Check
from ..model.workload import Case, Request
from . import edges, sampling, sequence, statistics, structure
from .calls import (
    Sample,
    Scope,
    Twins,
    battery_requests,
    compare,
    derive_seed,
    divide_up,
    sample_values,
    whole_rounds,
)
from .expectation import expectation
from .seeds import check_offsets, check_seeds
from .structure import TWIN_CHECKS
from .verdicts import conclude, exact, has_failed, under

_WINDOW_STARTS = 3
# A bit that is set a third of the time stays clear for this many words in one of 10^14 threads.
_STUCK_WORDS = 80
# The types that get a call for more than 2^32 values. With bytes, the length passes 2^32 in the
# least memory. With words, the number of stores passes 2^32 as well.
_LONG_CALL_TYPES = {
    "cpu": ["uint8"],
    "emulated": ["uint8"],
    "amd": ["uint8", "uint32"],
    "nvidia": ["uint8", "uint32"],
}


class Battery:
    """The suite that checks each case's output, and the generator's seeds and offsets."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self.target, self.scope, self._driver = target, scope, driver
        self._min_values = sample_values(target.platform)
        self._twins: Twins | None = None

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        return self.run_requests(battery_requests(case))

    def run_requests(self, requests: list[Request]) -> list[Check]:
        """Check some requests of one case. Only the first request gets every check."""
        case = requests[0].case
        generator_checks = self._generator_checks
        checks = conclude(self._check_requests(self._open(), requests), self.target, case)
        if has_failed(checks, *TWIN_CHECKS, "continuation", "stream"):
            self.close()  # The twins may no longer be in the same state.
        elif self._has_long_call(case):
            checks += self._check_long_call(case)
        return [*checks, *generator_checks]

    def close(self) -> None:
        """Destroy the twins. The next case creates new ones."""
        if self._twins:
            self._twins.close()
        self._twins = None

    def _open(self) -> Twins:
        if self._twins is None:
            self._twins = Twins.create(self._driver, self.target, derive_seed(self.scope.seed))
        return self._twins

    @cached_property
    def _generator_checks(self) -> list[Check]:
        """Check seeds, offsets and overlap once, on the native words that every case is made of."""
        driver, target = self._driver, self.target
        twins = self._open()
        request = Request(target.generator.native_case)
        layout = twins.layout(request)
        sample = twins.draw(request, whole_rounds(request, layout.round_bytes, 2))
        if has_failed(structure.twin_calls(compare(driver, sample), "")):
            # The native case's own checks report this, and all of these would only repeat it.
            self.close()
            return []
        checks = list(check_seeds(twins, target, request))
        if twins.first.takes_offset:
            checks += check_offsets(driver, target, request, layout, derive_seed(self.scope.seed))
        checks += sampling.check_overlap(driver, target, twins, request, self.scope)
        return conclude(checks, target, request.case)

    def _has_long_call(self, case: Case) -> bool:
        types = _LONG_CALL_TYPES[self.target.platform]
        return self.scope.is_thorough and case.distribution == "uniform" and case.type in types

    def _check_long_call(self, case: Case) -> list[Check]:
        with closing(self.target.create(derive_seed(self.scope.seed, "long"))) as instance:
            return edges.check_long_call(self._driver, instance, Request(case))

    def _check_requests(self, twins: Twins, requests: list[Request]) -> Iterator[Check]:
        """Run the checks of one case, and stop where later ones would only repeat a failure."""
        request, *other_requests = requests
        sample, checks = self._check_large_sample(twins, request)
        yield from checks
        if has_failed(checks, *TWIN_CHECKS):
            return  # Every later check compares two runs, so it would fail for the same reason.
        yield from self._check_distribution(twins, sample)

        halves = sequence.draw_whole_and_halves(twins, request, self._min_values)
        continuation = sequence.check_continuation(twins, halves)
        yield continuation
        yield from self._check_correlation(twins.layout(request), halves)
        if continuation["verdict"] == "fail":
            yield from sequence.find_shared_states(twins, request)
            return

        for other_request in other_requests:
            yield from self._check_other_lambda(twins, other_request)

        checks = edges.check_edges(twins, self.target, request)
        yield from checks
        if self.target.platform != "cpu" and not has_failed(checks, "reproducible"):
            yield sequence.check_streams(twins, request)

    def _sample_size(self, twins: Twins, request: Request) -> int:
        return whole_rounds(request, twins.layout(request).round_bytes, 2, self._min_values)

    def _check_other_lambda(self, twins: Twins, request: Request) -> list[Check]:
        """Check one sample at a further lambda. Only Poisson has more than one request."""
        sample = twins.draw(request, self._sample_size(twins, request))
        checks = structure.twin_calls(compare(self._driver, sample), str(sample))
        checks += self._check_distribution(twins, sample)
        return [under(f"at lambda {request.location:g}", check) for check in checks]

    def _check_large_sample(self, twins: Twins, request: Request) -> tuple[Sample, list[Check]]:
        """Draw the main sample, and check it for shared streams, stuck bits and unwritten parts."""
        driver, case = self._driver, request.case
        layout = twins.layout(request)
        has_full_words = case.distribution == "uniform" and case.type in ("uint32", "uint64")
        # Full words are cheap to search, so for them allow for a kernel with widened stores.
        row_bytes = layout.wide_round_bytes if has_full_words else layout.round_bytes
        rows = sampling.rounds_for_repeats(request, row_bytes, _WINDOW_STARTS)
        count = whole_rounds(request, row_bytes, rows, self._sample_size(twins, request))
        if has_full_words:
            rounds = divide_up(_STUCK_WORDS, layout.lane_bytes // case.value_bytes)
            count = whole_rounds(request, layout.round_bytes, rounds, count)
        sample = twins.draw(request, count)

        checks = [
            sampling.find_shared_streams(driver, sample, layout, row_bytes, _WINDOW_STARTS),
            *structure.twin_calls(compare(driver, sample), str(sample)),
        ]
        if has_full_words:
            checks.append(self._check_stuck_bits(sample, layout))
        return sample, structure.without_symptoms(checks)

    def _check_stuck_bits(self, sample: Sample, layout: Layout) -> Check:
        value_bytes = sample.request.case.value_bytes
        lanes = layout.round_bytes // layout.lane_bytes
        lane_words = layout.lane_bytes // value_bytes
        rounds = sample.size // layout.round_bytes
        stuck = self._driver.find_stuck_lanes(sample.first, value_bytes, lanes, lane_words, rounds)
        seen = f"a bit never changes in {stuck.total} threads, first thread {stuck.first}"
        return exact("stuck_bit", stuck.total, seen, "every bit changes")

    def _check_distribution(self, twins: Twins, sample: Sample) -> list[Check]:
        count = self._sample_size(twins, sample.request)

        def draw_again() -> None:
            with closing(self.target.create(derive_seed(self.scope.seed, "again"))) as instance:
                instance.generate(sample.request, sample.first, count)
                self._driver.synchronize()

        return sampling.check_twice(self._driver, self.target, sample, count, draw_again)

    def _check_correlation(self, layout: Layout, halves: Sample) -> list[Check]:
        """Check that values are uncorrelated at each distance that has a meaning in the kernel."""
        request, case = halves.request, halves.request.case
        half_count = halves.count // 2
        expected = expectation(request)
        lane_values = layout.lane_bytes // case.value_bytes
        # Where two relations have the same lag, the later name replaces the earlier one.
        relations = {1: "neighbouring values", 2: "values two apart"}
        if request.form == 4:
            relations[3] = "values three apart"
        relations[lane_values] = "neighbouring threads"
        relations[lane_values * self.target.config.threads] = "neighbouring blocks"
        relations[layout.round_bytes // case.value_bytes] = "a thread's successive values"
        relations[half_count] = "successive calls"

        def evaluate() -> list[Check]:
            lags, count = list(relations), 2 * half_count
            sums = self._driver.correlate(halves.second, case, count, expected.mean, lags)
            by_relation = {
                relations[lag]: (total, count - lag) for lag, total in zip(lags, sums, strict=True)
            }
            return [statistics.correlation(by_relation, expected)]

        def resample(instance: Instance) -> list[Check]:
            instance.generate(request, halves.second, half_count)
            instance.generate(request, halves.second + halves.size // 2, half_count)
            return evaluate()

        return sampling.confirm(evaluate(), self.target, self.scope.seed, resample)


class BatteryOfCases(Battery):
    """The battery without the long call and the checks of seeds, offsets and overlap.

    Those checks seed a generator about 15 times.
    """

    @cached_property
    def _generator_checks(self) -> list[Check]:
        return []

    def _has_long_call(self, case: Case) -> bool:
        return False
