"""That no two streams overlap anywhere in a call of the largest timed size."""

import math
from collections.abc import Iterator

from ..device.driver import DISTINCT_BITS, Driver
from ..device.library import Instance
from ..model.candidate import Target
from ..model.case import Request
from ..model.result import Check
from . import sampling, statistics
from .expectation import bits_per_word
from .requests import Scope
from .structure import exact, window_height
from .twins import GUARD_BYTES, Twins


def check_overlap(
    driver: Driver, target: Target, twins: Twins, request: Request, scope: Scope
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
    possible = 2 ** (DISTINCT_BITS + target.generator.quirks.random_bits - 32)

    def judge() -> list[Check]:
        return [statistics.distinct_values(*driver.count_distinct(output, count * word), possible)]

    def resample(other: Instance) -> list[Check]:
        other.generate(request, output, count)
        return judge()

    yield from sampling.confirm(judge(), target, scope.seed, resample)
