"""The full battery, for the chosen config and the incumbent.

Seeding can take seconds, so one pair of generators serves case after case until one fails.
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
    sample_values,
    whole_rounds,
)
from .edges import check_long_call
from .expectation import expectation
from .sampling import check_overlap, check_twice
from .seeds import check_offsets, check_seeds
from .structure import has_failed, merge

_WINDOW_STARTS = 3
# A bit that is set a third of the time stays clear for this many words once in 10^14 threads.
_STUCK_WORDS = 80
_TWIN_CHECKS = ("written", "bounds", "reproducible")
# With bytes, a length passes 2^32 in the least memory. With words, so does the number of stores.
_LONG_CALLS = {
    "cpu": ["uint8"],
    "emulated": ["uint8"],
    "amd": ["uint8", "uint32"],
    "nvidia": ["uint8", "uint32"],
}


class Battery:
    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self.target, self.scope = target, scope
        self._driver, self._values = driver, sample_values(target.platform)
        self._twins: Twins | None = None

    def run(self, case: Case) -> list[Check]:
        return self.run_requests(battery_requests(case))

    def run_requests(self, requests: list[Request]) -> list[Check]:
        """They are of one case. The first is checked in every way."""
        of_generator, case = self._of_generator, requests[0].case
        checks = merge(self._checks(self._open(), requests))
        if has_failed(checks, *_TWIN_CHECKS, "continuation", "stream"):
            self.close()  # the twins may have drifted apart
        elif self._has_long_call(case):
            checks += self._check_long_call(case)
        return [*checks, *of_generator]

    @cached_property
    def _of_generator(self) -> list[Check]:
        """Seeds, offsets and overlap: checked once, on the words that every case is made of."""
        driver, target, twins = self._driver, self.target, self._open()
        request = Request(target.generator.native_case)
        layout = twins.layout(request)
        sample = twins.draw(request, whole_rounds(request, layout.round_bytes, 2))
        if has_failed(structure.twin_calls(compare(driver, sample), "")):
            self.close()
            return []  # that case's own checks say so, and all of these would only repeat it
        checks = [*check_seeds(twins, target, request)]
        if twins.first.takes_offset:
            checks += check_offsets(driver, target, request, layout, derive_seed(self.scope.seed))
        checks += check_overlap(driver, target, twins, request, self.scope)
        return merge(checks)

    def _open(self) -> Twins:
        if self._twins is None:
            self._twins = Twins.create(self._driver, self.target, derive_seed(self.scope.seed))
        return self._twins

    def _has_long_call(self, case: Case) -> bool:
        is_wanted = (
            case.distribution == "uniform" and case.type in _LONG_CALLS[self.target.platform]
        )
        return is_wanted and self.scope.is_thorough

    def _check_long_call(self, case: Case) -> list[Check]:
        target = self.target
        seed = derive_seed(self.scope.seed, "long")
        with closing(target.create(seed)) as instance:
            return check_long_call(self._driver, instance, Request(case))

    def close(self) -> None:
        if self._twins:
            self._twins.close()
        self._twins = None

    def _checks(self, twins: Twins, requests: list[Request]) -> Iterator[Check]:
        driver, target, request = self._driver, self.target, requests[0]
        sample, checks = self._check_large_sample(twins, request)
        yield from checks
        if has_failed(checks, *_TWIN_CHECKS):
            return  # all that follows compares two runs, and would only repeat this
        yield from self._check_distribution(twins, sample)

        halves = sequence.draw_whole_and_halves(twins, request, self._values)
        continuation = sequence.check_continuation(twins, halves)
        yield continuation
        yield from self._check_correlation(twins.layout(request), halves)
        if continuation["verdict"] == "fail":
            yield from sequence.find_borrowed_streams(twins, request)
            return

        for other in requests[1:]:
            sample = twins.draw(other, self._sample_size(twins, other))
            checks = structure.twin_calls(compare(driver, sample), str(sample))
            checks += self._check_distribution(twins, sample)
            yield from structure.under(f"at lambda {other.location:g}", checks)

        checks = edges.check_edges(twins, target, request)
        yield from checks
        if target.platform != "cpu" and not has_failed(checks, "reproducible"):
            yield sequence.check_streams(twins, request)

    def _sample_size(self, twins: Twins, request: Request) -> int:
        round_bytes = twins.layout(request).round_bytes
        return whole_rounds(request, round_bytes, 2, self._values)

    def _check_large_sample(self, twins: Twins, request: Request) -> tuple[Sample, list[Check]]:
        driver, layout, case = self._driver, twins.layout(request), request.case
        has_full_words = case.distribution == "uniform" and case.type in ("uint32", "uint64")
        # Whole words are cheap to search, so allow there for stores that someone has widened.
        row_bytes = layout.wide_round_bytes if has_full_words else layout.round_bytes
        rows = sampling.rows_for_repeats(request, row_bytes, _WINDOW_STARTS)[1]
        count = whole_rounds(request, row_bytes, rows, self._sample_size(twins, request))
        lane_words = layout.lane_bytes // case.value_bytes
        if has_full_words:
            count = whole_rounds(request, layout.round_bytes, -(-_STUCK_WORDS // lane_words), count)
        sample = twins.draw(request, count)

        lanes = layout.round_bytes // layout.lane_bytes
        checks = [
            sampling.find_shared_streams(driver, sample, layout, row_bytes, _WINDOW_STARTS),
            *structure.twin_calls(compare(driver, sample), str(sample)),
        ]
        if has_full_words:
            stuck = driver.find_stuck_lanes(
                sample.first, case.value_bytes, lanes, lane_words, sample.size // layout.round_bytes
            )
            seen = f"a bit never changes in {stuck.total} threads, first thread {stuck.first}"
            checks.append(structure.exact("stuck_bit", stuck.total, seen, "every bit changes"))
        return sample, structure.without_symptoms(checks)

    def _check_distribution(self, twins: Twins, sample: Sample) -> list[Check]:
        target, count = self.target, self._sample_size(twins, sample.request)

        def draw_again() -> None:
            seed = derive_seed(self.scope.seed, "again")
            with closing(target.create(seed)) as instance:
                instance.generate(sample.request, sample.first, count)
                self._driver.synchronize()

        return check_twice(self._driver, target, sample, count, draw_again)

    def _check_correlation(self, layout: Layout, halves: Sample) -> list[Check]:
        request, half = halves.request, halves.count // 2
        case, expected = request.case, expectation(request)
        lane = layout.lane_bytes // case.value_bytes
        lags = {
            1: "neighbouring values",
            2: "values two apart",
            **({3: "values three apart"} if request.form == 4 else {}),
            lane: "neighbouring threads",
            lane * self.target.config.threads: "neighbouring blocks",
            layout.round_bytes // case.value_bytes: "a thread's successive values",
            half: "successive calls",
        }

        def judge() -> list[Check]:
            sums = self._driver.correlate(halves.second, case, 2 * half, expected.mean, list(lags))
            figures = {lags[k]: (x, 2 * half - k) for k, x in zip(lags, sums, strict=True)}
            return [statistics.correlation(figures, expected)]

        def resample(instance: Instance) -> list[Check]:
            instance.generate(request, halves.second, half)
            instance.generate(request, halves.second + halves.size // 2, half)
            return judge()

        return sampling.confirm(judge(), self.target, self.scope.seed, resample)


class BatteryOfCases(Battery):
    """The battery without the checks of seeds, offsets and overlap, which seed some 15 times."""

    @cached_property
    def _of_generator(self) -> list[Check]:
        return []

    def _has_long_call(self, case: Case) -> bool:
        return False
