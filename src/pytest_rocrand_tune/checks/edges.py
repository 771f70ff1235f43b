"""Checks of awkward calls: empty, tiny, odd, misaligned, near the launch's size, and very long."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..device.driver import FIRST_POISON, SECOND_POISON, Driver, Tally
from ..device.library import Instance, Layout, Runnable
from ..files import locked
from ..model.evidence import ReusedValues, WrongValues
from ..model.result import Check
from ..model.workload import Request, Workload
from ..rocrand.known_issues import WRONG_PARTIAL_VECTORS
from . import sampling, structure
from .calls import BYTES, GUARD_BYTES, LONG_CALL_VALUES, Sample, Twins, compare, divide_up, prepare
from .expectation import bits_per_word, expectation
from .verdicts import apply_known_issues, exact, has_failed, with_evidence

# Each call is a length, and a start in elements past an aligned address. A vector holds up to 32
# values, so these calls have a partial vector at the head, at the tail, at both and at neither.
_ALIGNED_CALLS = ((0, 0), (1, 0), (7, 0), (64, 0))
_MISALIGNED_CALLS = ((1, 1), (2, 3), (37, 1), (64, 0), (70, 2), (99, 7))
SHORT_CALLS = (*_ALIGNED_CALLS, *_MISALIGNED_CALLS)
_END_VALUES = 32


def has_wrong_partial_vectors(target: Runnable) -> bool:
    """Return True if a known issue makes the values in a buffer's partial vectors meaningless."""
    return WRONG_PARTIAL_VECTORS.affects(target.generator, target.platform)


def check_edges(twins: Twins, target: Runnable, request: Request) -> list[Check]:
    """Make each awkward call on both twins, and then look for values that were given twice."""
    driver, case = twins.driver, request.case
    layout = twins.layout(request)
    lane_values = layout.lane_bytes // case.value_bytes
    checks: list[Check] = []
    short_outputs: list[NDArray[np.generic]] = []
    for count, shift in (*SHORT_CALLS, *_calls_near_launch_size(target, request, layout)):
        sample = twins.draw(request, count, shift)
        checks += apply_known_issues(_check_call(driver, sample, lane_values), target, case)
        if has_wrong_partial_vectors(target):
            sample = sample.whole_vectors(lane_values)
        if len(short_outputs) < len(SHORT_CALLS):
            short_outputs.append(driver.copy_back(sample.first, case, sample.count))
    if not has_failed(checks):
        checks.append(_check_reuse(request, short_outputs, lane_values))
    return checks


def _calls_near_launch_size(
    target: Runnable, request: Request, layout: Layout
) -> list[tuple[int, int]]:
    """Return the lengths and starts at which a grid-stride loop needs one more iteration."""
    threads = target.config.threads * target.config.blocks
    round_values = layout.round_bytes // request.case.value_bytes
    calls = {
        (threads + 1, 0),
        (round_values - 1, 0),
        (round_values, 1),
        (round_values + 1, 0),
        (2 * round_values + 67, 3),
    }
    return sorted(calls)


def _check_call(driver: Driver, sample: Sample, lane_values: int) -> list[Check]:
    """Check one call of the twins. A failure records whether the whole vectors are right."""
    checks = structure.twin_calls(compare(driver, sample), str(sample))
    checks += _check_ends(driver, sample)
    if not has_failed(checks, "range", "reproducible"):
        return checks
    vectors = sample.whole_vectors(lane_values)
    value_bytes = sample.request.case.value_bytes
    comparison = driver.compare(vectors.first, vectors.second, vectors.count, value_bytes, 0)
    are_right = not comparison.mismatches.total and not has_failed(_check_ends(driver, vectors))
    evidence = WrongValues(are_whole_vectors_right=are_right)
    return [with_evidence(check, evidence) for check in checks]


def check_edges_alone(
    driver: Driver, instance: Instance, target: Runnable, request: Request
) -> Iterator[Check]:
    """Check the short calls on a single generator, which has no twin to be compared with."""
    lane_values = instance.layout(request).lane_bytes // request.case.value_bytes
    for count, shift in SHORT_CALLS:
        sample, unwritten, damaged_bytes = _repeat_call(driver, instance, request, count, shift)
        yield structure.unwritten_elements(unwritten, str(sample))
        yield structure.bounds(damaged_bytes, f"memory outside the buffer was changed by {sample}")
        if has_wrong_partial_vectors(target):
            sample = sample.whole_vectors(lane_values)
        if not unwritten.total:
            yield from _check_ends(driver, sample)


