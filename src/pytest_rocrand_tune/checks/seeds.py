"""Where a sequence starts: the seeds that people use, a new seed, and offsets."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing

import numpy as np

from ..device.driver import Driver
from ..device.library import Instance, Layout, Runnable
from ..model.result import Check
from ..model.workload import Request
from . import sampling
from .calls import Sample, Twins, create_all, prepare, sample_values, whole_rounds
from .sampling import check_distribution
from .statistics import SIGNIFICANCE
from .structure import as_known, exact

_HIGH_HALF = 2**32
_PAIRS = ((0, 1), (42, 43), (42, 42 + _HIGH_HALF))
_JUDGED = (0, 1, 42)
_WINDOW_STARTS = 3
_START_VALUES = 2**17
# So many runs of so many bits have full rank, unless the state behind them is smaller.
_RANK_RUNS, _RANK_BITS = 320, 256
# A counter that is added to a linear state, as in xorwow, moves the rank by a few bits from run
# to run. A word of the state that is not filled takes 25 or more.
_RANK_NOISE = 12


def check_seeds(twins: Twins, target: Runnable, request: Request) -> Iterator[Check]:
    """The twins have a well-mixed seed, and show how much of a state there is to fill."""
    driver, layout = twins.driver, twins.layout(request)
    mixed = twins.draw(request, _sample_size(target, request, layout))
    full_rank = _rank(driver, mixed, layout)
    seeds = list(dict.fromkeys(seed for pair in _PAIRS for seed in pair))
    with ExitStack() as stack:
        instances = dict(zip(seeds, create_all(target, seeds), strict=True))
        for instance in instances.values():
            stack.enter_context(closing(instance))
        height, _ = sampling.rows_for_repeats(request, layout.round_bytes, 32)
        count = whole_rounds(request, layout.round_bytes, height)
        size = count * request.case.value_bytes
        # Neighbouring seeds lie side by side, so that one search covers both.
        base = driver.buffer("seeds", (len(seeds) + 1) * size)
        starts = {seed: base + k * size for k, seed in enumerate(seeds)}
        for seed, instance in instances.items():
            instance.generate(request, starts[seed], count)

        for pair in _PAIRS:
            yield _check_pair(driver, target, request, layout, height, pair, starts)
        for seed in _JUDGED:
            yield from _check_quality(driver, target, request, instances[seed], seed, full_rank)
        if (used := instances[43]).takes_new_seed:
            again = base + len(seeds) * size
            used.generate(request, again, 37)
            used.set_seed(42 + _HIGH_HALF)
            used.generate(request, again, count)
            found = driver.compare(
                again, starts[42 + _HIGH_HALF], count, request.case.value_bytes, 0
            )
            yield exact(
                "new_seed",
                found.mismatches.total,
                f"after set_seed on a used generator, {found.mismatches.total} of {count} values "
                "differ from those of a new generator with that seed",
                "set_seed starts a generator anew",
            )


def _check_pair(
    driver: Driver,
    target: Runnable,
    request: Request,
    layout: Layout,
    height: int,
    pair: tuple[int, int],
    starts: Mapping[int, int],
) -> Check:
    """No thread of one seed may give what any thread of the other gives."""
    (one, other), word = pair, sampling.word_bytes(request)
    columns, expected = layout.round_bytes // word, "other output from another seed"
    names = f"seeds {one} and {other}" if other < _HIGH_HALF else f"seeds {one} and {one} + 2^32"
    same = driver.find_same_columns(starts[one], starts[other], word, columns, height)
    if same.total == columns:
        check = exact("seed", same.total, f"{names} give the same output", expected)
        finding = target.generator.deviations.ignores_lowest_seed_bit
        return as_known(check, finding) if finding and one ^ other == 1 else check
    if same.total or other >= _HIGH_HALF:
        thread = same.first * word // layout.lane_bytes
        seen = f"{same.total / columns:.2%} of the threads give the same values for {names}"
        return exact("seed", same.total, f"{seen}, first thread {thread}", expected)
    both, alone = (
        driver.find_repeats(starts[one], word, columns, height, rows) for rows in (height + 1, 1)
    )
    shared = 0 if alone.total else both.total  # repeats within one seed are another check's
    return exact(
        "seed", shared, f"{names} share {shared} runs of values, in other threads", expected
    )


def _check_quality(
    driver: Driver,
    target: Runnable,
    request: Request,
    instance: Instance,
    seed: int,
    full_rank: int,
) -> Iterator[Check]:
    layout, expected = instance.layout(request), "sound output from any seed"
    sample = prepare(driver, request, _sample_size(target, request, layout))
    instance.generate(request, sample.first, sample.count)
    if len(set(driver.copy_back(sample.first, request.case, 64).tolist())) == 1:
        yield exact("small_seed", 1, f"seed {seed} gives a constant", expected)
        return
    rank = _rank(driver, sample, layout)
    is_unfilled = rank < full_rank - _RANK_NOISE
    wrong = [f"only {rank} bits of a state of {full_rank} are filled"] if is_unfilled else []
    # A poor seed shows most at the start, which no second sample would repeat.
    for count in (_START_VALUES, sample.count):
        checks = check_distribution(driver, target, sample, count)
        wrong += [x["seen"] for x in checks if x["verdict"] == "fail" and _is_beyond_doubt(x)]
    check = exact("small_seed", len(wrong), f"with seed {seed}, {'; '.join(wrong)}", expected)
    finding = target.generator.deviations.poor_at_small_seeds
    yield as_known(check, finding) if finding and is_unfilled and rank >= full_rank // 2 else check

    round_bytes = layout.round_bytes
    shared = sampling.find_shared_streams(driver, sample, layout, round_bytes, _WINDOW_STARTS)
    yield exact(
        "small_seed", int(shared["figure"]), f"with seed {seed}, {shared['seen']}", expected
    )


def _is_beyond_doubt(check: Check) -> bool:
    """As unlikely from sound output as two failures in a row."""
    return check["name"] == "range" or check["figure"] < SIGNIFICANCE**2


def _sample_size(target: Runnable, request: Request, layout: Layout) -> int:
    rows = sampling.rows_for_repeats(request, layout.round_bytes, _WINDOW_STARTS)[1]
    rows = max(rows, _RANK_BITS // (8 * request.case.value_bytes))
    return whole_rounds(request, layout.round_bytes, rows, sample_values(target.platform))


def _rank(driver: Driver, sample: Sample, layout: Layout) -> int:
    """Over GF(2), of runs of a thread's values: for a linear generator, its live bits of state."""
    case = sample.request.case
    height, columns = _RANK_BITS // (8 * case.value_bytes), layout.round_bytes // case.value_bytes
    width = min(columns, _RANK_RUNS)
    starts = -(-_RANK_RUNS // width)
    table = np.array(
        [
            driver.copy_back(sample.first + row * layout.round_bytes, case, width)
            for row in range(starts + height - 1)
        ]
    )
    basis: dict[int, int] = {}  # by highest bit
    for start, column in itertools.product(range(starts), range(width)):
        run = int.from_bytes(table[start : start + height, column].tobytes(), "little")
        while run and run.bit_length() in basis:
            run ^= basis[run.bit_length()]
        if run:
            basis[run.bit_length()] = run
    return len(basis)


_BEFORE = 777


def check_offsets(
    driver: Driver, target: Runnable, request: Request, layout: Layout, seed: int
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
        with closing(target.create(seed, offset)) as instance:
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
            finding = target.generator.deviations.offset_wraps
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
