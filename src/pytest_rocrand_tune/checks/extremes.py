"""The words that sampling never meets, put through the subject's own distributions."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import Driver
from ..model.candidate import Target
from ..model.case import Case, Request
from ..model.result import Check
from .allowances import NORMAL_LAMBDA
from .expectation import expectation
from .requests import battery_requests
from .structure import as_known, has_failed, in_range

# The ends, the middle, the ends of each half, and where rounding to 24 or 53 bits begins and ends.
_ENDS = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF)
_BOUNDARIES = (
    *(2, 0xFF, 0x100, 0x7FF, 0x800, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0xFF_FFFF, 0x100_0000),
    *(0x4000_0000, 0x7FFF_7FFF, 0x8000_8000, 0xC000_0000, 0xFFFF_0000, 0xFFFF_FF00),
    *(0xFFFF_FF7F, 0xFFFF_FF80, 0xFFFF_FBFF, 0xFFFF_FC00),
)


@functools.cache
def extreme_rows(lowest: int, highest: int) -> NDArray[np.uint32]:
    every = (*_ENDS, *_BOUNDARIES)
    rows = np.array(list(itertools.product(every, every, _ENDS, _ENDS)))
    return np.asarray(np.clip(rows, lowest, highest), np.uint32)


def check_extremes(driver: Driver, target: Target, case: Case) -> Iterator[Check]:
    if not library.can_shape(target.library):
        return
    rows = extreme_rows(*target.generator.word_range)
    known = target.generator.quirks.past_poisson_table
    for request in battery_requests(case):
        if known and case.distribution == "poisson" and request.location <= NORMAL_LAMBDA:
            rounds_to_one = rows.view(np.uint64)[:, 0] / 2.0**64 == 1
            yield _check_rows(driver, target, request, rows[~rounds_to_one])
            at_one = _check_rows(driver, target, request, rows[rounds_to_one])
            yield as_known(at_one, known) if has_failed([at_one]) else at_one
        else:
            yield _check_rows(driver, target, request, rows)


def _check_rows(
    driver: Driver, target: Target, request: Request, rows: NDArray[np.uint32]
) -> Check:
    case, expected = request.case, expectation(request)
    words, output = (driver.buffer(name, rows.nbytes) for name in ("first", "second"))
    driver.copy_in(words, rows)
    count = rows.nbytes // case.value_bytes
    library.shape(target.library, request, words, output, count)
    invalid = driver.summarize(output, case, count, expected).invalid
    value = driver.copy_back(output + invalid.first * case.value_bytes, case, 1)[0]
    given = " ".join(f"{x:#x}" for x in rows[invalid.first * len(rows) // count])
    at = f" at lambda {request.location:g}" if case.distribution == "poisson" else ""
    check = in_range(invalid, value, expected, "")
    if invalid.total:
        check["seen"] = f"the words {given} give {value}{at}, one of {invalid.total} invalid values"
    return check | {"name": "extreme_words"}
