"""The full battery, for the chosen config and the incumbent.

Seeding can take seconds, so one pair of generators serves case after case until one fails.
"""

from collections.abc import Iterable, Iterator

from ..device.driver import Driver
from ..device.figures import Summary
from ..device.library import Instance, Layout
from ..model.candidate import Target
from ..model.case import Case, Request
from ..model.result import Check
from . import edges, sampling, sequence, statistics, structure
from .allowances import allowance_for
from .expectation import byte_probabilities
from .requests import battery_requests, derive_seed
from .twins import Sample, Twins, compare, whole_rounds

# The least size of a statistical sample. It also spans two rounds of the launch.
_VALUES = {"cpu": 2**19, "amd": 2**22, "nvidia": 2**22}
_WINDOW_STARTS = 3
# A bit that is set a third of the time stays clear for this many words once in 10^14 threads.
_STUCK_WORDS = 80


class Battery:
    def __init__(self, driver: Driver, target: Target, seed: int) -> None:
        self.target, self.seed = target, seed
        self._driver = driver
        self._twins: Twins | None = None
        self._seed_check: Check | None = None

    def run(self, case: Case) -> list[Check]:
        requests = battery_requests(case)
        if self._twins is None:
            self._twins = Twins.create(self._driver, self.target, derive_seed(self.seed))
        if self._seed_check is None:  # seeding is the same for every case
            self._seed_check = sequence.check_seed(self._twins, self.target, requests[0], self.seed)
        checks = _merge(self._checks(self._twins, requests))
        if _any_failed(checks, "written", "bounds", "reproducible", "continuation", "stream"):
            self.close()  # the twins may have drifted apart
        return [*checks, self._seed_check]

    def close(self) -> None:
        if self._twins:
            self._twins.close()
        self._twins = None

    def _checks(self, twins: Twins, requests: list[Request]) -> Iterator[Check]:
        driver, target, request = self._driver, self.target, requests[0]
        sample, checks = self._check_large_sample(twins, request)
        yield from checks
        if _any_failed(checks, "written", "bounds", "reproducible"):
            return  # all that follows compares two runs, and would only repeat this
        yield from self._check_distribution(twins, sample)

        halves = sequence.draw_whole_and_halves(twins, request, _VALUES[target.platform])
        continuation = sequence.check_continuation(twins, halves)
        yield continuation
        yield from self._check_correlation(twins.layout(request), halves)
        if continuation["verdict"] == "fail":
            yield from sequence.find_borrowed_streams(twins, request)
            return

        for other in requests[1:]:
            sample = twins.draw(other, self._sample_size(twins, other))
            checks = structure.twin_calls(compare(driver, sample), str(sample))
            for check in checks + self._check_distribution(twins, sample):
                check["seen"] = f"at lambda {other.location:g}, {check['seen']}"
                yield check

        checks = edges.check_edges(twins, target, request)
        yield from checks
        if target.platform != "cpu" and not _any_failed(checks, "reproducible"):
            yield sequence.check_streams(twins, request)
        native = Case(f"uint{target.generator.word_bits}", "uniform")
        if request.case == native and twins.first.takes_offset:
            per_round = whole_rounds(request, twins.layout(request).round_bytes, 1)
            yield sequence.check_offset(driver, target, request, derive_seed(self.seed), per_round)

    def _sample_size(self, twins: Twins, request: Request) -> int:
        round_bytes = twins.layout(request).round_bytes
        return whole_rounds(request, round_bytes, 2, _VALUES[self.target.platform])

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
        driver, request = self._driver, sample.request
        case, count = request.case, self._sample_size(twins, request)
        expected = sampling.expected_of(self.target, request)
        allowance = allowance_for(self.target.generator.quirks, request)

        def judge(summary: Summary) -> list[Check]:
            judges = [statistics.moments, statistics.fit]
            if expected.tail_bins:
                judges.append(statistics.tails)
            checks = [verdict(summary, expected, allowance) for verdict in judges]
            if case.distribution == "poisson":
                return checks
            counts = driver.count_bytes(sample.first, count * case.value_bytes)
            if not case.type.startswith("uint"):
                return [*checks, statistics.mantissa_bits(counts, case)]
            ideal = byte_probabilities(self.target.generator.quirks.bit_zero)
            return [*checks, statistics.integer_bits(counts, ideal, case)]

        def resample(instance: Instance) -> list[Check]:
            instance.generate(request, sample.first, count)
            return judge(driver.summarize(sample.first, case, count, expected))

        summary = driver.summarize(sample.first, case, count, expected)
        in_range = sampling.check_range(driver, sample, summary, expected)
        return [in_range, *sampling.confirm(judge(summary), self.target, self.seed, resample)]

    def _check_correlation(self, layout: Layout, halves: Sample) -> list[Check]:
        request, half = halves.request, halves.count // 2
        case, expected = request.case, sampling.expected_of(self.target, request)
        lane = layout.lane_bytes // case.value_bytes
        lags = {
            1: "neighbouring values",
            2: "values two apart",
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

        return sampling.confirm(judge(), self.target, self.seed, resample)


def _any_failed(checks: Iterable[Check], *names: str) -> bool:
    return any(check["verdict"] == "fail" and check["name"] in names for check in checks)


def _merge(checks: Iterable[Check]) -> list[Check]:
    """One check of each name: the first that failed, else a known finding, else the closest."""
    merged: dict[str, Check] = {}
    for check in checks:
        kept = merged.setdefault(check["name"], check)
        severity, kept_severity = (
            ("pass", "known", "fail").index(x["verdict"]) for x in (check, kept)
        )
        if severity > kept_severity or (kept_severity == 0 and check["figure"] < kept["figure"]):
            merged[check["name"]] = check
    return list(merged.values())
