"""That an offset skips exactly so many values, also where a count outgrows 32 bits."""

from collections.abc import Iterator
from contextlib import closing

from ..device.driver import Driver
from ..device.library import Instance, Layout
from ..model.candidate import Target
from ..model.case import Request
from ..model.result import Check
from .structure import as_known, exact

_BEFORE = 777


def check_offsets(
    driver: Driver, target: Target, request: Request, layout: Layout, seed: int
) -> Iterator[Check]:
    width, threads = request.case.value_bytes, target.config.threads * target.config.blocks
    per_round, per_store = layout.round_bytes // width, layout.lane_bytes // width
    # Where 2^32 is reached: by the whole, by a counter's low word, and by each thread's share.
    bounds = {
        2**32 * per_round: f"2^32 x {per_store} x threads x blocks",
        2**32 * threads: "2^32 x threads x blocks",
        2**32 * per_store: f"2^32 x {per_store}",
        2**32: "2^32",
    }

    def draw(offset: int, address: int, count: int) -> None:
        with closing(Instance.create(target.library, target.config, seed, offset)) as instance:
            instance.generate(request, address, count)
            driver.synchronize()

    def differences(one: int, other: int, count: int) -> int:
        return driver.compare(one, other, count, width, 0).mismatches.total

    skip, count = per_round // 2 + 1_001, 2 * per_round + 5
    size = -(-(_BEFORE + skip + count) * width // 256) * 256
    start, stepped, skipped = (driver.buffer("offsets", 3 * size) + k * size for k in range(3))
    draw(0, start, skip + count)
    expected = "offset k equals dropping k values"
    for bound, name in [(0, ""), *sorted(bounds.items())]:
        draw(bound + skip, skipped, count)
        if bound and not differences(start + skip * width, skipped, count):
            check = exact("offset", count, f"offset {name} gives the output of offset 0", expected)
            finding = target.generator.quirks.offset_wraps
            yield as_known(check, finding) if finding and bound % (2**32 * threads) == 0 else check
            continue
        reached = start + skip * width
        if bound:
            draw(bound - _BEFORE, stepped, _BEFORE + skip + count)
            reached = stepped + (_BEFORE + skip) * width
        wrong = differences(reached, skipped, count)
        where = f"{name} + {skip}" if bound else str(skip)
        seen = f"offset {where} differs from stepping there in {wrong} of {count} values"
        yield exact("offset", wrong, seen, expected)
