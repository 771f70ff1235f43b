"""Checks that the output is one sequence, however it is split among calls and HIP streams."""

from dataclasses import replace

from ..device.driver import SECOND_POISON
from ..model.result import Check
from ..model.workload import Request
from . import sampling
from .calls import Sample, Twins, compare, prepare, whole_rounds
from .structure import shared_streams, thread_at
from .verdicts import exact

# This stalls a stream for about 0.1 ms, which is several times what a kernel on the wrong stream
# needs to get ahead.
_STALL_STEPS = 40_000
_MAX_STARTS = 32  # No window is this high.


def draw_whole_and_halves(twins: Twins, request: Request, min_values: int) -> Sample:
    """Fill the first buffer with one call, and the second buffer with two calls of half the size.

    Each half uses every thread at least twice.
    """
    half_count = whole_rounds(request, twins.layout(request).wide_round_bytes, 2, min_values // 2)
    sample = prepare(twins.driver, request, 2 * half_count)
    twins.first.generate(request, sample.first, 2 * half_count)
    twins.second.generate(request, sample.second, half_count)
    twins.second.generate(request, sample.second + sample.size // 2, half_count)
    return sample


def check_continuation(twins: Twins, halves: Sample) -> Check:
    """Check that the two outputs of `draw_whole_and_halves` are equal."""
    request = halves.request
    layout = twins.layout(request)
    mismatches = compare(twins.driver, halves).mismatches
    thread = thread_at(mismatches.first * request.case.value_bytes, layout)
    return exact(
        "continuation",
        mismatches.total,
        f"two calls for {halves.count // 2} values differ from one call for both in "
        f"{mismatches.total} elements, first in thread {thread}; state is lost between calls",
        "a second call continues every thread's sequence",
    )


def find_shared_states(twins: Twins, request: Request) -> list[Check]:
    """Explain a failed continuation check, if the cause is that threads share a state.

    Where threads run one after another, as on the CPU, the second thread to use a state starts
    where the first one stopped. So it repeats nothing within one call, but it produces the values
    that the first thread produces in the next call.
    """
    driver = twins.driver
    layout = twins.layout(request)
    width = sampling.word_bytes(request)
    height = sampling.height_for_repeats(request, layout.round_bytes, _MAX_STARTS)
    half_count = whole_rounds(request, layout.round_bytes, height)
    sample = prepare(driver, request, 2 * half_count)
    for start in (0, sample.size // 2):
        twins.first.generate(request, sample.first + start, half_count)
    columns = layout.round_bytes // width
    repeats = driver.find_repeats(sample.first, width, columns, height, height + 1)
    if (repeats.second - repeats.first) * width % layout.round_bytes == 0:
        # Either nothing repeats, or a thread starts over, which the continuation check reports.
        return []
    return [shared_streams(repeats, width, layout)]


def check_streams(twins: Twins, request: Request) -> Check:
    """Check that all of a call's work goes to the HIP stream that was set.

    One twin stays on the default stream, and the other changes its stream before each of two calls.
    Each stream first stalls and then poisons its half of the output. A kernel that went to any
    other stream therefore runs too early, and its output is overwritten.

    A Poisson table that is copied on the wrong stream must instead arrive too late to be seen. So
    each Poisson call has a new lambda, and the default stream stalls for longer.
    """
    driver = twins.driver
    streams = driver.streams
    is_poisson = request.case.distribution == "poisson"
    requests = [request, request]
    if is_poisson:
        requests = [replace(request, location=mean) for mean in (11.5, 230.25)]
    half_count = whole_rounds(request, twins.layout(request).round_bytes, 2)
    sample = prepare(driver, request, 2 * half_count)
    half_size = sample.size // 2
    for index, call in enumerate(requests):
        twins.first.generate(call, sample.first + index * half_size, half_count)
    driver.synchronize()

    if is_poisson:
        driver.stall(None, 50 * _STALL_STEPS)
    previous_stream = None
    for index, (call, stream) in enumerate(zip(requests, streams, strict=True)):
        output = sample.second + index * half_size
        if previous_stream:
            driver.order_streams(previous_stream, stream)
        driver.stall(stream, _STALL_STEPS)
        driver.fill(output, SECOND_POISON, half_size, stream)
        twins.second.set_stream(stream)
        twins.second.generate(call, output, half_count)
        previous_stream = stream
    driver.synchronize()
    twins.second.set_stream(None)

    mismatches = compare(driver, sample).mismatches
    return exact(
        "stream",
        mismatches.total,
        f"{mismatches.total} of {sample.count} elements differ on other streams, first in call "
        f"{mismatches.first // half_count + 1}; some work does not go to the stream that was set",
        "the same output on any stream",
    )
