"""What the device's probes take and return."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BINS = 128  # the most that the device's histogram holds


@dataclass(frozen=True, eq=False)
class Scale:
    """How values are summarized."""

    lowest: float
    highest: float
    center: float  # z = (x - center) / spread, of log(x) for a log-normal
    spread: float
    of_logarithm: bool
    edges: NDArray[np.float64]  # bin k ends at edges[k], inclusive; the last bin is open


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
