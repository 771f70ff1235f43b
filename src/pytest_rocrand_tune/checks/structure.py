"""Exact verdicts: pure functions from counts of faults to checks."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..device.driver import Comparison, Repeats, Tally
from ..model.generator import KnownIssue
from ..model.result import Check
from .expectation import Expectation

# Two stretches of sound output are equal by chance less than once in 2^30 checks.
_MARGIN_BITS = 30


def exact(name: str, problems: int, seen: str, expected: str) -> Check:
    return Check(
        name=name,
        verdict="fail" if problems else "pass",
        figure=problems,
        seen=seen if problems else expected,
        expected=expected,
    )


def as_known(check: Check, finding: KnownIssue) -> Check:
    return check | {"verdict": "known", "seen": f"known finding: {finding.text}"}


def has_failed(checks: Iterable[Check], *names: str) -> bool:
    """Whether any check did, or any of those named."""
    return any(x["verdict"] == "fail" and (x["name"] in names or not names) for x in checks)


def merge(checks: Iterable[Check]) -> list[Check]:
    """One check of each name: the first that failed, else a known finding, else the closest."""
    merged: dict[str, Check] = {}
    for check in checks:
        kept = merged.setdefault(check["name"], check)
        severity, kept_severity = (
            ("pass", "known", "fail").index(x["verdict"]) for x in (check, kept)
        )
        if severity > kept_severity or (kept_severity == 0 and check["figure"] < kept["figure"]):
            merged[check["name"]] = check
    return list(merged.values())


def under(condition: str, checks: Iterable[Check]) -> list[Check]:
    """Checks that say under which condition they were made."""
    return [check | {"seen": f"{condition}, {check['seen']}"} for check in checks]


def window_height(windows: int, bits_per_word: float) -> int:
    """How many words it takes for no two of so many windows to be equal by chance."""
    return math.ceil((2 * math.log2(max(2, windows)) + _MARGIN_BITS) / bits_per_word)


def twin_calls(found: Comparison, call: str) -> list[Check]:
    """Judge the same call made on two generators with one seed."""
    different, unwritten, before, behind = found
    # Where nearly everything differs, some pairs of narrow values look like poison by chance.
    if unwritten.total * 1000 < different.total:
        unwritten = Tally(0, 0)
    side, overrun = ("before the start", before) if before.total else ("past the end", behind)
    return [
        exact(
            "written",
            unwritten.total,
            f"{unwritten.total} not written, first element {unwritten.first}, in {call}",
            "every element written",
        ),
        exact(
            "bounds",
            overrun.total,
            f"{overrun.total} bytes {side} of the buffer were changed by {call}",
            "nothing written outside the buffer",
        ),
        exact(
            "reproducible",
            different.total,
            f"two runs from one seed differ in {different.total} elements of {call}, first "
            f"element {different.first}; threads race, or read memory that nothing wrote",
            "the same output from the same seed",
        ),
    ]


def without_symptoms(checks: list[Check]) -> list[Check]:
    """Unwritten elements all hold the same poison, which also looks like a shared stream."""
    if any(check["name"] == "written" and check["verdict"] == "fail" for check in checks):
        return [check for check in checks if check["name"] in ("written", "bounds", "reproducible")]
    return checks


def in_range(invalid: Tally, value: object, expected: Expectation, call: str) -> Check:
    lowest = "above 0" if 0 < expected.lowest < 1e-300 else f"from {expected.lowest:.6g}"
    return exact(
        "range",
        invalid.total,
        f"{invalid.total} invalid values in {call}; element {invalid.first} is {value}",
        f"finite values {lowest} to {expected.highest:.6g}",
    )


def shared_streams(found: Repeats, word_bytes: int, lane_bytes: int, round_bytes: int) -> Check:
    first, second = (
        index * word_bytes % round_bytes // lane_bytes for index in (found.first, found.second)
    )
    example = f"threads {first} and {second} give the same values"
    if first == second:
        example = f"thread {first} repeats itself"
    return exact(
        "shared_stream",
        found.total,
        f"{found.total} of {found.windows} runs of values ({found.total / found.windows:.2%}) "
        f"repeat another run; for example, {example}",
        "a stream of its own for every thread",
    )


def reused_values(calls: Sequence[NDArray[np.generic]], bits_per_value: float) -> Check:
    """Look for a stretch of values that occurs twice in the output of some short calls."""
    values = np.concatenate(calls)
    width = values.itemsize
    length = window_height(len(values), bits_per_value)
    content = values.tobytes()
    starts = range(len(values) - length + 1)
    repeats = len(starts) - len({content[k * width : (k + length) * width] for k in starts})
    return exact(
        "reuse",
        repeats,
        f"{repeats} runs of {length} values occur twice in a series of odd and misaligned calls",
        "new values in every call",
    )
