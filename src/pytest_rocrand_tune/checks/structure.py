"""Exact checks of a call's output. They are pure functions from the driver's counts to verdicts."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..device.driver import Comparison, Repeats, Tally
from ..device.library import Layout
from ..model.result import Check
from .expectation import Expectation
from .verdicts import exact, has_failed

# The names of the checks that `twin_calls` returns.
TWIN_CHECKS = ("written", "bounds", "reproducible")

# Two runs of correct output are equal by chance in fewer than one of 2^30 checks.
_MARGIN_BITS = 30


def window_height(windows: int, bits_per_word: float) -> int:
    """Return how many words a window needs so that no two of `windows` are equal by chance."""
    return math.ceil((2 * math.log2(max(2, windows)) + _MARGIN_BITS) / bits_per_word)


def thread_at(byte_offset: int, layout: Layout) -> int:
    """Return the thread that writes the byte at this offset of an aligned output."""
    return byte_offset % layout.round_bytes // layout.lane_bytes


def written(problems: int, seen: str) -> Check:
    """Return the check that a call writes every element."""
    return exact("written", problems, seen, "every element written")


def bounds(problems: int, seen: str) -> Check:
    """Return the check that a call writes nothing outside its buffer."""
    return exact("bounds", problems, seen, "nothing written outside the buffer")


def unwritten_elements(unwritten: Tally, call: str) -> Check:
    """Return the `written` check for a count of elements that still hold the poison."""
    seen = f"{unwritten.total} elements not written in {call}, first element {unwritten.first}"
    return written(unwritten.total, seen)


def twin_calls(comparison: Comparison, call: str) -> list[Check]:
    """Check the outputs of one call that was made on two generators with the same seed."""
    different, unwritten, before, behind = comparison
    # Where nearly everything differs, some pairs of narrow values equal the poison by chance.
    if unwritten.total * 1000 < different.total:
        unwritten = Tally(0, 0)
    side, overrun = ("before the start", before) if before.total else ("past the end", behind)
    return [
        unwritten_elements(unwritten, call),
        bounds(overrun.total, f"{overrun.total} bytes {side} of the buffer were changed by {call}"),
        exact(
            "reproducible",
            different.total,
            f"two runs from one seed differ in {different.total} elements of {call}, first "
            f"element {different.first}. Look for a data race or a read of uninitialized memory",
            "the same output from the same seed",
        ),
    ]


def without_symptoms(checks: list[Check]) -> list[Check]:
    """Drop the checks that fail only because elements were not written.

    Unwritten elements all hold the same poison, which also looks like a shared stream.
    """
    if has_failed(checks, "written"):
        return [check for check in checks if check["name"] in TWIN_CHECKS]
    return checks


def in_range(invalid: Tally, first_value: object, expected: Expectation, call: str) -> Check:
    """Return the check that every value is finite and within the distribution's range."""
    excludes_zero = 0 < expected.lowest < 1e-300
    lowest = "above 0" if excludes_zero else f"from {expected.lowest:.6g}"
    return exact(
        "range",
        invalid.total,
        f"{invalid.total} invalid values in {call}; element {invalid.first} is {first_value}",
        f"finite values {lowest} to {expected.highest:.6g}",
    )


def shared_streams(repeats: Repeats, word_bytes: int, layout: Layout) -> Check:
    """Return the check that no thread repeats its own values or those of another thread."""
    first = thread_at(repeats.first * word_bytes, layout)
    second = thread_at(repeats.second * word_bytes, layout)
    if first == second:
        example = f"thread {first} repeats itself"
    else:
        example = f"threads {first} and {second} give the same values"
    share = repeats.total / repeats.windows
    return exact(
        "shared_stream",
        repeats.total,
        f"{repeats.total} of {repeats.windows} runs of values ({share:.2%}) repeat another run; "
        f"for example, {example}",
        "a separate stream for every thread",
    )


def reused_values(outputs: Sequence[NDArray[np.generic]], bits_per_value: float) -> Check:
    """Look for a run of values that occurs twice in the outputs of some short calls."""
    values = np.concatenate(outputs)
    run_length = window_height(len(values), bits_per_value)
    starts = range(len(values) - run_length + 1)
    distinct_runs = {values[start : start + run_length].tobytes() for start in starts}
    repeats = len(starts) - len(distinct_runs)
    return exact(
        "reuse",
        repeats,
        f"{repeats} runs of {run_length} values occur twice in a series of calls with odd lengths "
        "and misaligned buffers",
        "new values in every call",
    )
