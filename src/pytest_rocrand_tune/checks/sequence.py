"""That a generator's output is one sequence, however it is split among calls and streams."""

from dataclasses import replace

from ..device.driver import SECOND_POISON
from ..model.result import Check
from ..model.workload import Request
from . import sampling
from .calls import Sample, Twins, compare, prepare, whole_rounds
from .structure import exact, shared_streams

# About 0.1 ms: several times what a launch that went to the wrong stream needs to get ahead.
_STALL_STEPS = 40_000
_MOST_STARTS = 32  # more than any window is high


def draw_whole_and_halves(twins: Twins, request: Request, values: int) -> Sample:
    """One twin makes one call. The other makes two, each of which uses every thread twice."""
    half = whole_rounds(request, twins.layout(request).wide_round_bytes, 2, values // 2)
    sample = prepare(twins.driver, request, 2 * half)
    twins.first.generate(request, sample.first, 2 * half)
    twins.second.generate(request, sample.second, half)
    twins.second.generate(request, sample.second + sample.size // 2, half)
    return sample


def check_continuation(twins: Twins, halves: Sample) -> Check:
    layout, wrong = twins.layout(halves.request), compare(twins.driver, halves).mismatches
    thread = wrong.first * halves.request.case.value_bytes % layout.round_bytes // layout.lane_bytes
    return exact(
        "continuation",
        wrong.total,
        f"two calls for {halves.count // 2} values differ from one call for both in "
        f"{wrong.total} elements, first in thread {thread}; state is lost between calls",
        "a second call continues every thread's sequence",
    )


def find_borrowed_streams(twins: Twins, request: Request) -> list[Check]:
    """Say why a continuation failed, if it is that threads share a state.

    Where threads run in turn, as on the CPU, the second to use a state starts where the first one
    stopped. It then repeats nothing within the call, but what the first gives in the next call.
    """
    driver, layout, word = twins.driver, twins.layout(request), sampling.word_bytes(request)
    height = sampling.rows_for_repeats(request, layout.round_bytes, _MOST_STARTS)[0]
    half = whole_rounds(request, layout.round_bytes, height)
    sample = prepare(driver, request, 2 * half)
    for start in (0, sample.size // 2):
        twins.first.generate(request, sample.first + start, half)
    found = driver.find_repeats(sample.first, word, layout.round_bytes // word, height, height + 1)
    if (found.second - found.first) * word % layout.round_bytes == 0:
        return []  # nothing, or a thread that starts over, which the continuation has said
    return [shared_streams(found, word, layout.lane_bytes, layout.round_bytes)]


def check_streams(twins: Twins, request: Request) -> Check:
    """One twin stays on the default stream; the other changes stream before each of two calls.

    Each stream first stalls and then poisons its half of the output, so a kernel that went to any
    other stream runs too early and is overwritten. Poisson's table would instead come too late:
    each call has a new lambda, and the default stream stalls for longer.
    """
    driver, streams, requests = twins.driver, twins.driver.streams, [request, request]
    is_poisson = request.case.distribution == "poisson"
    if is_poisson:
        requests = [replace(request, location=value) for value in (11.5, 230.25)]
    half = whole_rounds(request, twins.layout(request).round_bytes, 2)
    sample = prepare(driver, request, 2 * half)
    size = sample.size // 2
    for k, call in enumerate(requests):
        twins.first.generate(call, sample.first + k * size, half)
    driver.synchronize()

    if is_poisson:
        driver.stall(None, 50 * _STALL_STEPS)
    previous = None
    for k, (call, stream) in enumerate(zip(requests, streams, strict=True)):
        if previous:
            driver.order(previous, stream)
        driver.stall(stream, _STALL_STEPS)
        driver.fill(sample.second + k * size, SECOND_POISON, size, stream)
        twins.second.set_stream(stream)
        twins.second.generate(call, sample.second + k * size, half)
        previous = stream
    driver.synchronize()
    twins.second.set_stream(None)
    wrong = compare(driver, sample).mismatches
    return exact(
        "stream",
        wrong.total,
        f"{wrong.total} of {sample.count} elements differ on other streams, first in call "
        f"{wrong.first // half + 1}; some work does not go to the stream that was set",
        "the same output on any stream",
    )
