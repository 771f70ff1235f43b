"""Checks on one large sample, which the screen and the full battery share."""

from collections.abc import Callable
from contextlib import closing

from ..device.driver import Driver
from ..device.figures import Summary
from ..device.library import Instance, Layout
from ..model.candidate import Target
from ..model.case import Request
from ..model.result import Check
from . import structure
from .expectation import Expectation, bits_per_word
from .requests import derive_seed
from .twins import Sample


def with_quirks_permitted(target: Target, judge: Callable[[float], list[Check]]) -> list[Check]:
    """`judge` takes the chance of a set bit 0. Output passes with the quirk, or with none."""
    bit_zero = target.generator.quirks.bit_zero
    checks = judge(bit_zero)
    if bit_zero != 0.5 and structure.has_failed(checks):
        ideal = judge(0.5)
        return checks if structure.has_failed(ideal) else ideal
    return checks


def word_bytes(request: Request) -> int:
    """The width of a column when output is searched for repeats."""
    return max(4, request.case.value_bytes)


def rows_for_repeats(request: Request, round_bytes: int, starts: int) -> tuple[int, int]:
    """The height of a window, and the rounds that hold `starts` overlapping windows."""
    windows = round_bytes // word_bytes(request) * starts
    height = structure.window_height(windows, bits_per_word(request))
    return height, height + starts - 1


def find_shared_streams(
    driver: Driver, sample: Sample, layout: Layout, row_bytes: int, starts: int
) -> Check:
    """With more than one start, this also finds streams that are a few steps apart."""
    word = word_bytes(sample.request)
    height, _ = rows_for_repeats(sample.request, row_bytes, starts)
    found = driver.find_repeats(sample.first, word, row_bytes // word, height, starts)
    return structure.shared_streams(found, word, layout.lane_bytes, layout.round_bytes)


def check_range(driver: Driver, sample: Sample, summary: Summary, expected: Expectation) -> Check:
    case, value = sample.request.case, None
    if summary.invalid.total:
        address = sample.first + summary.invalid.first * case.value_bytes
        value = driver.copy_back(address, case, 1)[0]
    return structure.in_range(summary.invalid, value, expected, str(sample))


def confirm(
    checks: list[Check],
    target: Target,
    seed: int,
    resample: Callable[[Instance], list[Check]],
) -> list[Check]:
    """Let a statistical failure stand only if a generator with another seed repeats it."""
    if not structure.has_failed(checks):
        return checks
    fresh = Instance.create(target.library, target.config, derive_seed(seed, "again"))
    with closing(fresh):
        second = {check["name"]: check for check in resample(fresh)}
    return [second[x["name"]] if x["verdict"] == "fail" else x for x in checks]
