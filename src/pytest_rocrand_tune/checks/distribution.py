"""Whether a sample has the distribution that was asked for."""

from collections.abc import Callable

from ..device.driver import Driver
from ..model.candidate import Target
from ..model.case import Case
from ..model.result import Check
from . import sampling, statistics
from .allowances import allowance_for
from .expectation import byte_probabilities, expectation
from .structure import has_failed
from .twins import Sample

# From here on, a Poisson value's low byte is uniform to within 10^-13.
_WIDE_LAMBDA = 100_000


def check_distribution(driver: Driver, target: Target, sample: Sample, count: int) -> list[Check]:
    """Of the first `count` values in the sample's first buffer."""
    request, case, quirks = sample.request, sample.request.case, target.generator.quirks
    allowance = allowance_for(quirks, request)

    def judge(bit_zero: float) -> list[Check]:
        expected = expectation(request, bit_zero)
        summary = driver.summarize(sample.first, case, count, expected)
        judges = [statistics.moments, statistics.fit]
        if expected.tail_bins:
            judges.append(statistics.tails)
        checks = [sampling.check_range(driver, sample, summary, expected)]
        checks += [verdict(summary, expected, allowance) for verdict in judges]
        if case.distribution == "poisson" and request.location < _WIDE_LAMBDA:
            return checks
        counts = driver.count_bytes(sample.first, count * case.value_bytes)
        if case.distribution == "poisson":
            return [*checks, statistics.low_byte(counts)]
        if case.type.startswith("uint"):
            return [*checks, statistics.integer_bits(counts, byte_probabilities(bit_zero), case)]
        unfilled = quirks.unfilled_double_bits if case == Case("double", "uniform") else 0
        return [*checks, statistics.mantissa_bits(counts, case, unfilled)]

    return sampling.with_quirks_permitted(target, judge)


def check_twice(
    driver: Driver, target: Target, sample: Sample, count: int, draw_again: Callable[[], None]
) -> list[Check]:
    """A statistical failure stands only if a second sample repeats it; a wrong value at once."""
    in_range, *checks = check_distribution(driver, target, sample, count)
    if has_failed(checks):
        draw_again()
        second = {x["name"]: x for x in check_distribution(driver, target, sample, count)}
        checks = [second[x["name"]] if x["verdict"] == "fail" else x for x in checks]
    return [in_range, *checks]
