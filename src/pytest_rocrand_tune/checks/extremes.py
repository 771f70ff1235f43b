"""The words that sampling never meets, put through the subject's own distributions."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import Driver
from ..model.candidate import Target
from ..model.case import Case
from ..model.result import Check
from .expectation import expectation
from .requests import battery_requests
from .structure import in_range

# The ends, the middle, the ends of each half, and where rounding to 24 bits begins and ends.
_ENDS = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF)
_BOUNDARIES = (
    *(2, 0xFF, 0x100, 0x7FF, 0x800, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0xFF_FFFF, 0x100_0000),
    *(0x4000_0000, 0x7FFF_7FFF, 0x8000_8000, 0xC000_0000, 0xFFFF_0000, 0xFFFF_FF00),
    *(0xFFFF_FF7F, 0xFFFF_FF80),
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
    words, output = (driver.buffer(name, rows.nbytes) for name in ("first", "second"))
    driver.copy_in(words, rows)
    count = rows.nbytes // case.value_bytes
    for request in battery_requests(case):
        expected = expectation(request)
        library.shape(target.library, request, words, output, count)
        invalid = driver.summarize(output, case, count, expected).invalid
        value = driver.copy_back(output + invalid.first * case.value_bytes, case, 1)[0]
        given = " ".join(f"{x:#x}" for x in rows[invalid.first * len(rows) // count])
        at = f" at lambda {request.location:g}" if case.distribution == "poisson" else ""
        check = in_range(invalid, value, expected, "")
        if invalid.total:
            check["seen"] = (
                f"the words {given} give {value}{at}, one of {invalid.total} invalid values"
            )
        yield check | {"name": "extreme_words"}
