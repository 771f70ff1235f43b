"""Checks on one large sample: its range, its distribution, and streams that repeat or overlap."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing

from ..device.driver import DISTINCT_BITS, Driver, Summary
from ..device.library import Instance, Layout, Runnable
from ..model.result import Check
from ..model.workload import Case, Request
from . import statistics, structure
from .calls import GUARD_BYTES, Sample, Scope, Twins, derive_seed
from .expectation import Expectation, bits_per_word, byte_probabilities, expectation
from .statistics import allowance_for
from .structure import exact, has_failed, window_height


def with_quirks_permitted(target: Runnable, judge: Callable[[float], list[Check]]) -> list[Check]:
    """`judge` takes the chance of a set bit 0. Output passes with the quirk, or with none."""
    bit_zero = target.generator.deviations.bit_zero
    checks = judge(bit_zero)
    if bit_zero != 0.5 and structure.has_failed(checks):
        ideal = judge(0.5)
        return checks if structure.has_failed(ideal) else ideal
    return checks


def word_bytes(request: Request) -> int:
    """The width of a column when output is searched for repeats."""
    return max(4, request.case.value_bytes)


def rows_for_repeats(request: Request, round_bytes: int, starts: int) -> tuple[int, int]:
    """The height of a window, and the rounds that hold `starts` overlapping windows."""
    windows = round_bytes // word_bytes(request) * starts
    height = structure.window_height(windows, bits_per_word(request))
    return height, height + starts - 1


def find_shared_streams(
    driver: Driver, sample: Sample, layout: Layout, row_bytes: int, starts: int
) -> Check:
    """With more than one start, this also finds streams that are a few steps apart."""
    word = word_bytes(sample.request)
    height, _ = rows_for_repeats(sample.request, row_bytes, starts)
    found = driver.find_repeats(sample.first, word, row_bytes // word, height, starts)
    return structure.shared_streams(found, word, layout.lane_bytes, layout.round_bytes)


def check_range(driver: Driver, sample: Sample, summary: Summary, expected: Expectation) -> Check:
    case, value = sample.request.case, None
    if summary.invalid.total:
        address = sample.first + summary.invalid.first * case.value_bytes
        value = driver.copy_back(address, case, 1)[0]
    return structure.in_range(summary.invalid, value, expected, str(sample))


def if_repeated(checks: list[Check], again: Callable[[], list[Check]]) -> list[Check]:
    """A statistical failure stands only if a second sample repeats it."""
    if not has_failed(checks):
        return checks
    second = {check["name"]: check for check in again()}
    return [second[x["name"]] if x["verdict"] == "fail" else x for x in checks]


def confirm(
    checks: list[Check],
    target: Runnable,
    seed: int,
    resample: Callable[[Instance], list[Check]],
) -> list[Check]:
    """Takes any second sample from a generator with another seed."""

    def again() -> list[Check]:
        with closing(target.create(derive_seed(seed, "again"))) as fresh:
            return resample(fresh)

    return if_repeated(checks, again)


# From here on, a Poisson value's low byte is uniform to within 10^-13.
_WIDE_LAMBDA = 100_000


def check_distribution(driver: Driver, target: Runnable, sample: Sample, count: int) -> list[Check]:
    """Of the first `count` values in the sample's first buffer."""
    request, case, deviations = sample.request, sample.request.case, target.generator.deviations
    allowance = allowance_for(deviations, request)

    def judge(bit_zero: float) -> list[Check]:
        expected = expectation(request, bit_zero)
        summary = driver.summarize(sample.first, case, count, expected)
        judges = [statistics.moments, statistics.fit]
        if expected.tail_bins:
            judges.append(statistics.tails)
        checks = [check_range(driver, sample, summary, expected)]
        checks += [verdict(summary, expected, allowance) for verdict in judges]
        if case.distribution == "poisson" and request.location < _WIDE_LAMBDA:
            return checks
        counts = driver.count_bytes(sample.first, count * case.value_bytes)
        if case.distribution == "poisson":
            return [*checks, statistics.low_byte(counts)]
        if case.type.startswith("uint"):
            return [*checks, statistics.integer_bits(counts, byte_probabilities(bit_zero), case)]
        unfilled = deviations.unfilled_double_bits if case == Case("double", "uniform") else 0
        return [*checks, statistics.mantissa_bits(counts, case, unfilled)]

    return with_quirks_permitted(target, judge)


def check_twice(
    driver: Driver, target: Runnable, sample: Sample, count: int, draw_again: Callable[[], None]
) -> list[Check]:
    """A value out of range fails at once, and a statistic only if `draw_again` repeats it."""

    def again() -> list[Check]:
        draw_again()
        return check_distribution(driver, target, sample, count)

    in_range, *checks = check_distribution(driver, target, sample, count)
    return [in_range, *if_repeated(checks, again)]


def check_overlap(
    driver: Driver, target: Runnable, twins: Twins, request: Request, scope: Scope
) -> Iterator[Check]:
    layout, word = twins.layout(request), request.case.value_bytes
    columns = layout.round_bytes // word
    height = window_height(
        math.isqrt(columns * max(columns, scope.size // word)) * 4, bits_per_word(request)
    )
    count = max(scope.size // word, (height + 1) * columns)
    output = driver.buffer("timed", count * word + GUARD_BYTES)
    for instance in (twins.first, twins.second):  # both, so that they stay in step
        instance.generate(request, output, count)

    found = driver.find_overlaps(output, word, columns, height, count)
    first, second = (
        x * word % layout.round_bytes // layout.lane_bytes for x in (found.first, found.second)
    )
    yield exact(
        "overlap",
        found.total,
        f"streams overlap in a call for {count} values: after {found.second // columns} stores, "
        f"thread {second} gives what thread {first} began with, and there are {found.total} "
        "such places",
        "streams that stay apart",
    )

    # Where a stream is spread over several threads, an overlap shows only as repeated values.
    possible = 2 ** (DISTINCT_BITS + target.generator.deviations.random_bits - 32)

    def judge() -> list[Check]:
        return [statistics.distinct_values(*driver.count_distinct(output, count * word), possible)]

    def resample(other: Instance) -> list[Check]:
        other.generate(request, output, count)
        return judge()

    yield from confirm(judge(), target, scope.seed, resample)
