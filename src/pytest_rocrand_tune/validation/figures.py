"""What the device's probes return."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tally(NamedTuple):
    total: int
    first: int  # where it was first seen


class Comparison(NamedTuple):
    """Two outputs that should be the same."""

    different: Tally
    unwritten: Tally
    before: Tally  # bytes changed in the guard before the buffer, by distance
    behind: Tally

    @property
    def mismatches(self) -> Tally:
        first = min((x.first for x in (self.different, self.unwritten) if x.total), default=0)
        return Tally(self.different.total + self.unwritten.total, first)


class Repeats(NamedTuple):
    total: int
    windows: int
    first: int  # the word indices of two equal windows
    second: int


class Summary(NamedTuple):
    invalid: Tally
    powers: NDArray[np.float64]  # the sums of z to z^4
    counts: NDArray[np.int64]  # by bin
