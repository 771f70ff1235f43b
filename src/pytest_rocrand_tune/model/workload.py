"""A workload: what a generator is asked for while it is timed."""

from dataclasses import dataclass, field
from functools import cache, cached_property

from .case import Case, Request

TIMED_LAMBDA = 10.0  # as in rocRAND's own tuner


@dataclass(frozen=True)
class Workload:
    """A run looks these up millions of times, so each works out what it is asked only once."""

    request: Request
    size: int  # bytes a call, before they are rounded down to whole values
    weight: float = field(default=1.0, compare=False)  # in the score

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Of numbers alone, so that it also holds in the worker's process."""
        return hash((self.case.code, self.size))

    @property
    def case(self) -> Case:
        return self.request.case

    @property
    def count(self) -> int:
        return self.size // self.case.value_bytes

    @cached_property
    def bytes(self) -> int:
        return self.count * self.case.value_bytes


Times = dict[Workload, float]  # milliseconds a call
Rounds = dict[Workload, list[float]]  # the same, for each round


@cache
def timed_request(case: Case, poisson_lambda: float = TIMED_LAMBDA) -> Request:
    return Request(case, poisson_lambda if case.distribution == "poisson" else 0.0)


def size_name(size: int) -> str:
    units = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "bytes"))
    return next(f"{size // unit} {name}" for unit, name in units if size % unit == 0)