def _repeat_call(
    driver: Driver, instance: Instance, request: Request, count: int, shift: int
) -> tuple[Sample, Tally, int]:
    """Make one call six times, and find the elements that kept their poison every time.

    Return the last sample, those elements, and the number of guard bytes that were changed. A byte
    equals the poison six times by chance only once in 2^48 cases.
    """
    is_unwritten = np.ones(count, bool)
    damaged_bytes = 0
    for _ in range(3):
        sample = prepare(driver, request, count, shift)
        for address, poison in ((sample.first, FIRST_POISON), (sample.second, SECOND_POISON)):
            instance.generate(request, address, count)
            memory = driver.copy_back(address - GUARD_BYTES, BYTES, sample.size + 2 * GUARD_BYTES)
            before, inside, behind = np.split(memory == poison, [GUARD_BYTES, -GUARD_BYTES])
            is_unwritten &= inside.reshape(count, request.case.value_bytes).all(axis=1)
            damaged_bytes += int((~before).sum() + (~behind).sum())
    first_unwritten = int(is_unwritten.argmax()) if count else 0
    return sample, Tally(int(is_unwritten.sum()), first_unwritten), damaged_bytes


def _check_ends(driver: Driver, sample: Sample) -> Iterator[Check]:
    """Yield a failure if the first or last values of a call are out of range.

    A kernel has separate code for a buffer's head and tail, which no large sample reaches.
    """
    case = sample.request.case
    expected = expectation(sample.request)
    for start in {0, max(0, sample.count - _END_VALUES)}:
        address = sample.first + start * case.value_bytes
        values = driver.copy_back(address, case, min(sample.count, _END_VALUES))
        indices = np.flatnonzero(expected.is_out_of_range(values))
        if len(indices):
            invalid = Tally(len(indices), start + int(indices[0]))
            yield structure.in_range(invalid, values[indices[0]], expected, str(sample))


def _check_reuse(request: Request, outputs: list[NDArray[np.generic]], lane_values: int) -> Check:
    """Check that no run of values occurs twice in the outputs of the short calls."""
    values_per_word = sampling.word_bytes(request) / request.case.value_bytes
    bits_per_value = bits_per_word(request) / values_per_word
    in_aligned_calls = structure.reused_values(outputs[: len(_ALIGNED_CALLS)], bits_per_value)
    if in_aligned_calls["verdict"] == "fail":
        return in_aligned_calls
    check = structure.reused_values(outputs, bits_per_value)
    return with_evidence(check, ReusedValues(int(check["figure"]), lane_values))


def check_long_call(driver: Driver, instance: Instance, request: Request) -> list[Check]:
    """Check a call for more than 2^32 values, if the device has enough memory for it."""
    workload = Workload(request, LONG_CALL_VALUES * request.case.value_bytes)
    # The device may have room for only one such buffer, so the workers take turns.
    with locked(driver.path):
        if not driver.fits(workload.size):
            return []
        try:
            checks = check_whole_call(driver, instance, workload, buffer="long")
        finally:
            driver.release("long")
    problems = [check["seen"] for check in checks if check["verdict"] == "fail"]
    seen = "a call of more than 2^32 values is wrong: " + "; ".join(problems)
    return [exact("long_call", len(problems), seen, "every element of such a call written")]


def check_whole_call(
    driver: Driver, instance: Instance, workload: Workload, buffer: str = "timed"
) -> list[Check]:
    """Check that one large call writes all of its buffer, and nothing past the end.

    There is no twin to compare with, so only whole 8-byte words of poison count as unwritten.
    """
    padded_size = divide_up(workload.bytes, 8) * 8
    output = driver.buffer(buffer, padded_size + GUARD_BYTES)
    driver.fill(output, FIRST_POISON, padded_size + GUARD_BYTES)
    instance.generate(workload.request, output, workload.count)
    unwritten = driver.find_poison(output, workload.bytes)
    intact_guard_bytes = 8 * driver.find_poison(output + padded_size, GUARD_BYTES).total
    call = f"a call for {workload.count} values"
    return [
        structure.written(
            unwritten.total,
            f"{8 * unwritten.total} bytes not written, from byte {8 * unwritten.first}, in {call}",
        ),
        structure.bounds(
            GUARD_BYTES - intact_guard_bytes,
            f"memory past the end of the buffer was changed by {call}",
        ),
    ]
