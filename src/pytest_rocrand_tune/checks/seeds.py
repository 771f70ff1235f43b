"""Checks of where a sequence starts: commonly used seeds, reseeding, and offsets."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from ..device.driver import Driver
from ..device.library import Instance, Layout, Runnable
from ..model.evidence import IdenticalOutput, OffsetWraps, UnfilledState
from ..model.result import Check
from ..model.workload import Request
from . import sampling
from .calls import Sample, Twins, create_all, divide_up, prepare, sample_values, whole_rounds
from .statistics import SIGNIFICANCE
from .structure import thread_at
from .verdicts import exact, with_evidence

_HIGH_SEED = 42 + 2**32  # It differs from 42 only in its high half.
_SEED_PAIRS = ((0, 1), (42, 43), (42, _HIGH_SEED))
_SEEDS = (0, 1, 42, 43, _HIGH_SEED)  # Neighbouring seeds must be neighbours here too.
_SMALL_SEEDS = (0, 1, 42)
_WINDOW_STARTS = 3
_MAX_STARTS = 32  # No window is this high.
_START_VALUES = 2**17
# This many runs of this many bits have full rank, unless the state behind them is smaller.
_RANK_RUNS, _RANK_BITS = 320, 256
# A counter that is added to a linear state, as in xorwow, moves the rank by a few bits from run to
# run. A state word that the seed does not fill lowers the rank by 25 or more.
_RANK_NOISE = 12
# A large offset is compared with a generator that starts this many values before the boundary.
_STEPS_BEFORE_BOUNDARY = 777


@dataclass(frozen=True)
class _FirstOutputs:
    """The first rounds of output for each seed. They lie side by side in one device buffer."""

    request: Request
    layout: Layout
    rounds: int
    count: int
    addresses: dict[int, int]  # The keys are the seeds.
    spare_address: int  # There is room for one more output here.


def check_seeds(twins: Twins, target: Runnable, request: Request) -> Iterator[Check]:
    """Check that small seeds give good and distinct output, and that reseeding restarts it."""
    driver = twins.driver
    layout = twins.layout(request)
    # The twins have a well-mixed seed, so they show how many bits of state there are to fill.
    well_mixed = twins.draw(request, _sample_size(target, request, layout))
    state_bits = _rank(driver, well_mixed, layout)
    with ExitStack() as stack:
        instances = dict(zip(_SEEDS, create_all(target, _SEEDS), strict=True))
        for instance in instances.values():
            stack.enter_context(closing(instance))
        outputs = _draw_first_outputs(driver, instances, request, layout)
        for pair in _SEED_PAIRS:
            yield _check_pair(driver, outputs, pair)
        for seed in _SMALL_SEEDS:
            yield from _check_quality(driver, target, request, instances[seed], seed, state_bits)
        if instances[43].takes_new_seed:
            yield _check_new_seed(driver, instances[43], outputs)


def _draw_first_outputs(
    driver: Driver, instances: dict[int, Instance], request: Request, layout: Layout
) -> _FirstOutputs:
    rounds = sampling.height_for_repeats(request, layout.round_bytes, _MAX_STARTS)
    count = whole_rounds(request, layout.round_bytes, rounds)
    size = count * request.case.value_bytes
    buffer = driver.buffer("seeds", (len(instances) + 1) * size)
    addresses = {seed: buffer + index * size for index, seed in enumerate(instances)}
    for seed, instance in instances.items():
        instance.generate(request, addresses[seed], count)
    return _FirstOutputs(request, layout, rounds, count, addresses, buffer + len(instances) * size)


def _check_new_seed(driver: Driver, used: Instance, outputs: _FirstOutputs) -> Check:
    """Check that a used generator with a new seed behaves like a new generator with that seed."""
    request, count, output = outputs.request, outputs.count, outputs.spare_address
    used.generate(request, output, 37)  # An odd length leaves it in the middle of a round.
    used.set_seed(_HIGH_SEED)
    used.generate(request, output, count)
    expected_output = outputs.addresses[_HIGH_SEED]
    comparison = driver.compare(output, expected_output, count, request.case.value_bytes, 0)
    mismatches = comparison.mismatches.total
    return exact(
        "new_seed",
        mismatches,
        f"after set_seed on a used generator, {mismatches} of {count} values differ from those "
        "of a new generator with that seed",
        "set_seed restarts a generator",
    )


def _check_pair(driver: Driver, outputs: _FirstOutputs, pair: tuple[int, int]) -> Check:
    """Check that no thread gives the same values for one seed as any thread does for the other."""
    seed, other_seed = pair
    address, other_address = outputs.addresses[seed], outputs.addresses[other_seed]
    height = outputs.rounds
    width = sampling.word_bytes(outputs.request)
    columns = outputs.layout.round_bytes // width
    is_high_pair = other_seed == _HIGH_SEED
    seeds = f"seeds {seed} and {seed} + 2^32" if is_high_pair else f"seeds {seed} and {other_seed}"
    expected = "different output from different seeds"

    same = driver.find_same_columns(address, other_address, width, columns, height)
    if same.total == columns:
        check = exact("seed", same.total, f"{seeds} give the same output", expected)
        return with_evidence(check, IdenticalOutput(pair))
    if same.total or is_high_pair:
        thread = thread_at(same.first * width, outputs.layout)
        seen = f"{same.total / columns:.2%} of the threads give the same values for {seeds}"
        return exact("seed", same.total, f"{seen}, first thread {thread}", expected)

    # The outputs of neighbouring seeds are adjacent in memory, so one search covers both.
    in_both = driver.find_repeats(address, width, columns, height, height + 1)
    in_first = driver.find_repeats(address, width, columns, height, 1)
    shared = 0 if in_first.total else in_both.total  # Another check reports repeats in one seed.
    seen = f"{seeds} share {shared} runs of values, in different threads"
    return exact("seed", shared, seen, expected)


def _check_quality(
    driver: Driver,
    target: Runnable,
    request: Request,
    instance: Instance,
    seed: int,
    state_bits: int,
) -> Iterator[Check]:
    """Check that a small seed fills the state and gives well-distributed, separate streams."""
    expected = "good output from any seed"
    layout = instance.layout(request)
    sample = prepare(driver, request, _sample_size(target, request, layout))
    instance.generate(request, sample.first, sample.count)
    first_values = driver.copy_back(sample.first, request.case, 64)
    if len(set(first_values.tolist())) == 1:
        yield exact("small_seed", 1, f"seed {seed} gives a constant", expected)
        return

    filled_bits = _rank(driver, sample, layout)
    is_unfilled = filled_bits < state_bits - _RANK_NOISE
    problems = []
    if is_unfilled:
        problems.append(f"only {filled_bits} of the state's {state_bits} bits are filled")
    # A poor seed shows most at the start of the output, which no second sample would repeat.
    for count in (_START_VALUES, sample.count):
        checks = sampling.check_distribution(driver, target, sample, count)
        problems += [check["seen"] for check in checks if _has_failed_beyond_doubt(check)]
    check = exact("small_seed", len(problems), f"with seed {seed}, {'; '.join(problems)}", expected)
    yield with_evidence(check, UnfilledState(filled_bits, state_bits)) if is_unfilled else check

    shared = sampling.find_shared_streams(
        driver, sample, layout, layout.round_bytes, _WINDOW_STARTS
    )
    seen = f"with seed {seed}, {shared['seen']}"
    yield exact("small_seed", int(shared["figure"]), seen, expected)


def _has_failed_beyond_doubt(check: Check) -> bool:
    """Return True for a failure that is as unlikely by chance as two failures in a row."""
    is_certain = check["name"] == "range" or check["figure"] < SIGNIFICANCE**2
    return check["verdict"] == "fail" and is_certain


def _sample_size(target: Runnable, request: Request, layout: Layout) -> int:
    """Return a sample size that is enough for the repeats, the rank and the statistics."""
    rounds_for_repeats = sampling.rounds_for_repeats(request, layout.round_bytes, _WINDOW_STARTS)
    rounds_for_rank = _RANK_BITS // (8 * request.case.value_bytes)
    rounds = max(rounds_for_repeats, rounds_for_rank)
    return whole_rounds(request, layout.round_bytes, rounds, sample_values(target.platform))


def _rank(driver: Driver, sample: Sample, layout: Layout) -> int:
    """Return the rank over GF(2) of runs of one thread's values.

    For a linear generator, that is the number of state bits that the seed has filled.
    """
    case = sample.request.case
    run_values = _RANK_BITS // (8 * case.value_bytes)
    columns = min(layout.round_bytes // case.value_bytes, _RANK_RUNS)
    starts = divide_up(_RANK_RUNS, columns)
    rows = [
        driver.copy_back(sample.first + row * layout.round_bytes, case, columns)
        for row in range(starts + run_values - 1)
    ]
    table = np.array(rows)
    basis: dict[int, int] = {}  # This is Gaussian elimination, with each vector under its top bit.
    for start, column in itertools.product(range(starts), range(columns)):
        run = int.from_bytes(table[start : start + run_values, column].tobytes(), "little")
        while run and run.bit_length() in basis:
            run ^= basis[run.bit_length()]
        if run:
            basis[run.bit_length()] = run
    return len(basis)


def check_offsets(
    driver: Driver, target: Runnable, request: Request, layout: Layout, seed: int
) -> Iterator[Check]:
    """Check that an offset skips exactly that many values, also past each 32-bit boundary."""
    width = request.case.value_bytes
    threads = target.config.threads * target.config.blocks
    round_values = layout.round_bytes // width
    store_values = layout.lane_bytes // width
    # At these offsets, 2^32 is reached by a thread's count of stores, by a thread's share of the
    # values, by the low word of a counter, and by the offset itself.
    boundaries = {
        2**32 * round_values: f"2^32 x {store_values} x threads x blocks",
        2**32 * threads: "2^32 x threads x blocks",
        2**32 * store_values: f"2^32 x {store_values}",
        2**32: "2^32",
    }
    skip = round_values // 2 + 1_001
    count = 2 * round_values + 5
    size = divide_up((_STEPS_BEFORE_BOUNDARY + skip + count) * width, 256) * 256
    from_zero = driver.buffer("offsets", 3 * size)
    stepped = from_zero + size
    skipped = from_zero + 2 * size
    expected = "an offset of k gives the same output as dropping k values"

    def draw(offset: int, address: int, length: int) -> None:
        with closing(target.create(seed, offset)) as instance:
            instance.generate(request, address, length)
            driver.synchronize()

    def mismatches_with(address: int) -> int:
        return driver.compare(address, skipped, count, width, 0).mismatches.total

    def check_against(address: int, offset_name: str) -> Check:
        mismatches = mismatches_with(address)
        seen = f"offset {offset_name} differs from stepping there in {mismatches} of {count} values"
        return exact("offset", mismatches, seen, expected)

    draw(0, from_zero, skip + count)
    draw(skip, skipped, count)
    yield check_against(from_zero + skip * width, str(skip))
    for boundary, name in sorted(boundaries.items()):
        draw(boundary + skip, skipped, count)
        if not mismatches_with(from_zero + skip * width):
            check = exact("offset", count, f"offset {name} gives the output of offset 0", expected)
            yield with_evidence(check, OffsetWraps(boundary, streams=threads))
            continue
        steps = _STEPS_BEFORE_BOUNDARY + skip
        draw(boundary - _STEPS_BEFORE_BOUNDARY, stepped, steps + count)
        yield check_against(stepped + steps * width, f"{name} + {skip}")
