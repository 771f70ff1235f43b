"""Checks of one large sample: its range, its distribution, and streams that repeat or overlap."""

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
from .verdicts import exact, has_failed

# From this lambda on, the low byte of a Poisson value is uniform to within 10^-13.
_WIDE_LAMBDA = 100_000


def allowing_biased_bit_zero(
    target: Runnable, evaluate: Callable[[float], list[Check]]
) -> list[Check]:
    """Accept output that has either the generator's allowed bias in bit 0, or no bias.

    `evaluate` takes the probability that bit 0 is set, and returns the checks for it.
    """
    bit_zero = target.generator.deviations.bit_zero
    checks = evaluate(bit_zero)
    if bit_zero != 0.5 and has_failed(checks):
        unbiased_checks = evaluate(0.5)
        if not has_failed(unbiased_checks):
            return unbiased_checks
    return checks


def word_bytes(request: Request) -> int:
    """Return the width of a column when the output is searched for repeats.

    That search reads the output as a table with one round in each row, so each column comes from
    one thread. A window is a run of consecutive words in one column.
    """
    return max(4, request.case.value_bytes)


def height_for_repeats(request: Request, round_bytes: int, starts: int) -> int:
    """Return the height of a window, if windows begin in each of the first `starts` rows."""
    windows = round_bytes // word_bytes(request) * starts
    return structure.window_height(windows, bits_per_word(request))


def rounds_for_repeats(request: Request, round_bytes: int, starts: int) -> int:
    """Return how many rounds it takes to hold windows that begin in `starts` consecutive rows."""
    return height_for_repeats(request, round_bytes, starts) + starts - 1


def find_shared_streams(
    driver: Driver, sample: Sample, layout: Layout, row_bytes: int, starts: int
) -> Check:
    """Check that no two threads give the same values.

    With more than one start, this also finds streams that are a few steps apart.
    """
    width = word_bytes(sample.request)
    height = height_for_repeats(sample.request, row_bytes, starts)
    repeats = driver.find_repeats(sample.first, width, row_bytes // width, height, starts)
    return structure.shared_streams(repeats, width, layout)


def check_range(driver: Driver, sample: Sample, summary: Summary, expected: Expectation) -> Check:
    """Check that a summary counted no invalid values, and fetch the first one if it did."""
    case = sample.request.case
    first_value = None
    if summary.invalid.total:
        address = sample.first + summary.invalid.first * case.value_bytes
        first_value = driver.copy_back(address, case, 1)[0]
    return structure.in_range(summary.invalid, first_value, expected, str(sample))


def retry_failures(checks: list[Check], check_again: Callable[[], list[Check]]) -> list[Check]:
    """Replace each failed statistical check by its result on a second sample."""
    if not has_failed(checks):
        return checks
    retried = {check["name"]: check for check in check_again()}
    return [retried[check["name"]] if check["verdict"] == "fail" else check for check in checks]


def confirm(
    checks: list[Check],
    target: Runnable,
    seed: int,
    resample: Callable[[Instance], list[Check]],
) -> list[Check]:
    """Retry failed statistical checks on a sample from a generator with another seed."""

    def check_again() -> list[Check]:
        with closing(target.create(derive_seed(seed, "again"))) as instance:
            return resample(instance)

    return retry_failures(checks, check_again)


def check_distribution(driver: Driver, target: Runnable, sample: Sample, count: int) -> list[Check]:
    """Check the first `count` values in the sample's first buffer. The range check comes first."""
    request = sample.request
    allowance = statistics.allowance_for(target.generator.deviations, request)

    def evaluate(bit_zero: float) -> list[Check]:
        expected = expectation(request, bit_zero)
        summary = driver.summarize(sample.first, request.case, count, expected)
        checks = [
            check_range(driver, sample, summary, expected),
            statistics.moments(summary, expected, allowance),
            statistics.fit(summary, expected, allowance),
        ]
        if expected.tail_bins:
            checks.append(statistics.tails(summary, expected, allowance))
        if request.case.distribution != "poisson" or request.location >= _WIDE_LAMBDA:
            checks.append(_check_bits(driver, target, sample, count, bit_zero))
        return checks

    return allowing_biased_bit_zero(target, evaluate)


def _check_bits(
    driver: Driver, target: Runnable, sample: Sample, count: int, bit_zero: float
) -> Check:
    """Check the balance of those bits that should be uniform in the sample's case."""
    case = sample.request.case
    byte_counts = driver.count_bytes(sample.first, count * case.value_bytes)
    if case.distribution == "poisson":
        return statistics.low_byte(byte_counts)
    if case.type.startswith("uint"):
        return statistics.integer_bits(byte_counts, byte_probabilities(bit_zero), case)
    is_uniform_double = case == Case("double", "uniform")
    unfilled = target.generator.deviations.unfilled_double_bits if is_uniform_double else 0
    return statistics.mantissa_bits(byte_counts, case, unfilled)


def check_twice(
    driver: Driver, target: Runnable, sample: Sample, count: int, draw_again: Callable[[], None]
) -> list[Check]:
    """Check a sample's distribution, and retry failed statistics after `draw_again` refills it.

    A value that is out of range fails at once, since chance cannot cause it.
    """

    def check_again() -> list[Check]:
        draw_again()
        return check_distribution(driver, target, sample, count)

    range_check, *statistical_checks = check_distribution(driver, target, sample, count)
    return [range_check, *retry_failures(statistical_checks, check_again)]


def check_overlap(
    driver: Driver, target: Runnable, twins: Twins, request: Request, scope: Scope
) -> Iterator[Check]:
    """Check that no thread's stream runs into another's within a call of the timed size."""
    layout = twins.layout(request)
    width = request.case.value_bytes
    columns = layout.round_bytes // width
    timed_count = scope.size // width
    # Each column's first window is compared with every later window. `window_height` expects a
    # number whose square bounds the number of such pairs.
    pairs = columns * max(columns, timed_count)
    height = structure.window_height(math.isqrt(pairs) * 4, bits_per_word(request))
    count = max(timed_count, (height + 1) * columns)
    output = driver.buffer("timed", count * width + GUARD_BYTES)
    for instance in (twins.first, twins.second):  # Both make the call, to stay in the same state.
        instance.generate(request, output, count)

    overlaps = driver.find_overlaps(output, width, columns, height, count)
    first = structure.thread_at(overlaps.first * width, layout)
    second = structure.thread_at(overlaps.second * width, layout)
    yield exact(
        "overlap",
        overlaps.total,
        f"streams overlap at {overlaps.total} places in a call for {count} values: after "
        f"{overlaps.second // columns} stores, thread {second} gives what thread {first} "
        "began with",
        "streams that do not overlap",
    )

    # Where one stream is spread over several threads, an overlap shows only as repeated values.
    possible = 2 ** (DISTINCT_BITS + target.generator.deviations.random_bits - 32)

    def evaluate() -> list[Check]:
        counted, distinct = driver.count_distinct(output, count * width)
        return [statistics.distinct_values(counted, distinct, possible)]

    def resample(instance: Instance) -> list[Check]:
        instance.generate(request, output, count)
        return evaluate()

    yield from confirm(evaluate(), target, scope.seed, resample)
