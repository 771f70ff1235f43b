"""Describes what a generator is asked to produce: the cases, call sizes and their weights."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal

from .errors import TuneError

# TYPES gives the bytes per value. It and DISTRIBUTIONS are in the order of the enums in
# kernels/platform/interface.hpp.
TYPES = {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "half": 2, "float": 4, "double": 8}
DISTRIBUTIONS = ("uniform", "normal", "log_normal", "poisson")
REAL_TYPES = ("half", "float", "double")


@dataclass(frozen=True)
class Case:
    """An output type with a distribution, such as float-normal."""

    type: str
    distribution: str

    @property
    def name(self) -> str:
        return f"{self.type}-{self.distribution}"

    @property
    def value_bytes(self) -> int:
        return TYPES[self.type]

    @property
    def code(self) -> int:
        """Return the position of this case's bit in the mask TUNE_CASES."""
        return 4 * list(TYPES).index(self.type) + DISTRIBUTIONS.index(self.distribution)


CASES = (
    *(Case(name, "uniform") for name in TYPES if name not in REAL_TYPES),
    Case("uint32", "poisson"),
    *(
        Case(name, distribution)
        for name in REAL_TYPES
        for distribution in ("uniform", "normal", "log_normal")
    ),
)


@dataclass(frozen=True)
class Request:
    """A case with its distribution's parameters."""

    case: Case
    # This is the mean of a normal or of a log-normal's logarithm, or Poisson's lambda.
    location: float = 0.0
    scale: float = 1.0  # This is the standard deviation that goes with that mean.
    # One draw gives this many values. The device API also has functions that give 2 or 4.
    form: int = 1
    # This many draws are summed for each stored value, to time the draws instead of the stores.
    draws: int = 1


TIMED_LAMBDA = 10.0  # rocRAND's own tuner uses the same value.
# A kernel that stored every draw would be limited by memory, which would hide a device function
# that became slower.
_DRAWS_PER_VALUE = 4
_IN_KERNEL_BYTES = 32 * 2**20


# This says which wait of an application is timed. All but the first use the host's clock.
#   call      one call, on the device
#   creation  from creating a generator to its first value
#   seed      from setting a new seed to the next value
#   host      queueing one call
Wait = Literal["call", "creation", "seed", "host"]


@dataclass(frozen=True)
class Workload:
    """A request at one call size, which is the unit that is timed.

    A run uses workloads as keys millions of times, so the derived values are cached.
    """

    request: Request
    size: int  # This is the bytes per call, before rounding down to whole values.
    weight: float = field(default=1.0, compare=False)  # This is its weight in the score.
    wait: Wait = "call"

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Hash only numbers: this value is sent to the worker, where strings hash differently."""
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


Times = dict[Workload, float]  # The values are milliseconds per call.
Rounds = dict[Workload, list[float]]  # The values are milliseconds per call in each round.


@cache
def timed_request(case: Case, poisson_lambda: float = TIMED_LAMBDA) -> Request:
    """Return the request with which a case is timed."""
    return Request(case, poisson_lambda if case.distribution == "poisson" else 0.0)


def size_name(size: int) -> str:
    """Format a number of bytes in the largest unit that divides it, such as "16 MiB"."""
    units = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "bytes"))
    return next(f"{size // unit} {name}" for unit, name in units if size % unit == 0)


# A weight applies to the name of a type, a distribution or a case, or to a size in bytes.
Weight = tuple[str | int, float]


@dataclass(frozen=True)
class Mix:
    """The cases and call sizes at which a generator is timed, and their weights in its score."""

    cases: tuple[Case, ...]
    sizes: Mapping[int, float]  # This maps the bytes per call to a weight.
    # A case's weight is the product of the weights of its type, its distribution and its name.
    weights: Mapping[str, float] = field(default_factory=dict)
    poisson_lambda: float = TIMED_LAMBDA
    regression_sizes: tuple[int, ...] = ()  # Only the finalists are timed at these sizes.
    regression_sizes_bind: bool = False  # If false, a slowdown at those sizes only gives a warning.

    def weighted(self, weights: Iterable[Weight]) -> "Mix":
        """Return a copy in which these weights override its own. Some weight must stay positive."""
        sizes = dict(self.sizes)
        named_weights = dict(self.weights)
        for name, weight in weights:
            if isinstance(name, str):
                named_weights[name] = weight
            elif name in sizes:
                sizes[name] = weight
            else:
                listed = ", ".join(map(size_name, sizes))
                raise TuneError(
                    f"--tune-weight: {size_name(name)} is not among the sizes: {listed}."
                )
        mix = replace(self, sizes=sizes, weights=named_weights)
        if not any(workload.weight for workload in mix.scored):
            raise TuneError("--tune-weight: all the weights are zero, so nothing is left to score.")
        return mix

    def weight_of(self, case: Case) -> float:
        names = (case.type, case.distribution, case.name)
        return math.prod(self.weights.get(name, 1.0) for name in names)

    def at(self, size: int, weight: float = 1.0) -> list[Workload]:
        """Return a workload for each case at `size`, with its weight multiplied by `weight`."""
        if (size, weight) not in self._workload_cache:
            self._workload_cache[size, weight] = [
                Workload(
                    timed_request(case, self.poisson_lambda), size, weight * self.weight_of(case)
                )
                for case in self.cases
            ]
        return list(self._workload_cache[size, weight])

    @cached_property
    def _workload_cache(self) -> dict[tuple[int, float], list[Workload]]:
        return {}

    @property
    def scored(self) -> list[Workload]:
        """Return the workloads at which every candidate is timed."""
        return [
            workload for size, weight in self.sizes.items() for workload in self.at(size, weight)
        ]

    @property
    def regression_checks(self) -> list[Workload]:
        """Return the workloads at the regression-check sizes, which have no weight in the score."""
        return [workload for size in self.regression_sizes for workload in self.at(size, 0)]

    @property
    def largest(self) -> list[Workload]:
        """Return every case at the largest size, with equal weights.

        The items report these, and so do the unweighted keys of a result.
        """
        return [replace(workload, weight=1.0) for workload in self.at(max(self.sizes))]

    @property
    def host_api_workloads(self) -> list[Workload]:
        """Return every wait of an application that calls a generator from the host."""
        one_value = [replace(workload, size=workload.case.value_bytes) for workload in self.largest]
        return [
            *self.scored,
            *(replace(workload, wait="host") for workload in one_value),
            *(replace(one_value[0], wait=wait) for wait in ("creation", "seed")),
        ]

    @property
    def device_api_workloads(self) -> list[Workload]:
        """Return every wait of an application whose own kernel creates states and draws values."""
        requests = [workload.request for workload in self.largest]
        return [
            *(
                Workload(replace(request, draws=_DRAWS_PER_VALUE), _IN_KERNEL_BYTES)
                for request in requests
            ),
            Workload(requests[0], requests[0].case.value_bytes, wait="creation"),
        ]

    @property
    def scored_sizes(self) -> list[int]:
        """Return the sizes that have a weight in the score."""
        return [size for size, weight in self.sizes.items() if weight]

    @property
    def binding_sizes(self) -> list[int]:
        """Return the sizes at which a recommended config may not be slower than the current one."""
        if self.regression_sizes_bind:
            return [*self.scored_sizes, *self.regression_sizes]
        return self.scored_sizes
