"""Awkward calls: empty, tiny, odd, misaligned, around the launch's size, and very long."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..device.driver import FIRST_POISON, SECOND_POISON, Driver, Tally
from ..device.library import Instance, Runnable
from ..model.generator import KnownIssue
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from . import sampling, structure
from .calls import GUARD_BYTES, Sample, Twins, compare, prepare
from .expectation import bits_per_word, expectation

# (length, start). Vectors hold up to 32 values, so these reach a head, a tail, both and neither.
_ALIGNED_CALLS = ((0, 0), (1, 0), (7, 0), (64, 0))
_MISALIGNED_CALLS = ((1, 1), (2, 3), (37, 1), (64, 0), (70, 2), (99, 7))
SHORT_CALLS = (*_ALIGNED_CALLS, *_MISALIGNED_CALLS)
_END_VALUES = 32
_BYTES = Case("uint8", "uniform")


def check_edges(twins: Twins, target: Runnable, request: Request) -> list[Check]:
    case, layout = request.case, twins.layout(request)
    threads = target.config.threads * target.config.blocks
    per_round = layout.round_bytes // case.value_bytes
    lane_values = layout.lane_bytes // case.value_bytes
    long_calls = {(threads + 1, 0), (per_round - 1, 0), (per_round, 1), (per_round + 1, 0)}
    long_calls.add((2 * per_round + 67, 3))
    wrong_ends = target.generator.deviations.wrong_ends_on_cpu if target.platform == "cpu" else None

    checks: list[Check] = []
    outputs: list[NDArray[np.generic]] = []
    for count, shift in (*SHORT_CALLS, *sorted(long_calls)):
        sample = twins.draw(request, count, shift)
        found = structure.twin_calls(compare(twins.driver, sample), str(sample))
        found += _check_ends(twins.driver, sample)
        if wrong_ends:
            sample = sample.whole_vectors(lane_values)
            found = _excuse_ends(twins, sample, found, wrong_ends)
        checks += found
        if len(outputs) < len(SHORT_CALLS):
            outputs.append(twins.driver.copy_back(sample.first, case, sample.count))
    if not structure.has_failed(checks):
        checks.append(_check_reuse(target, request, outputs, lane_values))
    return checks


def check_edges_alone(
    driver: Driver, instance: Instance, target: Runnable, request: Request
) -> Iterator[Check]:
    """The short calls with no twin. An element is unwritten if it always keeps its fill."""
    case, lane_bytes = request.case, instance.layout(request).lane_bytes
    has_wrong_ends = target.platform == "cpu" and target.generator.deviations.wrong_ends_on_cpu
    for count, shift in SHORT_CALLS:
        is_unwritten, damaged = np.ones(count, bool), 0
        for _ in range(3):  # a byte is its fill six times by chance once in 2^48
            sample = prepare(driver, request, count, shift)
            for address, fill in ((sample.first, FIRST_POISON), (sample.second, SECOND_POISON)):
                instance.generate(request, address, count)
                size = sample.size + 2 * GUARD_BYTES
                is_fill = driver.copy_back(address - GUARD_BYTES, _BYTES, size) == fill
                inside = is_fill[GUARD_BYTES:-GUARD_BYTES]
                is_unwritten &= inside.reshape(count, case.value_bytes).all(axis=1)
                damaged += int((~is_fill).sum() - (~inside).sum())
        unwritten = Tally(int(is_unwritten.sum()), int(is_unwritten.argmax()) if count else 0)
        seen = f"{unwritten.total} not written, first element {unwritten.first}, in {sample}"
        yield structure.exact("written", unwritten.total, seen, "every element written")
        seen = f"memory outside the buffer was changed by {sample}"
        yield structure.exact("bounds", damaged, seen, "nothing written outside the buffer")
        if has_wrong_ends:
            sample = sample.whole_vectors(lane_bytes // case.value_bytes)
        if not unwritten.total:
            yield from _check_ends(driver, sample)


def _check_ends(driver: Driver, sample: Sample) -> Iterator[Check]:
    """Heads and tails have code of their own, which no large sample reaches."""
    case, expected = sample.request.case, expectation(sample.request)
    for start in {0, max(0, sample.count - _END_VALUES)}:
        address = sample.first + start * case.value_bytes
        values = driver.copy_back(address, case, min(sample.count, _END_VALUES))
        with np.errstate(invalid="ignore"):
            wide = values.astype(np.float64)
        bad = np.flatnonzero(~((wide >= expected.lowest) & (wide <= expected.highest)))
        if len(bad):
            invalid = Tally(len(bad), start + int(bad[0]))
            yield structure.in_range(invalid, values[bad[0]], expected, str(sample))


def _check_reuse(
    target: Runnable, request: Request, outputs: list[NDArray[np.generic]], lane_values: int
) -> Check:
    bits = bits_per_word(request) * request.case.value_bytes / sampling.word_bytes(request)
    aligned = structure.reused_values(outputs[: len(_ALIGNED_CALLS)], bits)
    if aligned["verdict"] == "fail":
        return aligned
    check = structure.reused_values(outputs, bits)
    finding = target.generator.deviations.reuse
    if finding and request.case in finding.cases and 0 < check["figure"] <= 2 * lane_values:
        return structure.as_known(check, finding)
    return check


def _excuse_ends(
    twins: Twins, inside: Sample, checks: list[Check], finding: KnownIssue
) -> list[Check]:
    """Wrong values pass as the known finding if every whole vector is right."""
    width = inside.request.case.value_bytes
    differences = twins.driver.compare(inside.first, inside.second, inside.count, width, 0)
    if differences.mismatches.total or any(_check_ends(twins.driver, inside)):
        return checks
    return [
        structure.as_known(check, finding)
        if check["verdict"] == "fail" and check["name"] in ("range", "reproducible")
        else check
        for check in checks
    ]


_PAST_32_BITS = 2**32 + 4099


def check_long_call(driver: Driver, instance: Instance, request: Request) -> list[Check]:
    """More than 2^32 values, if the device has the memory."""
    workload = Workload(request, _PAST_32_BITS * request.case.value_bytes)
    if not driver.fits(workload.size):
        return []
    try:
        checks = check_whole_call(driver, instance, workload, buffer="long")
    finally:
        driver.release("long")
    wrong = [check for check in checks if check["verdict"] == "fail"]
    seen = "a call of more than 2^32 values is wrong: " + "; ".join(x["seen"] for x in wrong)
    return [structure.exact("long_call", len(wrong), seen, "all of more than 2^32 values written")]


def check_whole_call(
    driver: Driver, instance: Instance, workload: Workload, buffer: str = "timed"
) -> list[Check]:
    """With one generator, and so only in words of 8 bytes."""
    request, count, size = workload.request, workload.count, workload.bytes
    end = -(-size // 8) * 8
    output = driver.buffer(buffer, end + GUARD_BYTES)
    driver.fill(output, FIRST_POISON, end + GUARD_BYTES)
    instance.generate(request, output, count)
    unwritten = driver.find_poison(output, size)
    damaged = GUARD_BYTES - 8 * driver.find_poison(output + end, GUARD_BYTES).total
    call = f"a call for {count} values"
    return [
        structure.exact(
            "written",
            unwritten.total,
            f"{8 * unwritten.total} bytes not written, from byte {8 * unwritten.first}, in {call}",
            "every element written",
        ),
        structure.exact(
            "bounds",
            damaged,
            f"memory past the end of the buffer was changed by {call}",
            "nothing written outside the buffer",
        ),
    ]
